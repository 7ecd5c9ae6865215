"""Whether confidence means "visible and right"."""

import numpy as np

from alula.core.poses import Visibility

BINS = 10


def auroc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive scores above a negative, with ties as half. NaN if either is empty."""
    if not (len(positives) and len(negatives)):
        return float("nan")
    negatives = np.sort(negatives)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def calibration(confidence: np.ndarray, visibility: np.ndarray, right: np.ndarray) -> list[dict[str, float]]:
    """For each occupied tenth of the scale: its points, their mean confidence and the share visible and right."""
    judged = (visibility != Visibility.UNLABELLED) & ~np.isnan(confidence)
    scores, good = confidence[judged].clip(0, 1), (right & (visibility == Visibility.VISIBLE))[judged]
    bins = np.minimum((scores * BINS).astype(int), BINS - 1)
    return [
        {
            "from": index / BINS,
            "points": int((bins == index).sum()),
            "confidence": float(scores[bins == index].mean()),
            "right": float(good[bins == index].mean()),
        }
        for index in np.unique(bins).tolist()
    ]


def score_confidence(confidence: np.ndarray, visibility: np.ndarray, right: np.ndarray) -> dict[str, float]:
    """Hidden-against-visible AUROC and the expected calibration error, from (N, K) arrays."""
    if not (table := calibration(confidence, visibility, right)):
        return {}
    scores = np.nan_to_num(confidence)
    hidden = np.isin(visibility, [Visibility.HIDDEN, Visibility.OCCLUDED])
    gaps = [abs(row["confidence"] - row["right"]) for row in table]
    return {
        "hidden_auroc": auroc(scores[visibility == Visibility.VISIBLE], scores[hidden]),
        "calibration_error": float(np.average(gaps, weights=[row["points"] for row in table])),
    }
