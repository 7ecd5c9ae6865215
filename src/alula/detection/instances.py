"""A single pose while it is being weighed and followed, and whether two of them show the same animal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_around, boxes_from
from alula.core.poses import NO_TRACK, SEEN, Poses
from alula.core.skeleton import Skeleton

PLAUSIBLE_QUALITY = 0.5
"""From this quality, a pose shows an animal without the detector's word for it."""

GOOD_QUALITY = 0.75
"""From this quality, its keypoints can also be trusted to outline the animal."""

_SAME_POINT = 0.12  # body sizes between two keypoints that lie on the same spot
_SAME_ANIMAL = 0.4  # the share of such keypoints from which two poses are one animal
_OUTLINE_MARGIN = 0.08  # of the body's size


@dataclass(eq=False)
class Instance:
    """One candidate for a row of `Poses`. Detection and tracking compare these one by one, and keep few of them."""

    box: np.ndarray  # (4,)
    keypoints: np.ndarray  # (K, 2)
    confidence: np.ndarray  # (K,)
    track: int = NO_TRACK

    @cached_property
    def seen(self) -> np.ndarray:
        """(S, 2) the keypoints that are seen."""
        return np.asarray(self.keypoints[self.confidence >= SEEN])

    @cached_property
    def centre(self) -> np.ndarray:
        """The median keypoint, which a wingbeat does not move."""
        return median_point(self.seen) if len(self.seen) else box_centres(self.box)

    @cached_property
    def size(self) -> float:
        """The box's longer side."""
        return max(float(box_sizes(self.box).max()), 1.0)

    @cached_property
    def quality(self) -> float:
        """The mean confidence of its best keypoints. Many are hidden from any one side, so the rest say little."""
        return float(np.sort(self.confidence)[-max(2, len(self.confidence) // 3) :].mean())

    def outline(self, reach: float = np.inf) -> np.ndarray:
        """A box a little past the seen keypoints, less those further than `reach` from the centre."""
        near = self.seen[np.hypot(*(self.seen - self.centre).T) <= reach]
        if len(near) < 2:
            return self.box
        tight = boxes_around(near)
        return boxes_from(box_centres(tight), box_sizes(tight) + _OUTLINE_MARGIN * box_sizes(tight).max())


def to_poses(instances: Sequence[Instance], skeleton: Skeleton) -> Poses:
    return Poses(
        np.reshape([instance.keypoints for instance in instances], (-1, len(skeleton), 2)),
        np.reshape([instance.confidence for instance in instances], (-1, len(skeleton))),
        np.reshape([instance.box for instance in instances], (-1, 4)),
        skeleton,
        track=np.array([instance.track for instance in instances], int),
    )


def median_point(points: np.ndarray) -> np.ndarray:
    """The median of (N, 2) points, in a tenth of the time that `np.median` takes on so few."""
    ordered = np.sort(points, axis=0)
    return np.asarray((ordered[(len(points) - 1) // 2] + ordered[len(points) // 2]) / 2)


def pose_distance(first: Instance, second: Instance, shift: np.ndarray | float = 0.0) -> float:
    """How far the keypoints that both show lie apart, in body sizes, once `first` is moved by `shift`."""
    distances, weights = _keypoint_distances(first, second, shift)
    return float(distances @ weights)


def is_duplicate(instance: Instance, others: Iterable[Instance]) -> bool:
    """Whether any of `others` puts many of its keypoints on the same spots, however their boxes differ."""
    compared = (_keypoint_distances(instance, other, 0.0) for other in others)
    return any((distances < _SAME_POINT) @ weights > _SAME_ANIMAL for distances, weights in compared)


def without_duplicates(instances: Iterable[Instance]) -> list[Instance]:
    """The first instance of each animal."""
    kept: list[Instance] = []
    for instance in instances:
        if not is_duplicate(instance, kept):
            kept.append(instance)
    return kept


def _keypoint_distances(first: Instance, second: Instance, shift: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """(K,) distances in body sizes, and (K,) weights that add up to 1."""
    weights = first.confidence * second.confidence + 1e-6
    distances = np.nan_to_num(np.hypot(*(first.keypoints + shift - second.keypoints).T))
    return distances / max(first.size, second.size), weights / weights.sum()
