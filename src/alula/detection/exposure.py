"""Brightening underexposed footage for a detector that learned from ordinary photos."""

import cv2
import numpy as np

_DARK_BELOW = 100  # grey levels, for all but the brightest hundredth of the pixels
_SHADOWS, _HIGHLIGHTS = 50, 190  # where the darkest and the brightest hundredth are put
_MAX_GAIN = 5  # more would turn noise into shapes


def brightened(image: np.ndarray) -> np.ndarray:
    """A dark image with its levels spread out, and any other as it is. Nothing is clipped."""
    low, high = _levels(image)
    if high >= _DARK_BELOW:
        return image
    top = _SHADOWS + _gain(low, high) * (high - low)
    levels = np.interp(np.arange(256), [-1, low, high + 1, 255], [0, _SHADOWS, top, 255])
    return np.asarray(cv2.LUT(image, levels.astype(np.uint8)))


def contrast_gain(image: np.ndarray) -> float:
    """The factor by which `brightened` widens a difference between two grey levels."""
    low, high = _levels(image)
    return 1.0 if high >= _DARK_BELOW else _gain(low, high)


def _levels(image: np.ndarray) -> np.ndarray:
    return np.asarray(np.percentile(image[::8, ::8], [1, 99]))


def _gain(low: float, high: float) -> float:
    return min(_MAX_GAIN, (_HIGHLIGHTS - _SHADOWS) / max(high - low, 1))
