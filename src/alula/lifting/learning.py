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
from alula.lifting.arrays import has_points, normalise, seen_only
from alula.lifting.joints import bone_lengths, bone_vectors
from alula.lifting.mixture import MODES, find_postures, fit_mixture, rotations_onto
from alula.lifting.prior import Prior, mirror
from alula.lifting.views import Fits, Views

LEAST_POINTS = 5
LEAST_LABELS = 20
MOST_POINTS = 100
LOOSENESS = 0.35  # how far bones swing in the spare posture, as a share of their length
_FRONT = re.compile("nose|snout|beak|bill|mouth|eye|head|antenna", re.IGNORECASE)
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

    def symmetric(self, flip: np.ndarray) -> "Sample":
        return self + self.mirrored(flip)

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
    if labels.confidence is not None:
        labels = replace(labels, keypoints=seen_only(labels.keypoints, labels.confidence))
    labels = labels.select(has_points(labels.keypoints, LEAST_POINTS))
    if len(labels) < LEAST_LABELS or not skeleton.pairs:
        return _refuse(f"it takes {LEAST_LABELS} animals with {LEAST_POINTS} keypoints each, and a left/right pair")
    if len(skeleton) > MOST_POINTS:
        return _refuse(f"the limit is {MOST_POINTS} keypoints")
    points = normalise(labels.keypoints)[0]
    probe = rng.permutation(len(points))[:300]

    def draw(prior: Prior, count: int) -> Sample:
        return draw_shapes(prior, points[np.resize(rng.permutation(len(points)), count)], rng)

    def improve(prior: Prior, modes: list[int], rounds: int, count: int) -> Prior:
        for size in np.repeat(modes, rounds):
            prior = draw(prior, count).symmetric(prior.flip).prior(skeleton, size)
        return prior

    def fit(prior: Prior) -> Fits:
        return Views(prior).fit(points[probe], _doubt(points[probe]))

    # One symmetric posture comes first. Several from the start could each settle on either mirror image.
    guesses = [_first_guess(skeleton, points, upright, rng) for upright in (True, True, True, False, False)]
    starts = [improve(guess, [1, 2, 3], 4, 120) for guess in guesses]
    prior = improve(max(starts, key=lambda start: fit(start).score.max(1).mean()), [3, 5, 8], 15, 250)

    fits = fit(prior)
    best = np.arange(len(probe)), fits.score.argmax(1)
    if not _seen_from_around(fits.rotation[best]):
        return _refuse("they show the animal from one side only, or only from above")
    handedness = _handedness(prior, fits.shapes[best][..., 2], labels.visibility[probe])
    if not handedness:
        return _refuse("no hidden point, and no name such as 'nose' or 'tail', tells the animal from its mirror image")

    postures = int(np.clip(len(points) // 80, 1, 8))
    sample = draw(prior, 1000).clustered(prior.flip, postures, rng)
    for count in [200 + 40 * postures] * 40 + [2000]:
        sample = draw(sample.prior(skeleton), count)
    sample.shapes[..., 0] *= handedness
    sample.ups[:, 0] *= handedness
    return (sample + _loosened(sample, prior.bones, rng)).prior(skeleton).to_dict()


def draw_shapes(prior: Prior, points: np.ndarray, rng: np.random.Generator) -> Sample:
    """For each of (N, K, 2) normalised labels, one 3D shape from the posterior."""
    views = Views(prior)
    fits = views.fit(points, _doubt(points), rng=rng)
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
    logger.warning("No 3D shape can be learned from these labels: %s", reason)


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


def _seen_from_around(rotations: np.ndarray) -> bool:
    """Whether (N, 3, 3) rotations from body to camera show every side, or an upright animal that turns around.

    Some spread in the lines of sight does not tell: a mouse that bends and stretches, seen from above, also fits
    as one that tilts. But its tilts have nothing to do with the top of the picture.
    """
    up, sight = -rotations[:, 1].mean(0), rotations[:, 2]
    uprightness = np.linalg.norm(up) + 1e-9
    spread = np.linalg.eigvalsh(sight.T @ sight / len(sight))
    one_sidedness = np.linalg.norm(np.cross(sight.mean(0), up)) / uprightness
    return bool(spread[0] > 0.16 or (spread[1] > 0.17 and uprightness > 0.6 and one_sidedness < 0.65))


def _handedness(prior: Prior, depths: np.ndarray, visibility: np.ndarray) -> int:
    """1 if the prior is the animal, -1 if it is its mirror image, which gives the same pictures; 0 if nothing tells.

    Of a pair, the hidden point is mostly the farther one. Failing that, the right side must lie to the right of an
    animal that faces its head and stands upright.
    """
    hidden = np.isin(visibility, [Visibility.OCCLUDED, Visibility.HIDDEN])
    votes = np.sign(depths - depths[:, prior.flip])[hidden & (visibility == Visibility.VISIBLE)[:, prior.flip]]
    if abs(votes.sum()) > max(4 * np.sqrt(len(votes)), 0.3 * len(votes)):
        return int(np.sign(votes.sum()))
    shape, names = prior.means[0], prior.names
    facing = np.array([bool(_FRONT.search(name)) - 2 * bool(_REAR.search(name)) for name in names]) @ shape
    knees = [joint for joint in prior.joints if "knee" in names[joint[1]].lower()]
    if knees and not any(map(_REAR.search, names)):  # a person's head is above, not ahead
        facing = np.array([-1, 2, -1]) @ shape[np.array(knees)].sum(0)
    return int(np.sign(np.cross(facing, prior.up[0])[0]))


def _loosened(sample: Sample, bones: np.ndarray, rng: np.random.Generator) -> Sample:
    """One more posture, in which every bone is swung at random: for poses that the labels never showed."""
    shapes, ups = sample.shapes[::6], sample.ups[::6]
    swings = LOOSENESS * bone_lengths(shapes, bones)[..., None] * rng.normal(size=(len(shapes), len(bones), 3))
    moves = np.linalg.pinv(bone_vectors(np.eye(shapes.shape[1]), bones)) @ swings
    return Sample(shapes + moves, np.full(len(shapes), -1), ups)
