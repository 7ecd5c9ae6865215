"""What passes between the stages of a video: the animals of one frame."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from alula.core.boxes import box_centres, box_sizes
from alula.core.labels import boxes_around
from alula.core.poses import SEEN

SURE = 0.5
"""The quality from which a pose shows an animal without the detector's word for it."""


@dataclass(eq=False)
class Sighting:
    """One animal in one frame."""

    box: np.ndarray  # (4,)
    keypoints: np.ndarray  # (K, 2)
    confidence: np.ndarray  # (K,)
    colour: np.ndarray  # (3,) mean RGB under its keypoints
    track: int = -1

    @property
    def centre(self) -> np.ndarray:
        return box_centres(self.box)

    @property
    def size(self) -> float:
        return max(float(box_sizes(self.box).max()), 1.0)

    @property
    def seen_box(self) -> np.ndarray:
        """The box around the seen keypoints; NaN without any."""
        return boxes_around(np.where(self.confidence[:, None] >= SEEN, self.keypoints, np.nan))

    @property
    def quality(self) -> float:
        """The mean confidence of its best keypoints. Many are hidden from any one side, so the rest say little."""
        return float(np.sort(self.confidence)[-max(2, len(self.confidence) // 3) :].mean())


@dataclass
class Moment:
    """A frame that was read, with or without animals."""

    index: int
    time: float
    sightings: list[Sighting] = field(default_factory=list)


def sight(image: np.ndarray, boxes: np.ndarray, keypoints: np.ndarray, confidence: np.ndarray) -> list[Sighting]:
    """Sightings from the pose network's answer for `boxes`."""
    x, y = np.nan_to_num(keypoints).round().clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).transpose(2, 0, 1)
    weights = confidence[..., None] ** 2 + 1e-6
    colours = (image[y, x] * weights).sum(1) / weights.sum(1)
    return [Sighting(*fields) for fields in zip(boxes, keypoints, confidence, colours, strict=True)]


def pose_distance(first: Sighting, second: Sighting, shift: np.ndarray | float = 0.0) -> float:
    """How far the keypoints that both show lie apart, in body sizes, once `first` is moved by `shift`."""
    weights = first.confidence * second.confidence + 1e-6
    lengths = np.nan_to_num(np.hypot(*(first.keypoints + shift - second.keypoints).T))
    return float(lengths @ weights / weights.sum()) / max(first.size, second.size)


def is_duplicate(first: Sighting, second: Sighting) -> bool:
    """Whether two sightings put their keypoints on the same animal, however their boxes differ."""
    return pose_distance(first, second) < 0.15


def distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    """The first sighting of each animal."""
    kept: list[Sighting] = []
    for sighting in sightings:
        if not any(is_duplicate(sighting, earlier) for earlier in kept):
            kept.append(sighting)
    return kept
