import cv2
import numpy as np
import pytest

from alula.core.poses import SEEN, Poses
from alula.core.skeleton import Skeleton
from alula.tracking.reversals import ReversalCheck

SKELETON = Skeleton(names=["beak", "left_wing", "tail"])
FPS = 30


def scene(frame, degrees):
    """A tadpole with an eye that drifts to the right, and its true keypoints."""
    centre = np.array([80.0 + frame / 4, 70])
    axis = 35 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    front, tail = (centre + axis).round().astype(int), (centre - axis).round().astype(int)
    image = np.full((140, 240, 3), 200, np.uint8)
    cv2.line(image, front, tail, (60, 40, 30), 4)
    cv2.circle(image, front, 11, (60, 40, 30), cv2.FILLED)
    cv2.circle(image, front, 3, (255, 255, 255), cv2.FILLED)
    return image, np.array([front, centre, tail], float)


def seen(angles, mistaken=(), skeleton=SKELETON):
    """(frames, 3) which keypoints count as seen, if the network reverses the `mistaken` frames."""
    check, result = ReversalCheck(skeleton, FPS), []
    for frame, degrees in enumerate(angles):
        image, points = scene(frame, degrees)
        points = points[::-1] if frame in mistaken else points
        box = np.concatenate([points[1] - 46, points[1] + 46])
        poses = Poses(points[None], np.full((1, 3), 0.95), box[None], skeleton, track=np.array([4]))
        check.apply(poses, image, frame)
        result.append(poses.confidence[0] >= SEEN)
    return np.array(result)


@pytest.mark.parametrize("degrees", [0, 70, 200])
def test_a_pose_that_reverses_in_an_unchanged_picture_is_doubted_but_for_its_wings(degrees):
    result = seen([degrees] * 60, mistaken=range(30, 45))
    assert np.flatnonzero(~result[:, 0]).tolist() == np.flatnonzero(~result[:, 2]).tolist() == list(range(30, 45))
    assert result[:, 1].all()


@pytest.mark.parametrize("angles", [[0] * 20 + [180] * 20, np.arange(0, 720, 15)], ids=["at once", "by degrees"])
def test_a_real_turn_is_believed(angles):
    assert seen(angles).all()


def test_a_wrong_start_is_soon_outvoted():
    assert seen([0] * 40, mistaken=range(4))[9:].all()


def test_no_direction_is_doubted_for_long():
    assert seen([0] * 300, mistaken=range(200))[292:].all()


def test_a_skeleton_without_a_front_and_a_tail_is_left_alone():
    assert seen([0] * 20, mistaken=range(12, 16), skeleton=Skeleton(names=["a", "b", "c"])).all()
