"""The edits that reach over frames, the queue of doubts, and reading any part of a long run."""

import errno
import os
from dataclasses import replace

import discs
import numpy as np
import pandas as pd
import pytest

import alula
from alula import AlulaError, PlacedBy, load_run
from alula.formats import delimited
from alula.formats.run.source_table import SourceTable
from alula.pipeline.following import follow_point

FRAMES = 30
SCRIPT = [{0: (50 + 3 * t, 50, 22), 2: (270 - 3 * t, 130, 22)} for t in range(FRAMES)]


def predict(folder, name="a.mp4", script=SCRIPT, **options):
    clip = discs.write_clip(folder / name, script)
    return alula.predict_files(clip, folder / "out", alula.Options(render=False, **options)).folder


def box_of(frame, disc):
    x, y, radius = SCRIPT[frame][disc]
    return [x - radius, y - radius, x + radius, y + radius]


def read_every_way(folder):
    """The corrected poses, once all the readers agree on them."""
    run = load_run(folder)
    poses, labels, boxes = run.load_poses(), alula.load_labels(folder), run.frames.dropna(subset="track")
    for other in (labels, alula.correct(folder).corrected.poses(0, FRAMES)):
        for column in ("frame", "track", "keypoints", "boxes", "xyz", "placed_by", "score"):
            assert np.array_equal(getattr(poses, column), getattr(other, column), equal_nan=True), column
    assert np.array_equal(poses.link_confidence, labels.link_confidence, equal_nan=True)
    assert np.array_equal(boxes[["frame", "track", "x1"]], np.c_[poses.frame, poses.track, poses.boxes[:, 0]])
    assert len(run.frames) == len(poses) + FRAMES - len(set(poses.frame))
    return poses


@pytest.mark.parametrize("name", ["a.mp4", '=1,"2"\n3.mp4'])
def test_any_range_of_frames_is_found_in_the_table(tmp_path, disc_model, name):
    for each, script in (("before.mp4", SCRIPT[:5]), (name, SCRIPT), ("after.mp4", SCRIPT[5:9])):
        run = load_run(predict(tmp_path, each, script), corrected=False)
    table, whole = SourceTable(run, name), run.load_poses(name)
    assert table._loaded is None and table.frames.tolist() == list(range(FRAMES))
    for first, last in [(0, 0), (9, 10), (29, 29), (0, 99), (40, 50)]:
        for column, expected in whole.select(frame=range(first, last + 1)).columns().items():
            np.testing.assert_array_equal(getattr(table.poses(first, last), column), expected, column)


def test_an_open_editor_finds_its_rows_after_another_video_is_read_again(tmp_path, disc_model):
    predict(tmp_path, "before.mp4", SCRIPT[:5])
    editor = alula.correct(predict(tmp_path), "a.mp4")
    predict(tmp_path, "before.mp4", SCRIPT[5:8])
    editor.move_point(29, 1, "beak", (1, 2))
    assert editor.poses.select(frame=29, track=1).keypoints[0, 1].tolist() == [1, 2]


def test_a_table_that_a_spreadsheet_saved_can_still_be_corrected(tmp_path, disc_model):
    out = predict(tmp_path)
    (out / "poses.csv").write_bytes((out / "poses.csv").read_bytes().replace(b"\n", b"\r\n"))
    alula.correct(out).move_point(4, 1, "beak", (1, 2))
    assert read_every_way(out).select(frame=4, track=1).keypoints[0, 1].tolist() == [1, 2]


def test_a_missed_animal_is_followed_and_reaches_every_reader(tmp_path, disc_model, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 700)  # so that frames straddle the pieces
    out = predict(tmp_path, region=(0, 0, 320, 90))
    editor = alula.correct(out)
    assert editor.add_animal(12, box_of(12, 2), disc_model, frames=100) == 1
    editor.move_point(3, 1, "beak", (5, 6))
    editor.swap_tracks(0, 1, first=20)
    poses = read_every_way(out)
    lower = poses.select(poses.boxes[:, 1] > 90)
    assert lower.track.tolist() == [1] * 20 + [0] * 10 and np.isfinite(lower.xyz).all()
    assert lower.boxes[:, 0] == pytest.approx([box_of(frame, 2)[0] for frame in range(FRAMES)], abs=2)
    assert (lower.placed_by == PlacedBy.PERSON).sum() == 1
    assert pd.read_csv(alula.analyze(out, plots=0).folder / "tracks.csv")["track"].tolist() == [0, 1]
    for _ in range(3):
        editor.undo()
    assert len(read_every_way(out)) == FRAMES
    editor.redo()
    assert len(read_every_way(out)) == 2 * FRAMES
    editor.name_track(1, "Ada")
    with pytest.raises(AlulaError, match="no correction to redo"):
        editor.redo()


def test_an_animal_is_added_to_a_video_in_which_none_was_found(tmp_path, disc_model):
    out = predict(tmp_path, region=(0, 160, 40, 180))
    with alula.correct(out) as editor:
        assert editor.add_animal(5, box_of(5, 0), disc_model, frames=2) == 0
    assert read_every_way(out).frame.tolist() == [3, 4, 5, 6, 7]


