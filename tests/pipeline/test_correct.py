import shutil

import discs
import numpy as np
import pandas as pd
import pytest

import alula
from alula import AlulaError, PlacedBy, State, load_run
from alula.formats import delimited
from alula.media.video import read_frames

FRAMES = 30


@pytest.fixture
def out(tmp_path, disc_model):
    """A run in which track 0 moves right along y = 50 and track 1 moves left along y = 130."""
    script = [{0: (50 + 3 * t, 50, 22), 2: (270 - 3 * t, 130, 22)} for t in range(FRAMES)]
    run = alula.predict_files(discs.write_clip(tmp_path / "a.mp4", script), tmp_path / "out")
    assert heights(run.folder) == {0: [50] * FRAMES, 1: [130] * FRAMES}
    return run.folder


def heights(folder):
    """For each track, its y in each frame; the same by every way of reading the run."""
    run = load_run(folder)
    poses, labels = run.load_poses(), alula.load_labels(folder)
    assert np.array_equal(poses.track, labels.track) and np.array_equal(poses.keypoints, labels.keypoints, True)
    assert np.array_equal(poses.boxes, labels.boxes) and len(labels.images) == FRAMES
    boxes = run.frames.dropna(subset="track")
    assert boxes["track"].tolist() == poses.track.tolist() == run.poses["track"][::25].tolist()
    assert np.array_equal(boxes[["x1", "y1", "x2", "y2"]], poses.boxes)
    assert run.frames["frame"].unique().tolist() == list(range(FRAMES))
    rounded = np.median(poses.keypoints[..., 1], 1).round(-1)
    return {track: rounded[poses.track == track].tolist() for track in set(poses.track.tolist())}


def test_tracks_are_split_swapped_joined_and_deleted_and_the_predictions_stay(out, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 300)  # so that frames straddle the pieces
    predicted = [(out / name).read_bytes() for name in ("poses.csv", "frames.csv")]
    editor = alula.correct(out)
    editor.swap_tracks(0, 1, first=10, last=19)
    assert heights(out)[0] == [50] * 10 + [130] * 10 + [50] * 10
    assert editor.split_track(0, 20) == 2
    editor.delete_track(1, first=15)
    assert heights(out) == {0: [50] * 10 + [130] * 10, 1: [130] * 10 + [50] * 5, 2: [50] * 10}
    editor.join_tracks(1, 2)
    editor.delete_track(0)
    assert heights(out) == {1: [130] * 10 + [50] * 15}
    assert len(load_run(out).frames) == FRAMES
    for _ in range(5):
        editor.undo()
    assert heights(out) == {0: [50] * FRAMES, 1: [130] * FRAMES}
    assert [(out / name).read_bytes() for name in ("poses.csv", "frames.csv")] == predicted


def test_a_moved_point_is_a_persons_follows_its_animal_and_moves_in_3d(out):
    editor = alula.correct(out, "a.mp4")
    editor.move_point(5, 0, "bill_tip", (99.5, 41))
    editor.move_point(5, 0, "tail", None)
    editor.swap_tracks(0, 1)
    poses = load_run(out).load_poses()
    pose, (bill, tail) = poses.select(frame=5, track=1), poses.skeleton.indices(["bill_tip", "tail"])
    assert pose.keypoints[0, bill].tolist() == pose.xyz[0, bill, :2].tolist() == [99.5, 41]
    assert np.isnan(pose.keypoints[0, tail]).all() and pose.state[0, [bill, tail]].tolist() == [
        State.SEEN,
        State.INFERRED,
    ]
    assert (poses.placed_by == PlacedBy.PERSON).sum() == 2
    assert (load_run(out, corrected=False).load_poses().placed_by == PlacedBy.MODEL).all()


