"""A prior from 3D shapes, which may be samples of what 2D labels leave possible."""

import numpy as np

from alula.core.joints import find_joints, joint_angles
from alula.core.skeleton import Skeleton
from alula.lifting.joints import bone_lengths, find_bones
from alula.lifting.prior import Prior, mirror

MODES = 20
LEAST_NOISE = 0.02
SUREST_UP = 12.0
SHRINKAGE = 10  # each posture borrows this many shapes' worth of covariance from all the others
_ANGLE_MARGIN = np.radians(5)


def fit_mixture(
    skeleton: Skeleton,
    shapes: np.ndarray,
    postures: np.ndarray,
    ups: np.ndarray,
    modes: int = MODES,
    shrinkage: float = SHRINKAGE,
) -> Prior:
    """The prior of (N, K, 3) shapes in the body's frame, given each one's posture and its picture's (N, 3) top."""
    flip, few = skeleton.flip_order, shapes[:: len(shapes) // 30 + 1]
    bones = find_bones(skeleton, np.linalg.norm(few[:, :, None] - few[:, None], axis=-1).mean(0))
    shapes = standardise(shapes, bones)
    groups = [postures == posture for posture in np.unique(postures)]
    means = np.stack([shapes[group].mean(0) for group in groups])
    offsets = [(shapes[group] - mean).reshape(group.sum(), -1) for group, mean in zip(groups, means, strict=True)]
    scatters = np.stack([offset.T @ offset for offset in offsets])
    counts = np.array([group.sum() for group in groups])
    covariances = (scatters + shrinkage * scatters.sum(0) / len(shapes)) / (counts + shrinkage)[:, None, None]
    loadings, noise = _factors(covariances, min(modes, 3 * len(skeleton) - 7))

    up = np.stack([ups[group].mean(0) for group in groups])
    length = np.linalg.norm(up, axis=1, keepdims=True).clip(1e-6, 0.999)
    sureness = np.minimum(length * (3 - length**2) / (1 - length**2), SUREST_UP)  # Banerjee et al.'s estimate
    joints = find_joints(bones, most=8)
    angles = np.radians(np.nan_to_num(joint_angles(np.concatenate([shapes, mirror(shapes, flip)]), joints)))
    limits = np.quantile(angles, [0.02, 0.98], axis=0).T + np.array([-_ANGLE_MARGIN, _ANGLE_MARGIN])
    return Prior(
        names=np.array(skeleton.names),
        flip=flip,
        weights=np.maximum(counts / len(shapes), 0.002),
        means=means,
        modes=loadings,
        noise=noise,
        up=up / length * sureness,
        bones=bones,
        joints=joints,
        limits=limits.clip(0, np.pi),
    )


def find_postures(
    shapes: np.ndarray, flip: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """K-means in which a shape may be mirrored. Returns each shape's cluster, and whether it joins it mirrored."""
    both = np.stack([shapes, mirror(shapes, flip)], axis=1).reshape(len(shapes), 2, -1)
    centres = both[rng.choice(len(shapes), count, replace=False), 0]
    for _ in range(20):
        distances = (centres**2).sum(1) - 2 * both @ centres.T
        mirrored, posture = np.divmod(distances.reshape(len(shapes), -1).argmin(1), count)
        for cluster in np.unique(posture):
            centres[cluster] = both[posture == cluster, mirrored[posture == cluster]].mean(0)
    return posture, mirrored > 0


def standardise(shapes: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """Centre (N, K, 3) shapes, give them one total bone length, and make their mean radius one."""
    shapes = (shapes - shapes.mean(1, keepdims=True)) / bone_lengths(shapes, bones).sum(1)[:, None, None]
    return shapes / np.sqrt((shapes**2).sum(-1).mean())


def rotations_onto(shapes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(N, 3, 3) rotations that, multiplied from the right, take centred `shapes` closest to `targets`."""
    left, _, right = np.linalg.svd(shapes.swapaxes(-1, -2) @ targets)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def _factors(covariances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Factor analysis of (C, 3K, 3K) covariances with one noise level a keypoint: (C, M, K, 3) modes, (C, K) noise."""
    postures, points = len(covariances), covariances.shape[1] // 3
    total = np.einsum("cii->ci", covariances).reshape(postures, points, 3).mean(-1)
    variance = np.maximum(total / 4, LEAST_NOISE**2)
    for _ in range(4):
        scale = np.sqrt(variance).repeat(3, axis=1)[:, :, None]
        values, vectors = np.linalg.eigh(covariances / scale / scale.swapaxes(1, 2))
        top = slice(3 * points - count, None)
        modes = scale * vectors[..., top] * np.sqrt((values[:, None, top] - 1).clip(0))
        variance = np.maximum(total - (modes**2).sum(-1).reshape(postures, points, 3).mean(-1), LEAST_NOISE**2)
    vectors, sizes, _ = np.linalg.svd(modes, full_matrices=False)
    return (vectors * sizes[:, None]).swapaxes(1, 2).reshape(postures, count, points, 3), np.sqrt(variance)
