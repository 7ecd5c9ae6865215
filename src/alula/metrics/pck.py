"""Distances to the labels: PCK, PCKh and pixel error. A labelled point without a prediction counts as wrong."""

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.labels import Labels
from alula.metrics.confidence import score_confidence

THRESHOLDS = (0.05, 0.1, 0.2)
RIGHT = 0.1
"""The error, as a share of the box, under which a point is right for the purpose of calibration."""


def pixel_errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N, K) distances: NaN where there is no label, infinite where only the prediction is missing."""
    errors = np.linalg.norm(predicted - truth, axis=-1)
    return np.where(np.isnan(errors) & np.isfinite(truth).all(-1), np.inf, errors)


def relative_errors(predicted: np.ndarray, truth: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(N, K) `pixel_errors` over each animal's size. Animals without a positive size are left out, as NaN."""
    return pixel_errors(predicted, truth) / np.where(sizes > 0, sizes, np.nan)[:, None]


def longer_sides(labels: Labels) -> np.ndarray:
    """(N,) the size that PCK refers to."""
    return box_sizes(labels.filled_boxes()).max(-1)


def share_under(errors: np.ndarray, threshold: float) -> np.ndarray:
    """(K,) each keypoint's share of (N, K) errors under the threshold; NaN if it is never labelled."""
    counts = (~np.isnan(errors)).sum(0)
    return (errors < threshold).sum(0) / np.where(counts > 0, counts, np.nan)


def pck(predicted: np.ndarray, truth: np.ndarray, sizes: np.ndarray, threshold: float) -> float:
    """The share of (N, K, 2) points within `threshold` times (N,) `sizes`: per keypoint, then their mean."""
    shares = share_under(relative_errors(predicted, truth, sizes), threshold)
    return float("nan") if np.isnan(shares).all() else float(np.nanmean(shares))


def score_keypoints(labels: Labels, keypoints: np.ndarray, confidence: np.ndarray | None = None) -> dict[str, float]:
    """Every measure that these labels allow, for predictions in the labels' own row and keypoint order."""
    truth, sizes = labels.keypoints, longer_sides(labels)
    scores = {f"pck@{threshold}": pck(keypoints, truth, sizes, threshold) for threshold in THRESHOLDS}
    if "head_size" in labels.extras:
        scores |= {f"pckh@{share}": pck(keypoints, truth, labels.extras["head_size"], share) for share in (0.1, 0.5)}
    errors = pixel_errors(keypoints, truth)
    if len(found := errors[np.isfinite(errors)]):
        scores |= {"median_error_px": float(np.median(found)), "mean_error_px": float(found.mean())}
    if np.isinf(errors).any():
        scores["missing"] = float(np.isinf(errors).sum() / (~np.isnan(errors)).sum())
    if confidence is not None:
        scores |= score_confidence(confidence, labels.visibility, relative_errors(keypoints, truth, sizes) < RIGHT)
    return {name: value for name, value in scores.items() if not np.isnan(value)}


def score_each_keypoint(labels: Labels, keypoints: np.ndarray) -> dict[str, dict[str, float]]:
    """The count of labels and `score_keypoints` for each labelled keypoint."""
    table = {}
    for index in np.flatnonzero(np.isfinite(labels.keypoints).all(-1).any(0)):
        alone = labels.select(np.flatnonzero(np.isfinite(labels.keypoints[:, index]).all(-1)))
        predicted = keypoints[np.isfinite(labels.keypoints[:, index]).all(-1)][:, [index]]
        alone.boxes, alone.keypoints = alone.filled_boxes(), alone.keypoints[:, [index]]
        table[labels.skeleton.names[index]] = {"labelled": len(alone), **score_keypoints(alone, predicted)}
    return table
