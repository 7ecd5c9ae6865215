"""Where two bones meet, and the angle there."""

from itertools import combinations

import numpy as np


def find_joints(bones: np.ndarray, most: int | None = None) -> np.ndarray:
    """(J, 3) every two of the (E, 2) bones that meet, as end, joint, end. Only the first `most` at a keypoint count."""
    found = [
        (first, joint, second)
        for joint in np.unique(bones)
        for first, second in combinations(list(dict.fromkeys(bones[:, ::-1][bones == joint].tolist()))[:most], 2)
    ]
    return np.array(found, dtype=int).reshape(-1, 3)


def joint_angles(points: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(..., J) degrees at the middle of each (J, 3) triple of (..., K, 2 or 3) points; 180 is straight.

    From 2D points this is the angle in the image, which is the true one only for a limb that faces the camera.
    A bone without length gives NaN.
    """
    first, second = (points[..., joints[:, end], :] - points[..., joints[:, 1], :] for end in (0, 2))
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    cosine = (first * second).sum(-1) / np.where(lengths > 0, lengths, np.nan)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))
