"""A pose's `score` and `link_confidence`, from tracking through the tables and a person's corrections."""

from dataclasses import replace

import discs
import numpy as np
import pyarrow as pa
import pytest

import alula
from alula.formats import delimited
from alula.pipeline import stages

FRAMES = 10
LINKS = {0: [np.nan, *np.arange(11, 20) / 100], 1: [np.nan, *np.arange(21, 30) / 100]}


@pytest.fixture
def out(tmp_path, disc_model, monkeypatch):
    """A run of two videos, each with two tracks whose links are `LINKS` and whose scores are 0.5 and 0.75."""
    assign_identities = stages.assign_identities

    def with_known_certainties(*arguments):
        for result in assign_identities(*arguments):
            links = np.array([LINKS[track][result.frame] for track in result.poses.track])
            yield result._replace(
                poses=replace(result.poses, score=0.5 + result.poses.track / 4, link_confidence=links)
            )

    monkeypatch.setattr(stages, "assign_identities", with_known_certainties)
    script = [{0: (50 + 3 * t, 50, 22), 2: (270 - 3 * t, 130, 22)} for t in range(FRAMES)]
    videos = [discs.write_clip(tmp_path / name, script) for name in ("a.mp4", "b.mp4")]
    return alula.predict_files(videos, tmp_path / "out", alula.Options(render=False, lift=False), parquet=True).folder


def links(folder, source="b.mp4"):
    """Those of each track; the same by every way of reading the run."""
    run = alula.load_run(folder)
    poses, table = run.load_poses(), pa.Table.from_batches(run.iter_frames()).to_pandas().dropna(subset="track")
    np.testing.assert_array_equal(alula.load_labels(folder).link_confidence, poses.link_confidence)
    np.testing.assert_array_equal(table["link_confidence"], poses.link_confidence)
    video = poses.select(source=source)
    np.testing.assert_array_equal(alula.correct(folder, source).poses.link_confidence, video.link_confidence)
    return {track: video.select(track=track).link_confidence.tolist() for track in set(video.track.tolist())}


def test_certainties_are_stored_and_survive_every_table(out, tmp_path):
    np.testing.assert_equal(links(out), LINKS)
    poses = alula.load_run(out).load_poses()
    assert poses.score.tolist() == [0.5, 0.75] * 2 * FRAMES
    alula.convert_labels(out, tmp_path / "copy.csv", "csv")
    for table in (out / "poses.parquet", tmp_path / "copy.csv", alula.lift_file(out, tmp_path / "lifted").folder):
        copy = alula.load_labels(table)
        np.testing.assert_array_equal([copy.score, copy.link_confidence], [poses.score, poses.link_confidence])


def test_a_link_that_a_person_makes_is_certain(out, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 300)  # so that links straddle the pieces
    editor = alula.correct(out, "b.mp4")
    editor.swap_tracks(0, 1, first=4)
    np.testing.assert_equal(links(out)[0], [*LINKS[0][:4], 1, *LINKS[1][5:]])
    np.testing.assert_equal(links(out, "a.mp4"), LINKS)
    editor.undo()
    later = editor.split_track(0, 6)
    np.testing.assert_equal(links(out)[later], [np.nan, *LINKS[0][7:]])
    editor.join_tracks(0, later)
    np.testing.assert_equal(links(out), {0: [*LINKS[0][:6], 1, *LINKS[0][7:]], 1: LINKS[1]})


def test_the_link_across_deleted_poses_is_the_weakest_of_those_it_replaces(out):
    editor = alula.correct(out, "b.mp4")
    editor.delete_track(0, first=3, last=5)
    editor.delete_track(1, last=1)
    np.testing.assert_equal(links(out), {0: [*LINKS[0][:4], *LINKS[0][7:]], 1: [np.nan, *LINKS[1][3:]]})
