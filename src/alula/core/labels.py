"""Keypoints on many images: what every label format is read into."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from alula.core.skeleton import Skeleton


class Visibility(IntEnum):
    """What a label says about a keypoint. The first three are COCO's codes."""

    UNLABELLED = 0  # nothing is known
    OCCLUDED = 1  # out of sight, with a position
    VISIBLE = 2
    HIDDEN = 3  # out of sight, without a position


@dataclass(frozen=True)
class ImageRef:
    """A photo, or one frame of a video."""

    path: Path
    frame: int | None = None
    width: int | None = None  # as the label file states it
    height: int | None = None
    id: int | None = None  # the label file's own number
    video: str | None = None  # the recording that it came from, to hold out whole videos
    time: float | None = None  # seconds
    data: bytes | None = field(default=None, repr=False, compare=False)  # an encoded image inside the label file


@dataclass
class Labels:
    """N animals on some images. Images without an animal are kept."""

    skeleton: Skeleton
    images: list[ImageRef]
    image_index: np.ndarray  # (N,) into `images`
    keypoints: np.ndarray  # (N, K, 2), NaN without a position
    visibility: np.ndarray  # (N, K) of `Visibility`
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2; NaN where the file has none
    confidence: np.ndarray | None = None  # (N, K), for predictions
    # Further (N, ...) columns that a format has: track, score, id, category_id, area, iscrowd, head_size, ...
    extras: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keypoints)

    def select(self, rows: np.ndarray | slice) -> "Labels":
        """The animals picked by an index, mask or slice. `images` stays whole."""
        return replace(
            self,
            image_index=self.image_index[rows],
            keypoints=self.keypoints[rows],
            visibility=self.visibility[rows],
            boxes=self.boxes[rows],
            confidence=None if self.confidence is None else self.confidence[rows],
            extras={name: column[rows] for name, column in self.extras.items()},
        )

    def renamed(self, skeleton: Skeleton) -> "Labels":
        """The same labels in another skeleton's order, matched by name. Keypoints that they lack are unlabelled."""
        order = self.skeleton.indices(skeleton.names)
        known = order >= 0
        return replace(
            self,
            skeleton=skeleton,
            keypoints=np.where(known[:, None], self.keypoints[:, order], np.nan),
            visibility=np.where(known, self.visibility[:, order], Visibility.UNLABELLED).astype(np.int8),
            confidence=None if self.confidence is None else np.where(known, self.confidence[:, order], np.nan),
        )

    def filled_boxes(self) -> np.ndarray:
        """(N, 4) each labelled box, or else the box around the animal's keypoints."""
        return np.where(np.isnan(self.boxes), boxes_around(self.keypoints), self.boxes)

    def tracks(self) -> np.ndarray:
        """(N,) each animal's identity, or -1 without one."""
        return self.extras.get("track", np.full(len(self), -1))

    def is_one_animal(self) -> np.ndarray:
        """(N,) False for a crowd, and for the arena's landmarks, which DeepLabCut keeps as the individual "single"."""
        crowd = self.extras.get("iscrowd", np.zeros(len(self))) != 0
        return ~crowd & (self.extras.get("track_name", "") != "single")

    def rows_by_image(self) -> list[np.ndarray]:
        """For each image, the rows of its animals."""
        order = np.argsort(self.image_index, kind="stable")
        ends = np.cumsum(np.bincount(self.image_index, minlength=len(self.images)))
        return np.split(order, ends)[:-1]


def boxes_around(keypoints: np.ndarray) -> np.ndarray:
    """(..., 4) tight boxes around (..., K, 2) keypoints; NaN where all are missing."""
    return np.concatenate([np.fmin.reduce(keypoints, axis=-2), np.fmax.reduce(keypoints, axis=-2)], axis=-1)
