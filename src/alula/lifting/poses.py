"""Lifting many animals at once: each track jointly, and the other poses one by one."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from alula.core.poses import AnyPoses, Poses, State, Visibility, times_or_assumed
from alula.lifting.arrays import seen_only
from alula.lifting.methods import lift
from alula.lifting.partial import unsupported_keypoints

_TRUST = {Visibility.UNLABELLED: np.nan, Visibility.OCCLUDED: 0.7, Visibility.VISIBLE: 1.0, Visibility.HIDDEN: 0.0}
_FILLED_TRUST = 0.5


def lift_tracks(poses: AnyPoses, method: str = "anatomical") -> AnyPoses:
    """The poses with their `xyz`. Of a pose too partial to give the body's direction, only the seen part has any."""
    confidence, times = _confidence(poses), times_or_assumed(poses.frame, poses.time)
    xyz, single = np.empty_like(poses.xyz), np.ones(len(poses), bool)
    for rows in _tracks(poses, times) if method == "anatomical" else ():
        xyz[rows] = lift(poses.keypoints[rows], poses.skeleton, confidence[rows], method, times[rows])
        single[rows] = False
    if single.any():
        xyz[single] = lift(poses.keypoints[single], poses.skeleton, confidence[single], method)
    seen = np.isfinite(seen_only(poses.keypoints, confidence)[..., 0])
    xyz[unsupported_keypoints(seen, poses.skeleton)] = np.nan
    return replace(poses, xyz=xyz)


def _confidence(poses: Poses) -> np.ndarray:
    """A model's own confidence, or else what each label's visibility amounts to."""
    trust = np.array([_TRUST[visibility] for visibility in Visibility])[poses.visibility]
    scored = np.isfinite(poses.confidence) & (poses.visibility != Visibility.UNLABELLED)
    return np.where(poses.state == State.FILLED, _FILLED_TRUST, np.where(scored, poses.confidence, trust))


def _tracks(poses: Poses, times: np.ndarray) -> list[np.ndarray]:
    """The rows of each track. A video's animals without an identity form one, if no two of them share a frame."""
    groups = defaultdict(list)
    for row, key in enumerate(zip(poses.source.tolist(), poses.track.tolist(), strict=True)):
        groups[key].append(row)
    return [np.array(rows) for rows in groups.values() if 1 < len(rows) == len(np.unique(times[rows]))]
