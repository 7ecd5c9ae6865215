"""What detection and tracking need of the two networks."""

from typing import Protocol

import numpy as np

from alula.core.skeleton import Skeleton
from alula.detection.detections import Detections


class PoseNetwork(Protocol):
    skeleton: Skeleton

    def estimate(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, K, 2) keypoints and (N, K) confidences for (N, 4) boxes."""


class DetectorNetwork(Protocol):
    threshold: float  # the score from which it usually is right
    whole_frame: bool  # whether it was trained on whole frames at one scale, and is cheap enough to run on each

    def detect(self, image: np.ndarray, side: int, min_score: float = 0.0) -> Detections:
        """The boxes in an image that is scaled to about `side` x `side` pixels."""
