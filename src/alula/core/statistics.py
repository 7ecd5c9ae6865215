"""Summaries of arrays with gaps. They give NaN, and no warning, where nothing is known."""

import numpy as np


def median_of_known(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Many times faster than `np.nanmedian` on short rows."""
    if not values.shape[axis]:
        return mean_of_known(values, axis)
    count = (~np.isnan(values)).sum(axis, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis)
    return np.asarray(np.take_along_axis(np.sort(values, axis), middle, axis).mean(axis))


def mean_of_known(values: np.ndarray, axis: int = -1) -> np.ndarray:
    count = (~np.isnan(values)).sum(axis)
    return np.asarray(np.nansum(values, axis) / np.where(count, count, np.nan))


def extent_of_known(points: np.ndarray) -> np.ndarray:
    """(...) the diagonal of the box around (..., K, D) points."""
    return np.asarray(np.linalg.norm(np.fmax.reduce(points, -2) - np.fmin.reduce(points, -2), axis=-1))


def spread_evenly(values: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the values, from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]
