"""Head direction, in degrees. NaN in gives NaN out."""

import numpy as np

from alula.analysis.motion import centroid
from alula.core.skeleton import Skeleton


def head_vectors(points: np.ndarray, seen: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(N, 2 or 3) to the bill or nose, where (N, K) `seen` has it, from between the ears or eyes or from the skull."""
    ears, eyes, front = skeleton.role("ears"), skeleton.role("eyes"), skeleton.role("front")
    if len(ears):
        base = points[:, ears].mean(1)
    elif len(eyes):  # a lone eye is near enough to the midline, unlike a lone ear
        base = centroid(points[:, eyes])
    else:
        skull = [index for index in skeleton.role("head") if index not in front[:1]][:1]
        base, front = centroid(points[:, skull]), front[~np.isin(front, skull)]
    tip = np.full_like(base, np.nan)
    for index in front[::-1]:
        tip = np.where(seen[:, index, None], points[:, index], tip)
    return tip - base


def direction(vectors: np.ndarray) -> np.ndarray:
    """The direction in the image, from -180 to 180: 0 is to the right and 90 is up."""
    x, y = vectors[..., 0], vectors[..., 1]
    return np.where(np.hypot(x, y) > 0, np.degrees(np.arctan2(0.0 - y, x)), np.nan)


def azimuth_elevation(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of 3D vectors: 0 to the right and 90 away from the camera; and the angle above the camera's level."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, x)), np.degrees(np.arctan2(-y, np.hypot(x, z)))