def test_following_fills_a_gap_and_stops_at_poses_that_the_run_has(tmp_path, disc_model):
    editor = alula.correct(out := predict(tmp_path))
    editor.delete_track(0, 10, 19)
    editor.add_animal(15, box_of(15, 0), disc_model, frames=100, track=0)
    assert read_every_way(out).select(track=0).frame.tolist() == list(range(FRAMES))
    with pytest.raises(AlulaError, match="already has a pose"):
        editor.add_animal(15, box_of(15, 0), disc_model, track=0)
    editor.undo()
    new = editor.add_animal(15, box_of(15, 0), disc_model, frames=100)
    assert read_every_way(out).select(track=new).frame.tolist() == list(range(10, 20))


def test_a_fix_is_carried_up_to_the_next_fix_and_undone_in_one_step(tmp_path, disc_model):
    editor = alula.correct(out := predict(tmp_path))
    editor.move_point(13, 0, "beak", (1, 1))
    editor.move_point(10, 0, "beak", (80 + 15, 50 + 15))  # on the disc's edge
    assert editor.carry_point(10, 0, "beak", frames=5) == range(5, 13)
    carried = read_every_way(out).select(track=0, frame=range(5, 13))
    assert carried.keypoints[:, 1] == pytest.approx(np.c_[65 + 3 * carried.frame, np.full(8, 65)], abs=2)
    assert carried.frame[carried.placed_by[:, 1] == PlacedBy.PERSON].tolist() == [10]
    editor.undo()
    assert (read_every_way(out).confidence == 0.5).sum() == 0
    with pytest.raises(AlulaError, match="0 to 1,000 frames"):
        editor.carry_point(10, 0, "beak", frames=5000)


def test_a_point_is_not_carried_across_a_cut():
    start, other = np.random.default_rng(0).integers(0, 255, (2, 90, 90, 3), np.uint8)
    images = [np.roll(start, 2, axis=1), np.zeros_like(start), other]
    assert np.array(list(follow_point(start, np.array([40, 40]), images))) == pytest.approx(np.array([[42, 40]]), 0.01)


def test_each_kind_of_error_is_queued_until_it_is_put_right(tmp_path, disc_model):
    editor = alula.correct(predict(tmp_path))

    def queue():
        return [(doubt.kind, doubt.track, doubt.frame) for doubt in editor.doubts()]

    assert queue() == []
    editor.swap_tracks(0, 1, first=15)
    assert sorted(queue()) == [("jump", 0, 15), ("jump", 1, 15)]
    editor.undo()
    editor.delete_track(0, 10, 12)
    editor.split_track(1, 27)
    assert queue() == [("break", 2, 27), ("gap", 0, 13)] and editor.doubts()[0].other == 1
    editor.delete_track(1)
    assert queue()[0] == ("short", 2, 27)
    editor.undo()
    editor.join_tracks(1, 2)
    editor.mark_checked(editor.doubts()[0])
    assert queue() == []
    for frame, heading in ((19, 1), (20, -1)):
        editor.move_point(frame, 0, "bill_tip", (110 + 150 * heading, 50))
        editor.move_point(frame, 0, "tail_tip", (110 - 150 * heading, 50))
    for frame in (4, 5):
        editor.move_point(frame, 1, "left_wingtip", (250, 190))
    editor.swap_sides(1, 5)
    assert {("flip", 0, 20), ("sides", 1, 5)} <= set(queue())


def test_a_doubtful_link_leads_the_queue(tmp_path, disc_model):
    editor = alula.correct(predict(tmp_path))
    outline = editor.corrected.table.outline
    links = np.where((outline.frame == 8) & (outline.track == 1), 0.4, outline.link_confidence)
    editor.corrected.table.outline = outline._replace(link_confidence=links)
    editor.delete_track(0, 10, 12)
    assert [(doubt.kind, doubt.frame, doubt.before) for doubt in editor.doubts()] == [("link", 8, 7), ("gap", 13, 9)]


def test_overlapping_fragments_are_joined_only_on_request(tmp_path, disc_model):
    editor = alula.correct(out := predict(tmp_path))
    editor.delete_track(0, first=20)
    editor.delete_track(0, 5, 9)
    with pytest.raises(AlulaError, match="both in 15 frames"):
        editor.join_tracks(0, 1)
    editor.join_tracks(0, 1, drop_shared=True)
    poses = read_every_way(out)
    assert set(poses.track) == {0} and poses.frame[poses.boxes[:, 1] > 90].tolist() == [*range(5, 10), *range(20, 30)]
    editor.undo()
    assert len(read_every_way(out)) == 45


def test_a_track_without_visible_keypoints_leads_the_queue(tmp_path, disc_model):
    editor = alula.correct(predict(tmp_path, region=(0, 0, 320, 90)))
    editor.add_animal(7, [140, 110, 170, 140], disc_model)  # on bare ground
    assert [(doubt.kind, doubt.track, doubt.frame) for doubt in editor.doubts()] == [("faint", 1, 7)]


def test_sides_are_swapped_over_a_range(tmp_path, disc_model):
    before = read_every_way(out := predict(tmp_path))
    alula.correct(out).swap_sides(0, 4, 6)
    swapped = (before.track == 0) & np.isin(before.frame, [4, 5, 6])
    expected = replace(before, keypoints=before.keypoints.copy())
    expected.keypoints[swapped] = before.keypoints[swapped][:, before.skeleton.flip_order]
    assert np.array_equal(read_every_way(out).keypoints, expected.keypoints)


def test_an_edit_that_the_disk_refuses_leaves_no_trace(tmp_path, disc_model, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    editor = alula.correct(out := predict(tmp_path))
    editor.name_track(0, "Ada")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", refuse)
        editor.delete_track(1)
    editor.name_track(1, "Bo")
    assert set(read_every_way(out).track_name) == {"Ada", "Bo"}
