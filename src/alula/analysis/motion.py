"""How an animal moves, across the image or in the world. NaN marks keypoints that were not seen."""

import numpy as np

from alula.core.skeleton import Skeleton
from alula.core.statistics import mean_of_known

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
    shared = np.ma.median(np.ma.masked_invalid(np.diff(points[known], axis=0)), axis=1).filled(np.nan)
    steps = np.where(np.isnan(shared), np.diff(centres[known], axis=0), shared)
    path = np.cumsum(np.vstack([np.zeros(points.shape[-1]), steps]), axis=0)
    return np.stack([np.interp(times, times[known], axis) for axis in path.T], axis=1)


def velocity(times: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(T, D) units a second. From pixels, neither depth nor the camera's own motion is known."""
    result = np.full((len(times), points.shape[-1]), np.nan)
    known = np.isfinite(points[..., 0]).any(1)
    if known.sum() < 2:
        return result
    times, path = times[known], body_path(times[known], points[known])
    index, steps = np.arange(len(times)), np.diff(times)
    stretch = np.append(0, np.cumsum(steps > _LONGEST_GAP * np.median(steps)))
    before = np.minimum(np.searchsorted(times, times - SPEED_WINDOW / 2), index - 1)
    after = np.maximum(np.searchsorted(times, times + SPEED_WINDOW / 2, "right") - 1, index + 1)
    before = np.maximum(before, np.searchsorted(stretch, stretch))
    after = np.minimum(after, np.searchsorted(stretch, stretch, "right") - 1)
    span = times[after] - times[before]
    result[known] = (path[after] - path[before]) / np.where(span > 0, span, np.nan)[:, None]
    return result


def length_between(points: np.ndarray, first: int, second: int, percentile: float = 90) -> float:
    """A percentile of the distance: by default a high one, since most pictures show it foreshortened."""
    lengths = np.linalg.norm(points[:, first] - points[:, second], axis=-1)
    return float(np.percentile(lengths[lengths > 0], percentile)) if (lengths > 0).any() else np.nan


def body_ends(points: np.ndarray, skeleton: Skeleton, body: np.ndarray) -> tuple[int, int] | None:
    """The front and the tail, or without such roles the two of the `body` keypoints that lie farthest apart."""
    front, rear = skeleton.role("front"), skeleton.role("tail")
    if len(front) and len(rear):
        seen = np.isfinite(points[..., 0])
        return next(((a, b) for b in rear.tolist() for a in front.tolist() if (seen[:, a] & seen[:, b]).any()), None)
    sample = points[:: len(points) // 50 + 1, body]
    apart = np.ma.masked_invalid(np.linalg.norm(sample[:, :, None] - sample[:, None], axis=-1)).mean(0).filled(0)
    if not apart.any():
        return None
    first, second = np.flatnonzero(body)[list(np.unravel_index(apart.argmax(), apart.shape))].tolist()
    return first, second
