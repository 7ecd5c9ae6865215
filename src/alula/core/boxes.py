"""Arithmetic on `x1, y1, x2, y2` boxes."""

import numpy as np


def box_centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """(..., 2) widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def boxes_from(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(...) the area that lies in both of two boxes. Their leading axes broadcast."""
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    return np.asarray(sides.clip(0).prod(-1))


def nesting(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(...) the share of the smaller of two boxes that lies in the other. Their leading axes broadcast."""
    smaller = np.minimum(box_sizes(first).prod(-1), box_sizes(second).prod(-1))
    return np.asarray(shared_areas(first, second) / np.maximum(smaller, 1e-9))


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) intersection over union."""
    a, b = first[:, None], second[None]
    shared = shared_areas(a, b)
    return shared / np.maximum(box_sizes(a).prod(-1) + box_sizes(b).prod(-1) - shared, 1e-9)


def boxes_around(keypoints: np.ndarray) -> np.ndarray:
    """(..., 4) tight boxes around (..., K, 2) keypoints; NaN where all are missing."""
    return np.concatenate([np.fmin.reduce(keypoints, axis=-2), np.fmax.reduce(keypoints, axis=-2)], axis=-1)
