"""How an animal moves, across the image or in the world. NaN marks keypoints that were not seen."""

import numpy as np
from scipy.ndimage import median_filter

from alula.core.statistics import mean_of_known, median_of_known

SPEED_WINDOW = 0.1
"""Seconds over which velocity is measured; never less than a frame on either side."""

_LONGEST_GAP = 5.5  # usual frame intervals


def centroid(points: np.ndarray) -> np.ndarray:
    """(T, D) the mean of the known ones among (T, K, D) points."""
    return mean_of_known(points, 1)


def body_path(times: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(T, D) the body's travel, up to a constant; zero if it is never seen.

    It adds up the median step of the points that two frames share. A centroid would jump whenever one is hidden.
    """
    centres = centroid(points)
    known = np.isfinite(centres[:, 0])
    if not known.any():
        return np.zeros((len(times), points.shape[-1]))
    shared = median_of_known(np.diff(points[known], axis=0), 1)
    steps = np.where(np.isnan(shared), np.diff(centres[known], axis=0), shared)
    path = np.cumsum(np.vstack([np.zeros(points.shape[-1]), steps]), axis=0)
    return np.stack([np.interp(times, times[known], axis) for axis in path.T], axis=1)


def velocity(times: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(T, D) units a second, of (T, K, D) points."""
    known = np.isfinite(points[..., :1]).any(1)
    return path_velocity(times, np.where(known, body_path(times, points), np.nan))


def path_velocity(
    times: np.ndarray, path: np.ndarray, shots: np.ndarray | None = None, window: float = SPEED_WINDOW
) -> np.ndarray:
    """(T, D) units a second along a path with gaps. No velocity spans a long gap, or two of the (T,) `shots`."""
    result, known = np.full(path.shape, np.nan), np.isfinite(path[:, 0])
    if known.sum() < 2:
        return result
    times, path = times[known], path[known]
    index = np.arange(len(times))
    stretch = stretches(times, None if shots is None else shots[known], _LONGEST_GAP * np.median(np.diff(times)))
    before = np.minimum(np.searchsorted(times, times - window / 2), index - 1)
    after = np.maximum(np.searchsorted(times, times + window / 2, "right") - 1, index + 1)
    before = np.maximum(before, np.searchsorted(stretch, stretch))
    after = np.minimum(after, np.searchsorted(stretch, stretch, "right") - 1)
    span = times[after] - times[before]
    result[known] = (path[after] - path[before]) / np.where(span > 0, span, np.nan)[:, None]
    return result


def stretches(times: np.ndarray, shots: np.ndarray | None, longest_gap: float) -> np.ndarray:
    """(T,) a number that grows at each longer gap, and at each change of shot."""
    breaks = np.diff(times) > longest_gap
    return np.append(0, np.cumsum(breaks if shots is None else breaks | (np.diff(shots) != 0)))


def running_median(values: np.ndarray, samples: float) -> np.ndarray:
    """Of (T, D) values with gaps, over about so many of the known ones. Steps and steady motion pass unchanged."""
    size, known = 2 * int(samples / 2) + 1, np.isfinite(values[:, 0])
    result = values.copy()
    if size > 1 and known.sum() > 2:
        size = min(size, 2 * (known.sum() // 2) - 1)
        for axis in range(values.shape[1]):
            result[known, axis] = median_filter(values[known, axis], size, mode="nearest")
    return result


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. Several times faster than `np.linalg.norm` for two or three components."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """NaN for a vector without length."""
    length = lengths(vectors)
    return vectors / np.where(length > 0, length, np.nan)[..., None]
