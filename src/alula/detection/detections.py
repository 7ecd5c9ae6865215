"""A detector's boxes and their scores."""

from dataclasses import dataclass, replace

import numpy as np

from alula.core.boxes import box_iou, box_sizes


@dataclass(frozen=True)
class Detections:
    """N boxes in one image."""

    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2
    score: np.ndarray  # (N,) that a box holds the animal looked for

    @classmethod
    def none(cls) -> "Detections":
        return cls(np.empty((0, 4)), np.empty(0))

    def __len__(self) -> int:
        return len(self.boxes)

    def __add__(self, other: "Detections") -> "Detections":
        return Detections(np.vstack([self.boxes, other.boxes]), np.append(self.score, other.score))

    @property
    def size(self) -> np.ndarray:
        """(N,) each box's longer side."""
        return np.asarray(box_sizes(self.boxes).max(1))

    def select(self, rows: np.ndarray) -> "Detections":
        return Detections(self.boxes[rows], self.score[rows])

    def shifted(self, offset: np.ndarray) -> "Detections":
        """The boxes moved by x and y, as from a window into its image."""
        return replace(self, boxes=self.boxes + np.tile(offset, 2))

    def suppress(self, max_overlap: float) -> "Detections":
        """The boxes by falling score. Those that overlap a better one too much are averaged into it."""
        rest, kept, boxes = np.argsort(-self.score, kind="stable"), [], []
        while len(rest):
            same = np.append(True, box_iou(self.boxes[rest[:1]], self.boxes[rest[1:]])[0] > max_overlap)
            kept.append(rest[0])
            boxes.append(np.average(self.boxes[rest[same]], 0, self.score[rest[same]]))
            rest = rest[~same]
        return Detections(np.reshape(boxes, (-1, 4)), self.score[kept])
