"""Places where a small animal may be, although the detector drew no box there."""

import cv2
import numpy as np

from alula.core.boxes import boxes_from
from alula.media.images import resize

_CELLS = 15  # across an animal


def high_contrast_boxes(image: np.ndarray, size: float) -> np.ndarray:
    """(N, 4) boxes around spots `size` pixels across with more detail than their surroundings, the strongest first."""
    shape = np.array(image.shape[1::-1])
    width, height = np.maximum(shape * _CELLS // size, 1).astype(int).tolist()
    colours = cv2.cvtColor(resize(image, (width, height)), cv2.COLOR_RGB2Lab).astype(np.float32)
    detail = cv2.transform(np.abs(colours - _blur(colours, 0.2)), np.ones((1, 3)))
    contrast = _blur(detail, 0.27) / (_blur(detail, 0.9) + 4)
    y, x = np.nonzero((contrast == cv2.dilate(contrast, np.ones((_CELLS, _CELLS)))) & (contrast > 1))
    centres = (np.column_stack([x, y]) + 0.5) * shape / (width, height)
    return boxes_from(centres[np.argsort(-contrast[y, x], kind="stable")], np.full(2, 1.5 * size))


def _blur(values: np.ndarray, animals: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), animals * _CELLS)
