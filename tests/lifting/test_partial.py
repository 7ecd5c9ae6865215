import numpy as np
import pytest

from alula import Poses, load_skeleton
from alula.analysis.tables import posture_columns
from alula.core.boxes import boxes_around
from alula.lifting import METHODS
from alula.lifting.poses import lift_tracks

BIRD = load_skeleton("bird")
REAR = ["left_wingtip", "right_wingtip", "tail_base", "tail", "tail_tip"]
LEGS = [*BIRD.parts["left_leg"], *BIRD.parts["right_leg"]]
pytestmark = pytest.mark.filterwarnings("error")


def lifted(truth, skeleton, hidden, rows=slice(None), method="anatomical"):
    """One track, in whose `rows` the `hidden` keypoints are unseen."""
    count, keypoints, confidence = len(truth), truth[..., :2], np.ones(truth.shape[:2])
    confidence[rows, skeleton.indices(hidden)] = 0.1
    track = {"frame": np.arange(count), "track": np.zeros(count, int)}
    return lift_tracks(Poses(keypoints, confidence, boxes_around(keypoints), skeleton, **track), method)


@pytest.fixture
def side_on(stage):
    return stage.film(stage.birds(1).repeat(12, axis=0), (90, 90), (10, 10))


@pytest.mark.parametrize("method", METHODS)
def test_a_front_half_gives_no_direction_for_the_body_but_one_for_the_head(side_on, method):
    poses = lifted(side_on, BIRD, [*REAR, *LEGS, "left_eye"], slice(4, 8), method)
    missing = np.zeros((12, len(BIRD)), bool)
    missing[4:8, BIRD.indices(REAR)] = True
    assert np.array_equal(np.isnan(poses.xyz[..., 2]), missing)
    assert np.isfinite(posture_columns(poses, BIRD, np.empty((0, 3), int))["head_azimuth_3d"]).all()


def test_a_rear_end_gives_no_head(side_on):
    poses = lifted(side_on, BIRD, [name for name in BIRD.names if name not in REAR])
    assert (
        np.isnan(poses.xyz[:, BIRD.indices(BIRD.upper)]).all() and np.isfinite(poses.xyz[:, BIRD.indices(REAR)]).all()
    )


def test_a_swimming_bird_seen_from_bill_to_rump_is_whole(side_on):
    assert np.isfinite(lifted(side_on, BIRD, [*LEGS, "belly", "tail", "tail_tip"]).xyz).all()


def test_a_person_seen_down_to_the_shoulders_is_whole(stage):
    person = load_skeleton("coco")
    truth = stage.film(np.array(person.prior["means"]))
    assert np.isfinite(lifted(truth, person, person.names[7:]).xyz).all()
