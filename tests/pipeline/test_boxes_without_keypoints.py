"""An animal of which no keypoint is seen keeps its box and its track, through everything after tracking."""

from dataclasses import replace

import discs
import numpy as np
import pytest

import alula
from alula.core.poses import FramePoses
from alula.formats.registry import WRITERS
from alula.pipeline import stages
from alula.tracking.appearance import colours_under

FRAMES, BLURRED = 24, range(8, 16)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=[(0, 0.01), (np.nan, 0), (np.nan, np.nan)], ids=["low confidence", "no position", "all NaN"])
def run(request, tmp_path, disc_model, monkeypatch):
    """The upper animal shows no keypoint in the `BLURRED` frames, and the lower one in none."""
    shift, low = request.param
    script = [{0: (50 + 3 * t, 50, 22), 2: (270 - 3 * t, 130, 22)} for t in range(FRAMES)]

    def tracklets(frames, *_):
        for frame in frames:
            boxes = np.array([[x - r, y - r, x + r, y + r] for x, y, r in script[frame.index].values()], float)
            keypoints, confidence = disc_model.estimator.estimate(frame.image, boxes)
            unseen = [frame.index in BLURRED, True]
            keypoints[unseen], confidence[unseen] = keypoints[unseen] + shift, low
            poses = alula.Poses(keypoints, confidence, boxes, disc_model.skeleton)
            poses = replace(poses, track=np.arange(2), score=np.array([0.9, 0.8]))
            yield FramePoses(frame.index, frame.time, poses, colours_under(poses, frame.image))

    monkeypatch.setattr(stages, "track", tracklets)
    return alula.predict_files(
        discs.write_clip(tmp_path / "a.mp4", script), tmp_path / "out", alula.Options(smooth=True)
    )


def test_it_keeps_its_box_and_track_and_gets_no_measurements(run, tmp_path):
    lifted = alula.lift_file(run.folder, tmp_path / "lifted")
    for poses in (run.load_poses(), alula.load_labels(run.folder), lifted.load_poses()):
        assert poses.track.tolist() == [0, 1] * FRAMES and np.isfinite(poses.boxes).all()
        unseen = (poses.track == 1) | np.isin(poses.frame, BLURRED)
        assert np.isnan(poses.seen_keypoints[unseen]).all() and np.isnan(poses.xyz[unseen]).all()
        assert np.isfinite(poses.xyz[~unseen]).all()
    analysis = alula.analyze(run.folder)
    tracks, posture = analysis.table("tracks"), analysis.table("posture")
    assert tracks["frames"].tolist() == [FRAMES] * 2 and tracks["speed_px"].isna().tolist() == [False, True]
    assert posture["head_azimuth_3d"].isna().tolist() == unseen.tolist()


def test_it_can_be_corrected_and_exported(run, tmp_path):
    with alula.correct(run.folder) as editor:
        editor.move_point(0, 1, "bill_tip", (280, 130))
    assert np.isfinite(alula.load_run(run.folder).load_poses().select(track=1).seen_keypoints).sum() == 2
    for name in sorted(WRITERS.keys() - {"animal-kingdom"}):  # which takes only its own skeleton
        target = tmp_path / f"{name}{WRITERS[name].suffixes[0]}"
        alula.convert_labels(run.folder, target, name)
        assert target.exists()
    for name in ("csv.csv", "parquet.parquet", "coco.json"):
        copy = alula.load_labels(tmp_path / name)
        assert copy.track.tolist() == [0, 1] * FRAMES and np.isfinite(copy.boxes).all()
