import numpy as np
import pytest

from alula import load_skeleton
from alula.lifting import anatomical, lift
from alula.lifting.joints import bone_lengths
from alula.synthetic.postures import Posture, flap

BIRD = load_skeleton("bird")
TIMES = np.arange(60) / 30


def flight(stage, azimuth, elevation, hertz=5):
    postures = [Posture(wings=(flap(hertz * time),) * 2, legs=0) for time in TIMES]
    return stage.film(stage.birds(60, postures=postures), (azimuth, azimuth), (elevation, elevation))


def spoil(stage, truth):
    keypoints = truth[..., :2] + stage.rng.normal(0, 3, truth[..., :2].shape)
    return np.where(stage.rng.random((*truth.shape[:2], 1)) < 0.2, np.nan, keypoints)


@pytest.mark.parametrize("azimuth", [20, 90, 140])
def test_a_perched_bird_is_more_accurate_and_steadier_as_a_track(stage, azimuth):
    truth = stage.film(stage.birds(1).repeat(60, axis=0), (azimuth, azimuth), (10, 10))
    keypoints = spoil(stage, truth)
    single, joint = lift(keypoints, BIRD), lift(keypoints, BIRD, times=TIMES)
    assert stage.error(joint, truth) < stage.error(single, truth)
    assert np.abs(np.diff(joint[..., 2], axis=0)).mean() < np.abs(np.diff(single[..., 2], axis=0)).mean() / 2
    assert bone_lengths(joint, BIRD.edge_indices).std(0).mean() < bone_lengths(single, BIRD.edge_indices).std(0).mean()


@pytest.mark.parametrize(("azimuth", "elevation", "hertz"), [(90, 0, 5), (60, 25, 9), (30, -45, 5)])
def test_a_wingbeat_keeps_its_depth_and_never_flips(stage, azimuth, elevation, hertz):
    truth = flight(stage, azimuth, elevation, hertz)
    left, right = BIRD.indices(["left_wingtip", "right_wingtip"])
    single, joint = lift(truth[..., :2], BIRD), lift(truth[..., :2], BIRD, times=TIMES)
    assert joint[:, [left, right], 2].std(0).mean() > 0.85 * single[:, [left, right], 2].std(0).mean()
    xyz = lift(spoil(stage, truth), BIRD, times=TIMES)
    assert ((xyz[:, left, 2] > xyz[:, right, 2]) == (truth[:, left, 2] > truth[:, right, 2])).all()


def test_frames_may_come_in_any_order(stage):
    keypoints, order = spoil(stage, flight(stage, 50, 20)), stage.rng.permutation(60)
    np.testing.assert_allclose(
        lift(keypoints[order], BIRD, times=TIMES[order]), lift(keypoints, BIRD, times=TIMES)[order]
    )


def test_a_long_gap_links_nothing(stage):
    keypoints = stage.film(stage.birds(4))[..., :2]
    np.testing.assert_allclose(lift(keypoints, BIRD, times=[0, 10, 20, 30]), lift(keypoints, BIRD), atol=1)
    np.testing.assert_array_equal(lift(keypoints[:1], BIRD, times=[0]), lift(keypoints[:1], BIRD))


def test_a_long_track_has_no_seam(stage, monkeypatch):
    keypoints = np.tile(flight(stage, 50, 20), (2, 1, 1))[..., :2]
    whole = lift(keypoints, BIRD, times=np.arange(120) / 30)
    monkeypatch.setattr(anatomical, "_WINDOW", 50)
    np.testing.assert_allclose(lift(keypoints, BIRD, times=np.arange(120) / 30), whole, atol=4)
