"""Bringing deep and high-dynamic-range pixels down to 8 bits."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import cv2
import numpy as np

from alula.core.errors import AlulaError

_INTEGER_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16, 32))
_FLOAT_WHITES = (1, 2, 4, 8, 16, *_INTEGER_WHITES)
_FLOAT_OVERSHOOT = 1.25  # sharpening and resampling push floats past white
_HOT_SHARE = 1 / 500  # of the pixels, at most
_SAMPLED_FRAMES = 32

# Transfer curves and primaries are numbered as in ITU-T H.273.
_PQ, _HLG = 16, 18
HDR_TRANSFERS = (_PQ, _HLG)
_BT709 = 1
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_WHITE_NITS, _PEAK_NITS = 203, 1000  # a sheet of paper and the brightest highlight, after ITU-R BT.2408
_KNEE = 0.5  # of white; only brighter light is compressed
_DISPLAY_GAMMA = 2.4
_ROOT_TO_GAMMA = (255 * np.linspace(0, 1, 256) ** (2 / _DISPLAY_GAMMA)).round().astype(np.uint8)
_STRIP_ROWS = 32  # so that the floats stay in the processor's cache


def white_level(pixels: np.ndarray) -> float:
    """The value to show as white: the smallest usual one that holds all but a few hot pixels.

    So 12 bits stored in 16 keep their contrast. A bright patch of 3x3 pixels or more is never taken for a fault.
    """
    if pixels.dtype == bool:
        return 1
    values = _light(pixels[..., :3] if pixels.ndim == 3 else pixels)
    whites, overshoot = (_FLOAT_WHITES, _FLOAT_OVERSHOOT) if pixels.dtype.kind == "f" else (_INTEGER_WHITES, 1.0)
    brightest_patch = float(cv2.erode(values, np.ones((3, 3), np.uint8)).max())
    height, width = values.shape[:2]
    most_hot = math.ceil(height * width * _HOT_SHARE) * values[0, 0].size
    for white in whites:
        limit = white * overshoot
        if brightest_patch <= limit and np.count_nonzero(values > limit) <= most_hot:
            return white
    return float(values.max())


def shared_white_level(read: Callable[[int], np.ndarray], count: int) -> float | None:
    """One white level for `count` frames, from some spread evenly over them. None if none of these can be read."""
    levels = []
    for index in np.linspace(0, count - 1, min(count, _SAMPLED_FRAMES)).round():
        with suppress(AlulaError):  # reported when its turn comes
            levels.append(white_level(read(int(index))))
    return max(levels, default=None)


def to_8_bits(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Scale so that `white`, by default the image's own white level, becomes 255."""
    if pixels.ndim == 3 and pixels.shape[2] == 4:  # opacity has a scale of its own
        return np.dstack([to_8_bits(pixels[..., :3], white), to_8_bits(pixels[..., 3])])
    white = white or white_level(pixels)
    values = _light(pixels)
    if values.dtype.kind == "f":
        values = values.clip(max=white)  # OpenCV overflows on huge floats
    return cv2.convertScaleAbs(values, alpha=255 / white)


def tone_map(image: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """8-bit RGB with the HLG or PQ curve, as an ordinary screen should show it."""
    table, mapped = _light_table(transfer), np.empty(image.shape, np.uint8)
    for top in range(0, len(image), _STRIP_ROWS):
        rows = slice(top, top + _STRIP_ROWS)
        light = cv2.LUT(image[rows], table)
        if primaries != _BT709:
            _, light = cv2.threshold(cv2.transform(light, _BT2020_TO_BT709), 0, 0, cv2.THRESH_TOZERO)
        # A square root and a table are several times faster than a power.
        mapped[rows] = cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(light), alpha=255), _ROOT_TO_GAMMA)
    return mapped


def _light(pixels: np.ndarray) -> np.ndarray:
    """In a type that OpenCV takes, with 0 for what is negative or NaN."""
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return np.ascontiguousarray(pixels, np.uint16)
    return np.nan_to_num(pixels.astype(np.float32, order="C"), copy=False).clip(0)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """For each 8-bit code, the light from 0 to 1 that an ordinary screen should give."""
    signal = np.linspace(0, 1, 256)
    light = (_pq_nits(signal) if transfer == _PQ else _hlg_nits(signal)) / _WHITE_NITS
    # Reinhard's curve above the knee: it starts with a slope of 1, and reaches 1 at the peak.
    excess = np.maximum(light - _KNEE, 0)
    compression = 1 / (1 - _KNEE) - 1 / (_PEAK_NITS / _WHITE_NITS - _KNEE)
    return (np.minimum(light, _KNEE) + excess / (1 + compression * excess)).clip(0, 1).astype(np.float32)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    """The formula and its letters are those of ITU-R BT.2100."""
    m1, m2, c1, c2, c3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875
    root = signal ** (1 / m2)
    return 10_000 * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """As in ITU-R BT.2100, but with the system gamma applied to each colour by itself."""
    a, b, c, system_gamma = 0.17883277, 0.28466892, 0.55991073, 1.2
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)
    return _PEAK_NITS * scene**system_gamma
