"""Taking the cameras' noise out of each keypoint's path, and no more than that.

This is a Whittaker smoother on the frames' own times. Generalised cross-validation sets its strength for each keypoint
and stretch, so a perched body is steadied while a wingbeat is left alone.
"""

import numpy as np
from scipy.linalg import solveh_banded

ORDER = 3
"""Of the differences that are penalised. Steady acceleration costs nothing."""
STRENGTHS = 10.0 ** np.arange(-2, 4.1, 0.75)
STRETCH = 100
"""Samples of one keypoint that share a strength."""
LEAST_SAMPLES = 12

_PROBES = 3  # random vectors that estimate the smoother's degrees of freedom


def smooth_paths(times: np.ndarray, track: np.ndarray, xyz: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(N, K, 3) smoothed. Empty points stay empty.

    Args:
        times: (N,) which differ within each track.
        track: (N,) whose each pose is.
        xyz: (N, K, 3).
        noise: (N, K) the distance by which each point may be off. A stretch is moved by no more on average, or motion
            too fast for the frame rate would pass for noise.
    """
    order = np.lexsort((times, track))
    keypoint, row = np.nonzero(np.isfinite(xyz[order, :, 0]).T)
    row = order[row]
    if len(row) < LEAST_SAMPLES:
        return xyz
    # All paths lie end to end, and are solved as one banded system.
    path = np.cumsum(np.append(0, (np.diff(keypoint) != 0) | (np.diff(track[row]) != 0)))
    stretch = _stretches(path)
    points, counts = xyz[row, keypoint], np.bincount(stretch)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(row), _PROBES))
    penalty, allowed = _penalty(times[row], path), np.bincount(stretch, noise[row, keypoint] ** 2)
    best, best_scores = points.copy(), np.full(len(counts), np.inf)
    for strength in STRENGTHS:
        system = strength * penalty
        system[0] += 1
        solved = solveh_banded(system, np.hstack([points, probes]), lower=True, check_finite=False)
        moved = np.bincount(stretch, ((solved[:, :3] - points) ** 2).sum(1))
        freedom = np.bincount(stretch, (solved[:, 3:] * probes).mean(1))
        scores = moved / (counts - freedom).clip(1e-9) ** 2
        better = (scores < best_scores) & (moved <= allowed) & (counts >= LEAST_SAMPLES)
        best[better[stretch]], best_scores[better] = solved[better[stretch], :3], scores[better]
    smoothed = xyz.copy()
    smoothed[row, keypoint] = best
    return smoothed


def _stretches(path: np.ndarray) -> np.ndarray:
    """A number for each sample, which cuts every path into equal parts of about `STRETCH`."""
    lengths = np.bincount(path)
    parts = np.maximum(np.round(lengths / STRETCH), 1).astype(int)
    place = np.arange(len(path)) - (np.cumsum(lengths) - lengths)[path]
    return np.asarray((np.cumsum(parts) - parts)[path] + place * parts[path] // lengths[path])


def _penalty(times: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The lower bands of D'D, where D takes divided differences within each path, with a frame as the unit of time."""
    bands = np.zeros((ORDER + 1, len(times)))
    starts = np.flatnonzero(path[:-ORDER] == path[ORDER:])
    if not len(starts):
        return bands
    when = times[starts + np.arange(ORDER + 1)[:, None]]
    when = when / np.median(when[1] - when[0])
    weights = [
        np.prod(np.arange(1, ORDER + 1)) / np.prod(np.delete(when[index] - when, index, axis=0), axis=0)
        for index in range(ORDER + 1)
    ]
    for first in range(ORDER + 1):
        for second in range(first, ORDER + 1):
            bands[second - first, starts + first] += weights[first] * weights[second]
    return bands
