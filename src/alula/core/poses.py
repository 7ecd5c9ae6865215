"""A model's answer for one image."""

from dataclasses import dataclass

import numpy as np

from alula.core.skeleton import Skeleton

SEEN = 0.3
"""The confidence from which a keypoint counts as seen."""


@dataclass
class Poses:
    """The animals in one image, in its pixels. The centre of the top-left pixel is (0, 0); NaN is missing."""

    keypoints: np.ndarray  # (N, K, 2)
    confidence: np.ndarray  # (N, K), 0 to 1
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2
    skeleton: Skeleton

    def __len__(self) -> int:
        return len(self.keypoints)
