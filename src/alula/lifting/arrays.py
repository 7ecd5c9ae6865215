"""Small steps on arrays of poses that both methods and the learning share."""

import numpy as np

from alula.core.poses import SEEN


def seen_only(keypoints: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(N, K, 2) keypoints, NaN unless they are finite and their confidence, where known, is at least `SEEN`."""
    return np.where((np.isfinite(keypoints).all(-1) & ~(confidence < SEEN))[..., None], keypoints, np.nan)


def has_points(keypoints: np.ndarray, count: int) -> np.ndarray:
    """(N,) whether a pose has `count` keypoints that are not NaN, and not all in one place."""
    extent = np.fmax.reduce(keypoints, axis=1) - np.fmin.reduce(keypoints, axis=1)
    return (np.isfinite(keypoints).all(-1).sum(1) >= count) & (extent.max(-1) > 1e-9)


def normalise(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, K, D) points moved to their centre and divided by their radius; that (N, 1, D) centre; that radius."""
    centre = np.nanmean(keypoints, axis=1, keepdims=True)
    radius = np.sqrt(np.nanmean(((keypoints - centre) ** 2).sum(-1, keepdims=True), axis=1, keepdims=True))
    return (keypoints - centre) / radius, centre, radius


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log odds, along the last axis."""
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def batches(count: int, size: int) -> list[slice]:
    """Slices of `count` items, small enough that their arrays stay in the processor's cache."""
    return [slice(start, start + size) for start in range(0, count, size)]
