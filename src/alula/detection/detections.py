"""A detector's boxes and their scores."""

from dataclasses import dataclass, replace

import numpy as np

from alula.core.boxes import box_iou, box_sizes

_TOUCHING_IOU, _RIVAL_SCORE = 0.1, 0.9  # of a neighbour; its score as a share of the box's own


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
        """Non-maximum suppression: the boxes by falling score, less those that overlap a better one too much."""
        rest, kept = np.argsort(-self.score, kind="stable"), []
        while len(rest):
            kept.append(rest[0])
            rest = rest[1:][box_iou(self.boxes[rest[:1]], self.boxes[rest[1:]])[0] <= max_overlap]
        return self.select(np.array(kept, int))

    def merge(self, max_overlap: float) -> "Detections":
        """As `suppress`, but a box becomes the mean of those that it replaces. Not in a crowd: some span several."""
        kept = self.suppress(max_overlap)
        votes = (box_iou(kept.boxes, self.boxes) > max_overlap) * self.score
        rivals = (box_iou(kept.boxes, kept.boxes) > _TOUCHING_IOU) & (kept.score > _RIVAL_SCORE * kept.score[:, None])
        alone = (rivals.sum(1) == 1) & votes.any(1)
        kept.boxes[alone] = votes[alone] @ self.boxes / votes[alone].sum(1, keepdims=True)
        return kept
