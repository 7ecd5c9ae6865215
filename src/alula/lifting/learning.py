"""Learning a 3D prior from 2D labels alone: symmetric non-rigid structure from motion, by stochastic EM.

Each round draws, for some labels, a 3D shape that the present prior allows, then fits the prior to those shapes.
"""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.core.threads import one_blas_thread
from alula.lifting.arrays import has_points, normalise, seen_only
from alula.lifting.joints import bone_lengths, bone_vectors
from alula.lifting.prior import Prior, mirror
from alula.lifting.samples import Sample, draw_shapes, label_doubt
from alula.lifting.views import Fits, Views

LEAST_POINTS = 5
LEAST_LABELS = 20
MOST_POINTS = 100
LOOSENESS = 0.35  # how far bones swing in the spare posture, as a share of their length
_NEARBY_FRAMES = 15
_FRONT = re.compile("nose|snout|beak|bill|mouth|eye|head|antenna", re.IGNORECASE)
_REAR = re.compile("tail|abdomen|rump", re.IGNORECASE)

log = logging.getLogger(__name__)


class NoDepthError(Exception):
    """Why some labels cannot give depth."""


def fit_prior(labels: Labels, seed: int = 0) -> dict[str, Any] | None:
    """Learn an animal's 3D shape from 2D labels that show it from several sides.

    Args:
        labels: Their skeleton needs a left/right pair.
        seed: For the fit's random choices.

    Returns:
        A value for `Skeleton.prior`. None, with the reason logged, where the labels cannot give depth.
    """
    try:
        with one_blas_thread:
            return _learn(labels, np.random.default_rng(seed)).to_dict()
    except NoDepthError as reason:
        log.warning(f"No 3D shape can be learned from these labels: {reason}")
        return None


def _learn(labels: Labels, rng: np.random.Generator) -> Prior:
    if labels.has_confidence:
        labels = replace(labels, keypoints=seen_only(labels.keypoints, labels.confidence))
    labelled = np.isfinite(labels.keypoints).all(-1).any(0)
    if labelled.any():  # nothing can be learned about a keypoint that is never labelled on either side
        labels = labels.renamed(labels.skeleton.part(labelled | labelled[labels.skeleton.flip_order]))
    labels, skeleton = labels.select(has_points(labels.keypoints, LEAST_POINTS)), labels.skeleton
    if _separate_views(labels) < LEAST_LABELS or not skeleton.pairs:
        raise NoDepthError(f"it takes a left/right pair, and {LEAST_LABELS} separate views of {LEAST_POINTS} keypoints")
    if len(skeleton) > MOST_POINTS:
        raise NoDepthError(f"the limit is {MOST_POINTS} keypoints")
    points = normalise(labels.keypoints)[0]
    probe = rng.permutation(len(points))[:300]

    def draw(prior: Prior, count: int) -> Sample:
        return draw_shapes(prior, points[np.resize(rng.permutation(len(points)), count)], rng)

    def improve(prior: Prior, rounds: int, count: int) -> Prior:
        for _ in range(rounds):
            prior = draw(prior, count).symmetric(prior.flip).prior(skeleton, min(len(points) // 8, 14))
        return prior

    def fit(prior: Prior) -> Fits:
        return Views(prior).fit(points[probe], label_doubt(points[probe]))

    # One symmetric posture comes first. Several from the start could each settle on either mirror image.
    guesses = [_first_guess(skeleton, points, upright, rng) for upright in (True, True, True, False, False)]
    starts = [improve(guess, 15, 120) for guess in guesses]
    prior = improve(max(starts, key=lambda start: fit(start).score.max(1).mean()), 30, 250)

    fits = fit(prior)
    best = np.arange(len(probe)), fits.score.argmax(1)
    if not _seen_from_around(fits.rotation[best]):
        raise NoDepthError("they show the animal from one side only, or only from above")
    handedness = _handedness(prior, fits.shapes[best][..., 2], labels.visibility[probe])
    if not handedness:
        raise NoDepthError("no hidden point or name such as 'nose' or 'tail' tells the animal from its mirror image")

    postures = int(np.clip(len(points) // 80, 1, 8))
    sample = draw(prior, 1000).clustered(prior.flip, postures, rng)
    for count in [200 + 40 * postures] * 40 + [2000]:
        sample = draw(sample.prior(skeleton), count)
    sample.shapes[..., 0] *= handedness
    sample.ups[:, 0] *= handedness
    return (sample + loosened(sample, prior.bones, LOOSENESS, rng)).prior(skeleton)


def _separate_views(labels: Labels) -> int:
    """How many animals there are, counting those in nearby frames of a video once."""
    moments: dict[tuple[Path, int], int] = {}
    for image, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        key = image.path, (image.frame or 0) // _NEARBY_FRAMES
        moments[key] = max(moments.get(key, 0), len(rows))
    return sum(moments.values())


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

    Some spread in the lines of sight does not tell: a mouse that bends and stretches, seen from above, also fits as
    one that tilts. But its tilts have nothing to do with the top of the picture.
    """
    up, sight = -rotations[:, 1].mean(0), rotations[:, 2]
    uprightness = np.linalg.norm(up) + 1e-9
    spread = np.linalg.eigvalsh(sight.T @ sight / len(sight))
    one_sidedness = np.linalg.norm(np.cross(sight.mean(0), up)) / uprightness
    tumbles = spread[0] > 0.1 and np.linalg.norm(sight.mean(0)) < 0.35
    return bool(spread[1] > 0.2 and (tumbles or (uprightness > 0.6 and one_sidedness < 0.65)))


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


def loosened(sample: Sample, bones: np.ndarray, looseness: float, rng: np.random.Generator) -> Sample:
    """One more posture, in which every bone is swung at random: for poses that the labels never showed."""
    shapes, ups = sample.shapes[::6], sample.ups[::6]
    swings = looseness * bone_lengths(shapes, bones)[..., None] * rng.normal(size=(len(shapes), len(bones), 3))
    moves = np.linalg.pinv(bone_vectors(np.eye(shapes.shape[1]), bones)) @ swings
    return Sample(shapes + moves, np.full(len(shapes), -1), ups)
