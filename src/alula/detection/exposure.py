"""Brightening underexposed footage for a detector that learned from ordinary photos."""

import cv2
import numpy as np

_DARK_BELOW = 100  # grey levels, for all but the brightest hundredth of the pixels
_SHADOWS, _HIGHLIGHTS = 50, 190  # where the darkest and the brightest hundredth are put
_MAX_GAIN = 5  # more would turn noise into shapes


def brightened(image: np.ndarray) -> np.ndarray:
    """A dark image with its levels spread out, and any other as it is. Nothing is clipped."""
    low, high = np.percentile(image[::8, ::8], [1, 99])
    if high >= _DARK_BELOW:
        return image
    top = min(_SHADOWS + _MAX_GAIN * (high - low), _HIGHLIGHTS)
    levels = np.interp(np.arange(256), [-1, low, high + 1, 255], [0, _SHADOWS, top, 255])
    return np.asarray(cv2.LUT(image, levels.astype(np.uint8)))
