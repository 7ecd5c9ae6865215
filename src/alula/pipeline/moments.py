"""What passes between the stages of a video: the animals of one frame."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_around, boxes_from
from alula.core.poses import SEEN

SURE = 0.5
"""The quality from which a pose shows an animal without the detector's word for it."""

CLEAR = 0.75
"""The quality from which a pose is also a good one."""

_SAME_POINT = 0.12  # body sizes


@dataclass(eq=False)
class Sighting:
    """One animal in one frame."""

    box: np.ndarray  # (4,)
    keypoints: np.ndarray  # (K, 2)
    confidence: np.ndarray  # (K,)
    colours: np.ndarray  # (K, 3) RGB under the keypoints
    track: int = -1
    alone: bool = True  # whether its box is clear of the others

    @cached_property
    def seen(self) -> np.ndarray:
        """(S, 2) the keypoints that are seen."""
        return np.asarray(self.keypoints[self.confidence >= SEEN])

    @cached_property
    def centre(self) -> np.ndarray:
        """The median keypoint, which a wingbeat does not move."""
        return middle(self.seen) if len(self.seen) else box_centres(self.box)

    @cached_property
    def size(self) -> float:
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
        return boxes_from(box_centres(tight), box_sizes(tight) + 0.08 * box_sizes(tight).max())


@dataclass
class Moment:
    """A frame that was read, with or without animals."""

    index: int
    time: float
    sightings: list[Sighting] = field(default_factory=list)


def sight(image: np.ndarray, boxes: np.ndarray, keypoints: np.ndarray, confidence: np.ndarray) -> list[Sighting]:
    """Sightings from the pose network's answer for `boxes`."""
    # Many keypoints lie on the animal's edge, so colours are taken a little further in.
    weights = confidence[..., None] + 1e-6
    points = np.nan_to_num(keypoints)
    inner = 0.85 * points + 0.15 * (points * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    x, y = inner.round().clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).transpose(2, 0, 1)
    return [Sighting(*fields) for fields in zip(boxes, keypoints, confidence, image[y, x], strict=True)]


def middle(points: np.ndarray) -> np.ndarray:
    """The median of (N, 2) points, in a tenth of the time that `np.median` takes on so few."""
    ordered = np.sort(points, axis=0)
    return np.asarray((ordered[(len(points) - 1) // 2] + ordered[len(points) // 2]) / 2)


def pose_distance(first: Sighting, second: Sighting, shift: np.ndarray | float = 0.0) -> float:
    """How far the keypoints that both show lie apart, in body sizes, once `first` is moved by `shift`."""
    lengths, weights = _compare(first, second, shift)
    return float(lengths @ weights)


def is_duplicate(first: Sighting, second: Sighting) -> bool:
    """Whether two sightings put most of their keypoints on the same animal, however their boxes differ."""
    lengths, weights = _compare(first, second, 0.0)
    return bool((lengths < _SAME_POINT) @ weights > 0.4)


def distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    """The first sighting of each animal."""
    kept: list[Sighting] = []
    for sighting in sightings:
        if not any(is_duplicate(sighting, earlier) for earlier in kept):
            kept.append(sighting)
    return kept


def _compare(first: Sighting, second: Sighting, shift: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    weights = first.confidence * second.confidence + 1e-6
    lengths = np.nan_to_num(np.hypot(*(first.keypoints + shift - second.keypoints).T))
    return lengths / max(first.size, second.size), weights / weights.sum()
