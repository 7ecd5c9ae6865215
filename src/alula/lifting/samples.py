"""Samples of 3D shapes: drawn from what a prior and 2D labels allow, and turned into the next prior."""

from dataclasses import dataclass, replace

import numpy as np

from alula.core.skeleton import Skeleton
from alula.lifting.mixture import MODES, SHRINKAGE, find_postures, fit_mixture, rotations_onto
from alula.lifting.prior import Prior, mirror
from alula.lifting.views import Views


@dataclass
class Sample:
    """N shapes in the body's frame."""

    shapes: np.ndarray  # (N, K, 3)
    postures: np.ndarray  # (N,)
    ups: np.ndarray  # (N, 3) the top of each one's picture

    def mirrored(self, flip: np.ndarray, which: np.ndarray | bool = True) -> "Sample":
        which = np.reshape(which, (-1, 1))
        shapes = np.where(which[..., None], mirror(self.shapes, flip), self.shapes)
        return Sample(shapes, self.postures, np.where(which, self.ups * [-1, 1, 1], self.ups))

    def symmetric(self, flip: np.ndarray) -> "Sample":
        return self + self.mirrored(flip)

    def clustered(self, flip: np.ndarray, count: int, rng: np.random.Generator) -> "Sample":
        postures, mirrored = find_postures(self.shapes, flip, count, rng)
        return replace(self, postures=postures).mirrored(flip, mirrored)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def prior(self, skeleton: Skeleton, modes: int = MODES, shrinkage: float = SHRINKAGE) -> Prior:
        return fit_mixture(skeleton, self.shapes, self.postures, self.ups, modes, shrinkage)


def draw_shapes(prior: Prior, points: np.ndarray, rng: np.random.Generator) -> Sample:
    """For each of (N, K, 2) normalised labels, one 3D shape from the posterior."""
    views = Views(prior)
    fits = views.fit(points, label_doubt(points), rng=rng)
    pick = np.arange(len(points)), (fits.score + rng.gumbel(size=fits.score.shape)).argmax(1)
    posture, scale = fits.posture[pick], fits.scale[pick][:, None, None]
    shapes = (
        fits.shapes[pick] + rng.normal(size=(*points.shape[:2], 3)) * views.variance[posture, :, None] ** 0.5 * scale
    )
    shapes[..., :2] = np.where(np.isnan(points), shapes[..., :2], points)
    shapes = (shapes - shapes.mean(1, keepdims=True)) / scale

    # Turn each shape into the body's frame, going mostly by the keypoints that move least.
    means = np.concatenate([prior.means, mirror(prior.means, prior.flip)])[posture]
    steadiness = 1 / ((prior.modes**2).sum(1).mean((0, 2)) + (prior.noise**2).mean(0))
    steadiness = np.sqrt(steadiness + steadiness[prior.flip])[:, None]
    rotation = rotations_onto(
        shapes, (means - (steadiness * means).sum(1, keepdims=True) / steadiness.sum()) * steadiness
    )
    mirrored, posture = np.divmod(posture, len(prior.means))
    return Sample(shapes @ rotation, posture, -rotation[:, 1]).mirrored(prior.flip, mirrored > 0)


def label_doubt(points: np.ndarray) -> np.ndarray:
    """(N, K) no extra variance for labelled points: a prior's own noise takes in the labels'."""
    return np.where(np.isnan(points[..., 0]), np.inf, 0)
