"""A single pose while it is being weighed and followed, and whether two of them show the same animal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from alula.core.boxes import box_centres, box_sizes, nesting
from alula.core.poses import NO_TRACK, SEEN, Poses
from alula.core.skeleton import Skeleton
from alula.detection.networks import PoseNetwork

PRESENT = 0.5
"""From this presence, the pose network sees an animal."""

_SAME_POINT = 0.12  # body sizes between two keypoints that lie on the same spot
_SAME_ANIMAL = 0.4  # the share of such keypoints from which two poses are one animal
_SAME_MIDDLE = 0.2  # body sizes between two boxes, which if they are thin may hardly overlap
_MOSTLY, _ALIKE_IN_SIZE = 0.7, 3  # of the smaller box; a ratio past which it may be another animal in front


@dataclass(eq=False)
class Instance:
    """One candidate for a row of `Poses`. Detection and tracking compare these one by one, and keep few of them."""

    box: np.ndarray  # (4,)
    keypoints: np.ndarray  # (K, 2)
    confidence: np.ndarray  # (K,)
    presence: float = 1.0  # how sure the pose network is that an animal is there
    has_extent: bool = False  # whether that network gives the animal's box
    detector_score: float = 0.0  # 0 where the detector did not look
    is_faint: bool = False  # detected only because an animal was expected there
    track: int = NO_TRACK

    @classmethod
    def from_network(
        cls, cropped: np.ndarray, keypoints: np.ndarray, confidence: np.ndarray, extent: np.ndarray, presence: float
    ) -> Self:
        """A network without an extent keeps the box that was `cropped`, and is as sure as its best keypoints."""
        if np.isnan(presence):
            return cls(cropped, keypoints, confidence, _quality(confidence))
        return cls(
            np.concatenate([extent[:2], np.maximum(extent[2:], extent[:2])]), keypoints, confidence, presence, True
        )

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
        return _quality(self.confidence)

    def without_keypoints(self) -> Self:
        return replace(self, confidence=np.zeros_like(self.confidence), presence=0.0)

    def mostly_shares_box_with(self, other: "Instance") -> bool:
        is_alike = 1 / _ALIKE_IN_SIZE < self.size / other.size < _ALIKE_IN_SIZE
        is_close = np.hypot(*box_centres(self.box - other.box)) < _SAME_MIDDLE * min(self.size, other.size)
        return is_alike and bool(is_close or nesting(self.box, other.box) > _MOSTLY)


def estimate(network: PoseNetwork, image: np.ndarray, boxes: np.ndarray) -> list[Instance]:
    """A pose for each box, whatever is in it."""
    if not len(boxes):
        return []
    keypoints, confidence, extents, presence = network.locate(image, boxes)
    extents = extents.clip(-0.5, np.tile(image.shape[1::-1], 2) - 0.5)
    rows = zip(boxes, keypoints, confidence.astype(float), extents, presence, strict=True)
    return [Instance.from_network(*row) for row in rows]


def to_poses(instances: Sequence[Instance], skeleton: Skeleton) -> Poses:
    return Poses(
        np.reshape([instance.keypoints for instance in instances], (-1, len(skeleton), 2)),
        np.reshape([instance.confidence for instance in instances], (-1, len(skeleton))),
        np.reshape([instance.box for instance in instances], (-1, 4)),
        skeleton,
        track=np.array([instance.track for instance in instances], int),
        score=np.array([max(instance.presence, instance.detector_score) for instance in instances], float),
    )


def median_point(points: np.ndarray) -> np.ndarray:
    """The median of (N, 2) points, in a tenth of the time that `np.median` takes on so few."""
    ordered = np.sort(points, axis=0)
    return np.asarray((ordered[(len(points) - 1) // 2] + ordered[len(points) // 2]) / 2)


def pose_distance(first: Instance, second: Instance, shift: np.ndarray | float = 0.0) -> float:
    """How far the keypoints that both show lie apart, in body sizes, once `first` is moved by `shift`.

    Where either shows none, their boxes' centres stand in.
    """
    if not (len(first.seen) and len(second.seen)):
        return float(np.hypot(*(box_centres(first.box - second.box) + shift))) / max(first.size, second.size)
    distances, weights = _keypoint_distances(first, second, shift)
    return float(distances @ weights)


def is_duplicate(instance: Instance, others: Iterable[Instance]) -> bool:
    return any(_is_same_animal(instance, other) for other in others)


def without_duplicates(instances: Iterable[Instance]) -> list[Instance]:
    """The first instance of each animal."""
    kept: list[Instance] = []
    for instance in instances:
        if not is_duplicate(instance, kept):
            kept.append(instance)
    return kept


def _quality(confidence: np.ndarray) -> float:
    """The mean confidence of the best keypoints. Many are hidden from any one side, so the rest say little."""
    return float(np.sort(confidence)[-max(2, len(confidence) // 3) :].mean())


def _is_same_animal(first: Instance, second: Instance) -> bool:
    """Whether many of their keypoints lie on the same spots, however their boxes differ. Without any, by the boxes."""
    if np.hypot(*(first.centre - second.centre)) > max(first.size, second.size):
        return False
    if not (len(first.seen) and len(second.seen)):
        return first.mostly_shares_box_with(second)
    distances, weights = _keypoint_distances(first, second, 0.0)
    return bool((distances < _SAME_POINT) @ weights > _SAME_ANIMAL)


def _keypoint_distances(first: Instance, second: Instance, shift: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """(K,) distances in body sizes, and (K,) weights that add up to 1."""
    weights = first.confidence * second.confidence + 1e-6
    distances = np.nan_to_num(np.hypot(*(first.keypoints + shift - second.keypoints).T))
    return distances / max(first.size, second.size), weights / weights.sum()
