"""Ranking and thinning poses before they are scored by AP, as the top-down benchmarks do."""

import numpy as np

COUNTED = 0.2
"""The confidence above which a keypoint counts towards its pose's score."""
DUPLICATE = 0.9
"""The object keypoint similarity (OKS) above which two poses are the same animal."""


def rescore(box_scores: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(N,) each box's score times the mean of its (N, K) confidences above `COUNTED`."""
    counted = confidence > COUNTED
    return box_scores * np.where(counted, confidence, 0).sum(1) / np.maximum(counted.sum(1), 1)


def suppress(keypoints: np.ndarray, scores: np.ndarray, areas: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """OKS-NMS in one image: the rows of the (N, K, 2) poses that no better pose duplicates, best first."""
    left, kept = np.argsort(-scores, kind="stable"), []
    while len(left):
        best, left = left[0], left[1:]
        kept.append(best)
        spread = (2 * sigmas) ** 2 * (areas[best] + areas[left, None])
        similarity = np.exp(-np.square(keypoints[left] - keypoints[best]).sum(-1) / spread).mean(1)
        left = left[~(similarity > DUPLICATE)]
    return np.array(kept, dtype=int)
