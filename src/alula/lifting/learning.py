"""Learning a 3D prior from 2D labels alone: symmetric non-rigid structure from motion, by stochastic EM.

Each round draws, for some labels, a 3D shape that the present prior allows, then fits the prior to those shapes.
"""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alula.core.labels import Labels, Visibility
from alula.core.skeleton import Skeleton
from alula.lifting.mixture import MODES, find_bones, find_postures, fit_mixture, rotations_onto, standardise
from alula.lifting.prior import Prior, mirror
from alula.lifting.views import Views, has_points, normalise

LEAST_POINTS = 5
LEAST_LABELS = 20
LEAST_VIEW_SPREAD = 0.15
_FRONT = re.compile("nose|snout|beak|bill|mouth|eye|head|antenna|knee", re.IGNORECASE)
_REAR = re.compile("tail|abdomen|rump", re.IGNORECASE)

logger = logging.getLogger(__name__)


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

    def clustered(self, flip: np.ndarray, count: int, rng: np.random.Generator) -> "Sample":
        postures, mirrored = find_postures(self.shapes, flip, count, rng)
        return replace(self, postures=postures).mirrored(flip, mirrored)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def prior(self, skeleton: Skeleton, modes: int = MODES) -> Prior:
        return fit_mixture(skeleton, self.shapes, self.postures, self.ups, modes)


def fit_prior(labels: Labels, seed: int = 0) -> dict[str, Any] | None:
    """A prior for `Skeleton.prior`, or None, with the reason logged, where the labels cannot give depth."""
    skeleton, rng = labels.skeleton, np.random.default_rng(seed)
    labels = labels.select(has_points(labels.keypoints, LEAST_POINTS))
    if len(labels) < LEAST_LABELS or not skeleton.pairs:
        return _refuse(f"it takes {LEAST_LABELS} animals with {LEAST_POINTS} keypoints each, and a left/right pair")
    points = normalise(labels.keypoints)[0]

    def draw(prior: Prior, count: int) -> Sample:
        return draw_shapes(prior, points[np.resize(rng.permutation(len(points)), count)], rng)

    def improve(prior: Prior, modes: int, count: int) -> Prior:
        sample = draw(prior, count)
        return (sample + sample.mirrored(prior.flip)).prior(skeleton, modes)

    starts = [_first_guess(skeleton, points, upright, rng) for upright in (True, True, True, False, False)]
    for modes in np.repeat([1, 2, 3], 4):
        starts = [improve(prior, modes, 120) for prior in starts]
    probe = np.arange(len(points))[:: len(points) // 300 + 1]
    prior = max(starts, key=lambda prior: np.mean(Views(prior).fit(points[probe], _doubt(points[probe])).score.max(1)))
    for modes in np.repeat([3, 5, 8], 5):
        prior = improve(prior, modes, 250)

    fits = Views(prior).fit(points[probe], _doubt(points[probe]))
    best = np.arange(len(probe)), fits.score.argmax(1)
    sight = fits.rotation[best][:, 2]
    spread = np.linalg.eigvalsh(sight.T @ sight / len(sight))
    if spread[1] < LEAST_VIEW_SPREAD:
        return _refuse("they show the animal from one side only")
    handedness = _handedness(prior, fits.shapes[best][..., 2], labels.visibility[probe])
    if not handedness:
        return _refuse("no hidden point, and no name such as 'nose' or 'tail', tells the animal from its mirror image")

    postures = int(np.clip(len(points) // 80, 1, 8))
    sample = draw(prior, 1000).clustered(prior.flip, postures, rng)
    for _ in range(14):
        previous, sample = sample, draw(sample.prior(skeleton), 200 + 60 * postures)
    sample = draw(sample.prior(skeleton), 2000)
    sample.shapes[..., 0] *= handedness
    sample.ups[:, 0] *= handedness
    return sample.prior(skeleton).to_dict()


def draw_shapes(prior: Prior, points: np.ndarray, rng: np.random.Generator) -> Sample:
    """For each of (N, K, 2) normalised labels, one 3D shape from the posterior."""
    views = Views(prior)
    fits = views.fit(points, _doubt(points), rng)
    pick = np.arange(len(points)), (fits.score + rng.gumbel(size=fits.score.shape)).argmax(1)
    posture, scale = fits.posture[pick], fits.scale[pick][:, None, None]
    shapes = (
        fits.shapes[pick] + rng.normal(size=(*points.shape[:2], 3)) * views.variance[posture, :, None] ** 0.5 * scale
    )
    shapes[..., :2] = np.where(np.isnan(points), shapes[..., :2], points)
    shapes = (shapes - shapes.mean(1, keepdims=True)) / scale

    means = np.concatenate([prior.means, mirror(prior.means, prior.flip)])[posture]
    steadiness = 1 / ((prior.modes**2).sum(1).mean((0, 2)) + (prior.noise**2).mean(0))
    steadiness = np.sqrt(steadiness + steadiness[prior.flip])[:, None]
    rotation = rotations_onto(
        shapes, (means - (steadiness * means).sum(1, keepdims=True) / steadiness.sum()) * steadiness
    )
    mirrored, posture = np.divmod(posture, len(prior.means))
    return Sample(shapes @ rotation, posture, -rotation[:, 1]).mirrored(prior.flip, mirrored > 0)


def _doubt(points: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(points[..., 0]), np.inf, 0)


def _refuse(reason: str) -> Any:
    logger.warning("These labels cannot give depth, so 3D will stay empty: %s.", reason)


def _first_guess(skeleton: Skeleton, points: np.ndarray, upright: bool, rng: np.random.Generator) -> Prior:
    """A vague prior that takes one well-labelled animal for the side view."""
    pose = points[(np.isfinite(points[..., 0]).mean(1) + 0.3 * rng.random(len(points))).argmax()]
    shape = np.zeros((len(skeleton), 3))
    shape[:, 1:] = np.nan_to_num(np.where(np.isnan(pose), pose[skeleton.flip_order], pose)) * [1, -1]
    if upright:
        shape[:, 2] = -np.nan_to_num(points[..., 1]).mean(0)
    left, right = skeleton.pair_indices.T
    widths = np.nan_to_num(np.linalg.norm(points[:, left] - points[:, right], axis=-1), nan=0.3)
    shape[right, 0] = np.quantile(widths, 0.7, axis=0)
    shape = (shape + mirror(shape, skeleton.flip_order)) / 2
    shapes = shape + rng.normal(0, 0.25, (200, *shape.shape))
    return Sample(shapes, np.zeros(200), np.tile([0, 0, 0.9 * upright], (200, 1))).prior(skeleton, 0)


def _handedness(prior: Prior, depths: np.ndarray, visibility: np.ndarray) -> int:
    """1 if the prior is the animal, -1 if it is its mirror image, which gives the same pictures; 0 if nothing tells.

    Of a pair, the hidden point is mostly the farther one. Failing that, the right side must lie to the right of an
    animal that faces its head and stands upright.
    """
    hidden = np.isin(visibility, [Visibility.OCCLUDED, Visibility.HIDDEN])
    votes = np.sign(depths - depths[:, prior.flip])[hidden & (visibility == Visibility.VISIBLE)[:, prior.flip]]
    if abs(votes.sum()) > max(4 * np.sqrt(len(votes)), 0.3 * len(votes)):
        return int(np.sign(votes.sum()))
    facing = np.array([bool(_FRONT.search(name)) - 2 * bool(_REAR.search(name)) for name in prior.names])
    return int(np.sign(np.cross(facing @ prior.means[0], prior.up[0])[0]))
