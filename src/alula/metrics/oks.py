"""Ranking and thinning poses before they are scored by AP, as the top-down benchmarks do."""

import numpy as np

from alula.core.crops import Preprocessing, crop_transforms
from alula.core.labels import Labels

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


def without_duplicates(poses: Labels, spec: Preprocessing) -> Labels:
    """OKS-NMS, where the skeleton has its constants. As in MMPose, a pose's area is that of its crop."""
    if poses.skeleton.sigmas is None:
        return poses
    areas = np.linalg.det(crop_transforms(poses.boxes, spec)[:, :, :2]) * spec.width * spec.height
    sigmas, scores = np.array(poses.skeleton.sigmas), poses.score
    kept = [rows[suppress(poses.keypoints[rows], scores[rows], areas[rows], sigmas)] for rows in poses.rows_by_image()]
    return poses.select(np.concatenate([np.empty(0, int), *kept]))
