"""What an animal looks like, as far as that tells it from another."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from alula.core.boxes import box_centres, box_sizes
from alula.core.poses import SEEN, Poses

# A colour is shared between the two nearest levels of each channel, so that a small change of light is a small change.
_LUMA_LEVELS, _CHROMA_LEVELS = (15, 65, 120, 180, 240), (68, 108, 128, 148, 188)
_LUMA, _CHROMA = (
    np.column_stack([np.interp(np.arange(256), levels, one) for one in np.eye(len(levels))]).astype(np.float32)
    for levels in (_LUMA_LEVELS, _CHROMA_LEVELS)
)
_BINS = len(_LUMA_LEVELS) * len(_CHROMA_LEVELS) ** 2

# Pixels are sampled on a grid, in box sizes from the box's centre. Its outermost ring lies on the background.
_GRID = np.stack(np.meshgrid(*[np.linspace(-0.56, 0.56, 15)] * 2), -1).reshape(-1, 2)
_CENTRE_WIDTH = 0.22  # the standard deviation of the samples' weights
_IS_BACKGROUND = np.abs(_GRID).max(1) > 0.5
_CENTRE_WEIGHTS = np.exp(-(_GRID**2).sum(1) / (2 * _CENTRE_WIDTH**2)) * ~_IS_BACKGROUND
_GRID_WEIGHTS = np.array([weights / weights.sum() for weights in (_CENTRE_WEIGHTS, _IS_BACKGROUND)], np.float32)
_KEYPOINT_INSET = 0.15  # of the way to the body's middle, since many keypoints lie on the animal's edge

# Differences that one animal often shows between two moments. Together they make a difference of 1.
_USUAL_HELLINGER, _USUAL_RGB_LEVELS = 0.3, 30.0
_FEW_KEYPOINTS = 3  # seen on both animals, from which their colours count as much as the histogram
_SHARED_CHANGE = 0.7  # of the change in the box, from which one around it explains it


def colours_under(poses: Poses, image: np.ndarray) -> np.ndarray:
    """(N,) a record of each animal as the image shows it.

    Its fields are `histograms`, of the colours in its box and around it; `keypoint_colours`, the (K, 3) RGB just
    inside each keypoint; and `image_size`, the width and height, which tell whether it is about to leave.
    """
    layout = [("histograms", "f4", (2, _BINS)), ("keypoint_colours", "u1", (len(poses.skeleton), 3))]
    records = np.zeros(len(poses), [*layout, ("image_size", "i4", 2)])
    if len(poses):
        records["histograms"] = _histograms(poses.boxes, image)
        records["keypoint_colours"] = _keypoint_colours(poses, image)
        records["image_size"] = image.shape[1::-1]
    return records


class Appearance(NamedTuple):
    """An animal's colours, as weighted sums over frames."""

    histograms: np.ndarray  # (2, bins) of the animal, and of its surroundings
    keypoint_colours: np.ndarray  # (K, 3)
    keypoint_weights: np.ndarray  # (K,)
    frames: float

    @classmethod
    def of(cls, record: np.ndarray, confidence: np.ndarray, trust: float) -> "Appearance":
        """From one of the records of `colours_under`, which counts as `trust` frames."""
        weights = trust * np.where(confidence >= SEEN, confidence**2, 0)
        return cls(trust * record["histograms"], weights[:, None] * record["keypoint_colours"], weights, trust)

    @classmethod
    def total(cls, parts: Sequence["Appearance"]) -> "Appearance":
        return cls._make(sum(values) for values in zip(*parts, strict=True))

    def faded(self, kept: float) -> "Appearance":
        return Appearance(
            kept * self.histograms, kept * self.keypoint_colours, kept * self.keypoint_weights, kept * self.frames
        )

    def difference(self, other: "Appearance") -> float:
        """Seldom much over 1 for the same animal, and about 3 for one of a wholly different colour."""
        in_box, _ = self._histogram_differences(other)
        shared = np.minimum(self.keypoint_weights / self.frames, other.keypoint_weights / other.frames)
        if not shared.any():
            return float(in_box)
        levels = np.abs(self._mean_colours() - other._mean_colours()).mean(1) @ shared / shared.sum()
        weight = min(shared.sum() / _FEW_KEYPOINTS, 1)
        return float((in_box + weight * levels / _USUAL_RGB_LEVELS) / (1 + weight))

    def changed_with_surroundings(self, other: "Appearance") -> bool:
        """Whether the light or the background may be all that differs."""
        in_box, around = self._histogram_differences(other)
        return bool(around > _SHARED_CHANGE * in_box)

    def _histogram_differences(self, other: "Appearance") -> np.ndarray:
        """(2,) Hellinger distances, over the usual one."""
        overlap = np.sqrt(self.histograms * other.histograms / (self.frames * other.frames)).sum(1)
        return np.asarray(np.sqrt(np.maximum(1 - overlap, 0)) / _USUAL_HELLINGER)

    def _mean_colours(self) -> np.ndarray:
        return np.asarray(self.keypoint_colours / (self.keypoint_weights[:, None] + 1e-9))


def _histograms(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """(N, 2, bins) the colours in each box and around it. Inside, central ones and those not seen around count more."""
    pixels = _pixels_at(box_centres(boxes)[:, None] + box_sizes(boxes)[:, None] * _GRID, image)
    luma, red, blue = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).transpose(2, 0, 1)
    chroma = np.einsum("nsr,nsb->nsrb", _CHROMA[red], _CHROMA[blue]).reshape(len(boxes), 1, len(_GRID), -1)
    weighted_luma = _GRID_WEIGHTS[:, None] * _LUMA[luma].swapaxes(1, 2)[:, None]
    inside, around = (weighted_luma @ chroma).reshape(len(boxes), 2, _BINS).swapaxes(0, 1)
    own = inside * inside / (inside + around + 1e-9)
    return np.stack([own / own.sum(1, keepdims=True), around], axis=1)


def _keypoint_colours(poses: Poses, image: np.ndarray) -> np.ndarray:
    points, weights = np.nan_to_num(poses.keypoints), np.nan_to_num(poses.confidence)[..., None] + 1e-6
    middles = (points * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    return _pixels_at((1 - _KEYPOINT_INSET) * points + _KEYPOINT_INSET * middles, image)


def _pixels_at(points: np.ndarray, image: np.ndarray) -> np.ndarray:
    """(N, S, 3) the RGB nearest to (N, S, 2) points."""
    x, y = np.nan_to_num(points).round().clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).transpose(2, 0, 1)
    return np.asarray(image[y, x])
