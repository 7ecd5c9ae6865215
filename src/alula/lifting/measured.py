"""A shape prior from poses that were measured in 3D, and how well one camera then does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alula.core.camera import Camera
from alula.core.skeleton import Skeleton
from alula.core.statistics import mean_of_known
from alula.lifting.arrays import normalise
from alula.lifting.joints import find_bones
from alula.lifting.learning import loosened
from alula.lifting.mixture import rotations_onto, standardise
from alula.lifting.prior import JITTER, Prior, mirror
from alula.lifting.samples import Sample

MOST_POSTURES = 16
POSES_A_POSTURE = 25
SLACK, LOOSE = 0.2, 0.7  # how far bones swing in the spare postures, as a share of their length
SLACK_POSTURES = 4
LEAST_JITTER = 0.015
SHRINKAGE = 2  # measured postures need to borrow less from each other than guessed ones

_LEAST_DRAWN = 600
_ALIGNING_ROUNDS = 6
_NEIGHBOURS = 8  # poses from which a missing keypoint is filled in


def prior_from_3d(skeleton: Skeleton, xyz: np.ndarray, jitter: float, rng: np.random.Generator) -> Prior:
    """From (N, K, 3) poses with gaps, each in a camera's axes. `jitter` is their 2D noise over the animal's radius."""
    flip, shapes = skeleton.flip_order, normalise(xyz)[0]
    shapes = _filled(shapes)
    few = shapes[:: len(shapes) // 30 + 1]
    bones = find_bones(skeleton, np.linalg.norm(few[:, :, None] - few[:, None], axis=-1).mean(0))
    shapes = standardise(shapes, bones)
    rotations = _into_body_frame(shapes, flip)
    sample = Sample(shapes @ rotations, np.zeros(len(shapes), int), -rotations[:, 1])
    sample = sample.clustered(flip, int(np.clip(len(shapes) // POSES_A_POSTURE, 1, MOST_POSTURES)), rng)
    # A recording shows only part of what an animal can do, so a few slack postures and a very loose one are added.
    drawn = Sample(
        *(np.resize(values, (max(len(values), _LEAST_DRAWN), *values.shape[1:])) for values in vars(sample).values())
    )
    slack = loosened(drawn, bones, SLACK, rng).clustered(flip, SLACK_POSTURES, rng)
    slack.postures += MOST_POSTURES
    prior = (sample + slack + loosened(drawn, bones, LOOSE, rng)).prior(skeleton, shrinkage=SHRINKAGE)
    # Where the postures are this close to the truth, limits on the joints only pull new poses away from it.
    limits = np.tile([0, np.pi], (len(prior.joints), 1))
    return replace(prior, limits=limits, jitter=np.array(np.clip(jitter, LEAST_JITTER, JITTER)))


def camera_views(xyz: np.ndarray, cameras: Sequence[Camera]) -> np.ndarray:
    """(C, N, K, 3) world poses in the axes of each camera, turned to look straight at each."""
    views = []
    for camera in cameras:
        points = camera.from_world(xyz)
        ahead = mean_of_known(points, 1)
        ahead /= np.linalg.norm(ahead, axis=-1, keepdims=True)
        right = np.cross([0, 1, 0], ahead)
        right /= np.linalg.norm(right, axis=-1, keepdims=True)
        views.append(points @ np.stack([right, np.cross(ahead, right), ahead], axis=-1))
    return np.stack(views)


def shape_errors(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N,) mean 3D distance after centring, over the largest distance between two true keypoints."""
    gap = estimate - truth
    return np.asarray(
        mean_of_known(np.linalg.norm(gap - mean_of_known(gap, 1)[:, None], axis=-1)) / largest_distances(truth)
    )


def largest_distances(xyz: np.ndarray) -> np.ndarray:
    """(N,) between two of each pose's keypoints."""
    return np.asarray(np.fmax.reduce(np.linalg.norm(xyz[:, :, None] - xyz[:, None], axis=-1), axis=(1, 2)))


def _filled(shapes: np.ndarray) -> np.ndarray:
    """Each missing keypoint from the poses that have it and are most alike, turned and scaled to fit.

    Likeness is judged by the distances between keypoints, which need no common frame.
    """
    known = np.isfinite(shapes[..., 0])
    first, second = np.triu_indices(shapes.shape[1], 1)
    distances = np.linalg.norm(shapes[:, first] - shapes[:, second], axis=-1)
    has, lengths = np.isfinite(distances).astype(np.float32), np.nan_to_num(distances).astype(np.float32)
    squares, filled = lengths**2, shapes.copy()
    for row in np.flatnonzero(~known.all(1)):
        # The cosine between the two sets of distances, with a doubt for those that share few.
        likeness = lengths @ lengths[row] / np.sqrt((squares @ has[row]) * (has @ squares[row]) + 1e-12)
        likeness -= 0.01 * (1 - has @ has[row] / has[row].sum())
        order = np.argsort(-likeness)
        for keypoint in np.flatnonzero(~known[row]):
            donors = shapes[order[known[order, keypoint]][:_NEIGHBOURS]]
            filled[row, keypoint] = _fitted_onto(donors, shapes[row])[:, keypoint].mean(0)
    return filled


def _fitted_onto(shapes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(N, K, 3) shapes shifted, turned and scaled onto a (K, 3) target, by the keypoints that both have."""
    shared = np.isfinite(shapes + target)
    own_centre, centre = (
        np.nan_to_num(mean_of_known(np.where(shared, each, np.nan), 1))[:, None] for each in (shapes, target)
    )
    source, goal = np.where(shared, shapes - own_centre, 0), np.where(shared, target - centre, 0)
    scale = np.sqrt(((goal**2).sum((1, 2)) + 1e-9) / ((source**2).sum((1, 2)) + 1e-9))[:, None, None]
    return np.asarray((shapes - own_centre) @ rotations_onto(source, goal) * scale + centre)


def _into_body_frame(shapes: np.ndarray, flip: np.ndarray) -> np.ndarray:
    """(N, 3, 3) rotations that align centred shapes with each other, and their plane of symmetry with x = 0."""
    mean, steadiness = shapes[0], np.ones((shapes.shape[1], 1))
    for _ in range(_ALIGNING_ROUNDS):
        # The reflection that best maps the mean onto itself, with left and right swapped, has the plane's normal.
        overlap = mean.T @ mean[flip]
        axes = np.linalg.eigh(overlap + overlap.T)[1]
        mean = mean @ (axes * np.linalg.det(axes))
        mean = (mean + mirror(mean, flip)) / 2
        rotations = rotations_onto(shapes, (mean - (steadiness * mean).sum(0) / steadiness.sum()) * steadiness)
        aligned = shapes @ rotations
        mean, spread = aligned.mean(0), aligned.var(0).sum(-1, keepdims=True)
        steadiness = 1 / np.sqrt(spread + spread[flip] + 0.01)
    return rotations
