"""What an animal looks like, as far as that tells it from another."""

import numpy as np

from alula.core.poses import Poses

_COLOUR_INSET = 0.15  # of the way to the body's middle, since many keypoints lie on the animal's edge


def colours_under(poses: Poses, image: np.ndarray) -> np.ndarray:
    """(N, K, 3) the image's RGB just inside each keypoint."""
    points, weights = np.nan_to_num(poses.keypoints), poses.confidence[..., None] + 1e-6
    middles = (points * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    inner = (1 - _COLOUR_INSET) * points + _COLOUR_INSET * middles
    x, y = inner.round().clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).transpose(2, 0, 1)
    return np.asarray(image[y, x])
