"""Poses that several cameras measured."""

from dataclasses import dataclass

import numpy as np

from alula.core.poses import Poses
from alula.core.skeleton import Skeleton


@dataclass(eq=False, repr=False, kw_only=True)
class WorldPoses(Poses):
    """`Poses` whose `xyz` is in the calibration's unit and axes. They lie in no one picture, so `keypoints` is NaN.

    Attributes:
        error_px: (N, K) the mean distance from a point's reprojection to the views that agree on it.
        views: (N, K) how many views agree on it; 0 where it is empty.
    """

    error_px: np.ndarray
    views: np.ndarray


def world_poses(skeleton: Skeleton, xyz: np.ndarray, **columns: np.ndarray) -> WorldPoses:
    """From (N, K, 3) points, and other attributes by name."""
    count, keypoints, _ = xyz.shape
    blanks = [np.full(shape, np.nan) for shape in [(count, keypoints, 2), (count, keypoints), (count, 4)]]
    return WorldPoses(blanks[0], blanks[1], blanks[2], skeleton, xyz=xyz, **columns)
