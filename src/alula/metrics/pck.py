"""Distances to the labels: PCK, PCKh and pixel error. A labelled point without a prediction counts as wrong."""

from dataclasses import replace

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.labels import Labels
from alula.core.skeleton import Skeleton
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


def mean_errors(labels: Labels, keypoints: np.ndarray) -> np.ndarray:
    """(N,) each animal's mean error as a share of the box, each point's capped at 1; -1 without labels."""
    errors = np.minimum(relative_errors(keypoints, labels.keypoints, longer_sides(labels)), 1)
    counts = (~np.isnan(errors)).sum(1)
    return np.where(counts > 0, np.nansum(errors, axis=1) / np.maximum(counts, 1), -1)


def are_right(labels: Labels, keypoints: np.ndarray) -> np.ndarray:
    """(N, K) whether each point lies within `RIGHT` of its label."""
    return relative_errors(keypoints, labels.keypoints, longer_sides(labels)) < RIGHT


def pckh(labels: Labels, keypoints: np.ndarray, threshold: float) -> float:
    """MPII's measure: the share of all labelled points within `threshold` head sizes.

    Pelvis and thorax are left out, unless one is scored alone.
    """
    counted = ~np.isin(labels.skeleton.names, ["pelvis", "thorax"]) | (len(labels.skeleton) == 1)
    errors = relative_errors(keypoints, labels.keypoints, np.asarray(labels.head_size))[:, counted]
    return float(share_under(errors.reshape(-1, 1), threshold)[0])


def score_keypoints(labels: Labels, keypoints: np.ndarray, confidence: np.ndarray | None = None) -> dict[str, float]:
    """Every measure that these labels allow, for predictions in the labels' own row and keypoint order."""
    truth, sizes = labels.keypoints, longer_sides(labels)
    scores = {f"pck@{threshold}": pck(keypoints, truth, sizes, threshold) for threshold in THRESHOLDS}
    if labels.head_size is not None:
        scores |= {f"pckh@{share}": pckh(labels, keypoints, share) for share in (0.1, 0.5)}
    errors = pixel_errors(keypoints, truth)
    if len(found := errors[np.isfinite(errors)]):
        scores |= {"median_error_px": float(np.median(found)), "mean_error_px": float(found.mean())}
    if np.isinf(errors).any():
        scores["missing"] = float(np.isinf(errors).sum() / (~np.isnan(errors)).sum())
    if confidence is not None:
        scores |= score_confidence(confidence, labels.visibility, are_right(labels, keypoints))
    return {name: value for name, value in scores.items() if not np.isnan(value)}


def score_each_keypoint(labels: Labels, keypoints: np.ndarray) -> dict[str, dict[str, float]]:
    """The count of labels and `score_keypoints` for each labelled keypoint."""
    boxed, table = replace(labels, boxes=labels.filled_boxes()), {}
    for index, name in enumerate(labels.skeleton.names):
        if count := int(np.isfinite(labels.keypoints[:, index]).all(-1).sum()):
            alone = boxed.renamed(Skeleton(names=[name]))
            table[name] = {"labelled": count, **score_keypoints(alone, keypoints[:, [index]])}
    return table