def test_corrections_reach_the_analysis_the_exports_and_a_new_lift(out, tmp_path):
    with alula.correct(out) as editor:
        editor.delete_track(0)
        editor.name_track(1, "=Ada")
        editor.move_point(3, "=Ada", "crown", (1, 2))
    assert alula.analyze(out, plots=0).table("tracks")["track"].tolist() == [1]
    alula.convert_labels(out, out / "corrected.csv", "csv")
    table = pd.read_csv(out / "corrected.csv")
    assert set(table["source"]) == {"a.mp4"} and alula.load_labels(out / "corrected.csv").images[0].path.is_file()
    assert set(table["track_name"]) == {"'=Ada"} and len(table) == FRAMES * 25
    assert table.query("placed_by == 'person'")[["frame", "keypoint", "x", "y"]].values.tolist() == [[3, "crown", 1, 2]]
    lifted = alula.lift_file(out, tmp_path / "lifted").load_poses()
    assert set(lifted.track_name) == {"=Ada"} and (lifted.placed_by == PlacedBy.PERSON).sum() == 1


def test_the_overlay_is_redrawn_and_until_then_known_to_be_outdated(out):
    def ink():
        """How much is drawn over the upper and the lower disc."""
        pairs = zip(read_frames(out / "overlays/a.mp4"), read_frames(out.parent / "a.mp4"), strict=True)
        changes = sum(np.abs(drawn.image.astype(int) - plain.image) > 100 for drawn, plain in pairs)
        return changes[:90].sum(), changes[90:].sum()

    upper, lower = ink()
    with alula.correct(out) as editor:
        editor.delete_track(0)
        assert load_run(out).sources[0].overlay_outdated
    assert not load_run(out).sources[0].overlay_outdated
    assert ink()[0] < upper / 50 and ink()[1] == pytest.approx(lower, rel=0.1)


def test_without_its_video_a_run_is_still_corrected(out, caplog):
    (out.parent / "a.mp4").unlink()
    with alula.correct(out) as editor:
        editor.delete_track(0)
    assert list(heights(out)) == [1] and load_run(out).sources[0].overlay_outdated and "has moved" in caplog.text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda editor: editor.join_tracks(0, 1), "both in 30 frames"),
        (lambda editor: editor.split_track(0, 0), "runs from frame 0 to 29"),
        (lambda editor: editor.swap_tracks(0, 9), "no track 9"),
        (lambda editor: editor.delete_track(0, first=99), "would change no pose"),
        (lambda editor: editor.move_point(99, 0, "tail", (1, 2)), "no pose in frame 99"),
        (lambda editor: editor.move_point(0, 0, "paw", (1, 2)), "no keypoint 'paw'"),
        (lambda editor: editor.move_point(0, 0, "tail", (1, np.nan)), "finite"),
        (lambda editor: editor.name_track(0, "two\nlines"), "one line"),
        (lambda editor: editor.undo(), "no correction"),
    ],
)
def test_an_edit_that_does_not_fit_changes_nothing(out, edit, message):
    with pytest.raises(AlulaError, match=message):
        edit(alula.correct(out))
    assert not (out / "corrections.jsonl").exists()


def test_two_editors_see_each_others_edits_and_a_torn_line_is_dropped(out):
    first, second = alula.correct(out), alula.correct(out)
    first.name_track(0, "Ada")
    with (out / "corrections.jsonl").open("a") as log:
        log.write('{"source": "a.mp4", "kind": "del')
    with pytest.raises(AlulaError, match="another track is called"):
        second.name_track(1, "Ada")
    second.name_track(1, "Bo")
    assert first.poses.select(frame=0).track_name.tolist() == ["Ada", "Bo"]


def test_corrections_survive_more_footage_and_overwriting_sets_them_aside(out, tmp_path):
    editor = alula.correct(out)
    editor.delete_track(0)
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    run = alula.predict_files([tmp_path / "a.mp4", tmp_path / "b.mp4"], out)
    assert run.frames.groupby("source")["track"].nunique().tolist() == [1, 2]
    run = alula.predict_files(tmp_path / "a.mp4", out, alula.Options(smooth=True), overwrite=True)
    assert run.frames["track"].nunique() == 2 and load_run(out / "set-aside/1").load_poses("a.mp4").track.min() == 1
    with pytest.raises(AlulaError, match="predicted again"):
        editor.delete_track(1)
