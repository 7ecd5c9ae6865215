"""Bones, and limits on the angles between them."""

import numpy as np

from alula.core.joints import joint_angles
from alula.core.skeleton import Skeleton
from alula.lifting.prior import Prior

_STEPS = 6


def bone_vectors(xyz: np.ndarray, bones: np.ndarray) -> np.ndarray:
    return xyz[..., bones[:, 1], :] - xyz[..., bones[:, 0], :]


def bone_lengths(xyz: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """(..., E) lengths in (..., K, D) points."""
    return np.linalg.norm(bone_vectors(xyz, bones), axis=-1)


def find_bones(skeleton: Skeleton, lengths: np.ndarray) -> np.ndarray:
    """(E, 2) the skeleton's edges, then the shortest further ones, by (K, K) `lengths`, that join all its keypoints."""
    edges = {frozenset(edge): edge for edge in skeleton.edge_indices.tolist() if edge[0] != edge[1]}
    bones, part = list(edges.values()), np.arange(len(skeleton))
    for first, second in bones:
        part[part == part[first]] = part[second]
    while (apart := part[:, None] != part).any():
        first, second = divmod(int(np.where(apart, lengths, np.inf).argmin()), len(part))
        bones.append([first, second])
        part[part == part[first]] = part[second]
    return np.array(bones)


def limit_angles(prior: Prior, xyz: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Move depths, and points that were not seen, until joint angles are within the prior's limits.

    The steps are damped: where the picture itself shows an angle past its limit, the picture wins.
    """
    xyz = xyz.copy()
    free = np.stack([~seen, ~seen, np.ones_like(seen)], axis=-1)
    poses = np.arange(len(xyz))
    for _ in range(_STEPS):
        angles = np.radians(joint_angles(xyz[poses], prior.joints))
        excess = angles - angles.clip(*prior.limits.T)
        row, joint = np.nonzero(np.abs(excess) > 0.01)
        where = poses[row, None], prior.joints[joint]
        slope = _angle_slopes(xyz[where]) * free[where]
        step = excess[row, joint] / ((slope**2).sum((1, 2)) + 2)
        np.subtract.at(xyz, where, step[:, None, None] * slope)
        poses = poses[np.unique(row)]
    return xyz


def _angle_slopes(corners: np.ndarray) -> np.ndarray:
    """The gradient of the angle at the middle one of (N, 3, 3) points."""
    arms = corners[:, ::2] - corners[:, 1:2]
    normal = np.cross(arms[:, 0], arms[:, 1])[:, None]
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True) + 1e-9
    ends = np.cross(arms, normal) * [[1], [-1]] / ((arms**2).sum(-1, keepdims=True) + 1e-9)
    return np.stack([ends[:, 0], -ends.sum(1), ends[:, 1]], axis=1)
