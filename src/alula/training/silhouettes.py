"""The shape of each labelled animal: what gives it a box in a turned crop, and what is cut out to paste it."""

import cv2
import numpy as np

from alula.core.boxes import box_sizes, boxes_around
from alula.core.labels import Labels

_DIRECTIONS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_COMPASS = np.stack([np.cos(_DIRECTIONS), np.sin(_DIRECTIONS)], -1)
_BODY_MARGIN = 0.12  # of its box, by which an animal without an outline is taken to reach past its keypoints
_SMALLEST_CUTOUT = 24  # pixels
_CUT_OFF_WITHIN = 2  # pixels of the image's edge


class Silhouettes:
    """From the labels' outlines. An animal without one has the shape of its keypoints, stretched to its box.

    Attributes:
        extremes: (N, 16, 2) each animal's outermost point in 16 directions.
        boxes: (N, 4) around those.
        corners: (N, 2) where the top-left pixel of each cutout lies in its image.
        is_exact: (N,) whether the animal has an outline.
    """

    def __init__(self, labels: Labels) -> None:
        self._outlines = [()] * len(labels) if labels.outline is None else list(labels.outline)
        self.is_exact = np.array([len(outline) > 0 for outline in self._outlines], bool)
        shapes = [
            np.concatenate(outline) if len(outline) else _touching_the_box(keypoints, box)
            for outline, keypoints, box in zip(self._outlines, labels.keypoints, labels.boxes, strict=True)
        ]
        self.extremes = np.reshape([shape[(shape @ _COMPASS.T).argmax(0)] for shape in shapes], (-1, len(_COMPASS), 2))
        self.boxes = boxes_around(self.extremes)
        self._margins = np.where(self.is_exact, 0, _BODY_MARGIN * box_sizes(self.boxes).max(-1))
        self.corners = np.floor(self.boxes[:, :2] - self._margins[:, None] - 2).clip(0).astype(int)

    def can_be_pasted(self, image_sizes: np.ndarray) -> np.ndarray:
        """(N,) the animals that are whole in their (N, 2) images. Where any has an outline, only such ones."""
        inside = (self.boxes[:, :2] > _CUT_OFF_WITHIN) & (self.boxes[:, 2:] < image_sizes - 1 - _CUT_OFF_WITHIN)
        large = box_sizes(self.boxes).max(-1) >= _SMALLEST_CUTOUT
        return np.asarray(inside.all(-1) & large & (self.is_exact | ~self.is_exact.any()))

    def cut_out(self, row: int, image: np.ndarray) -> np.ndarray:
        """The animal as RGBA, with its colours multiplied by their opacity so that resizing leaves no fringe."""
        corner, margin = self.corners[row], self._margins[row]
        right, bottom = np.ceil(self.boxes[row, 2:] + margin + 3).astype(int)
        patch = image[corner[1] : bottom, corner[0] : right]
        if not patch.size:
            return np.zeros((1, 1, 4), np.uint8)
        mask = np.zeros(patch.shape[:2], np.uint8)
        for polygon in self._outlines[row] if self.is_exact[row] else [self.extremes[row]]:
            points = [(polygon - corner).round().astype(np.int32)]
            cv2.fillPoly(mask, points, 255)
            if margin >= 1:
                cv2.polylines(mask, points, True, 255, int(margin))
        opacity = cv2.GaussianBlur(mask, (0, 0), max(margin / 4, 0.7))
        return cv2.cvtColor(np.dstack([patch, opacity]), cv2.COLOR_RGBA2mRGBA)


def _touching_the_box(keypoints: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The keypoints, and the outermost of them moved onto each side of the box. Without any, an ellipse in it."""
    points = keypoints[np.isfinite(keypoints).all(-1)].clip(box[:2], box[2:])
    if not len(points):
        return np.asarray((box[:2] + box[2:] + _COMPASS * box_sizes(box)) / 2)
    touching = points[[*points.argmin(0), *points.argmax(0)]]
    touching[range(4), [0, 1, 0, 1]] = box
    return np.concatenate([points, touching])
