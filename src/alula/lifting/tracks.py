"""One animal over time: hypotheses that follow on from each other, its own bone lengths, and steady depths."""

import numpy as np

from alula.lifting.arrays import softmax
from alula.lifting.joints import bone_lengths, bone_vectors
from alula.lifting.prior import Prior
from alula.lifting.views import Fits

LONGEST_GAP = 0.5  # seconds over which one frame says something about the next
DEPTH_ERROR = 0.12  # of a single frame's depths, as a share of the animal's radius
BONE_ERROR = 0.02  # of a rigid bone's length, in the same unit
ZOOM = 0.03  # how much the animal's apparent size drifts in a second
LEAST_FRAMES = 8  # from which an animal's own bone lengths are measured


def fit_track(prior: Prior, fits: Fits, points: np.ndarray, times: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """(N, K, 3) shapes in the units of the (N, K, 2) `points`, each of which was divided by its `radius`."""
    unit = np.median((softmax(fits.score) * fits.scale).sum(1) * radius)
    radius = (radius / unit)[:, None, None]
    points, seen = points * radius, ~np.isnan(points[..., 0])
    shapes = fits.shapes * radius[..., None].astype(np.float32)
    shapes[..., 2] -= shapes[..., 2].mean(-1, keepdims=True)
    sizes, motion = fits.scale * radius[:, 0], _motion(points, times)

    # A still animal repeats one frame's evidence, which the chain takes for proof. So part of the hedge is kept.
    share = 0.6 * _chain(fits.score, shapes[..., 2], sizes, motion) + 0.4 * softmax(fits.score)
    xyz = np.einsum("nt,ntkd->nkd", share, shapes)
    xyz[seen, :2] = points[seen]
    if len(xyz) >= LEAST_FRAMES:
        size = _steady((share * sizes).sum(1), np.array(0.01), ZOOM**2 * np.diff(times))
        xyz[..., 2] = _keep_lengths(xyz, prior.bones, size[:, None])
    motion += np.diff(xyz[..., 2], axis=0) ** 2  # a wing that beats towards the camera hardly moves in the picture
    centre = xyz.mean(1, keepdims=True)
    doubt = np.where(seen[..., None], [1e-4, 1e-4, 1], 1) * DEPTH_ERROR**2
    return (_steady(xyz - centre, doubt, motion[..., None]) + centre) / radius


def _motion(points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(N - 1, K) the variance of each depth's next step.

    A point is taken to move in depth about as fast as it moves in the picture. So a perched body is held still while a
    beating wing stays free.
    """
    steps = np.diff(points, axis=0)
    known = ~np.isnan(steps[..., :1])
    steps = np.nan_to_num(steps)
    count = np.maximum(known.sum(1, keepdims=True), 1)
    squares = ((steps - steps.sum(1, keepdims=True) / count) ** 2 * known).sum(-1, keepdims=True)
    typical = squares.sum(1, keepdims=True) / count
    squares = np.pad(np.where(known, squares + typical / 2, 4 * typical)[..., 0], [(1, 1), (0, 0)], mode="edge")
    gaps = np.diff(times)[:, None]
    nearby = (squares[:-2] + squares[1:-1] + squares[2:]) / 3
    return np.where((gaps > LONGEST_GAP) | (count[:, 0] < 2), 100, nearby + 1e-4 + (0.3 * gaps) ** 2)


def _chain(scores: np.ndarray, depths: np.ndarray, sizes: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """(N, T) each hypothesis's probability given the whole track, by the forward-backward algorithm.

    A jump in (N, T, K) `depths` or (N, T) `sizes` is unlikely but, with the heavy tail of its cost, never ruled out.
    """
    stiffness = (1 / np.sqrt(motion + 2 * DEPTH_ERROR**2))[:, None].astype(np.float32)
    before, after = depths[:-1] * stiffness, depths[1:] * stiffness
    jumps = (before**2).sum(-1)[:, :, None] + (after**2).sum(-1)[:, None] - 2 * before @ after.swapaxes(1, 2)
    zooms = np.log(sizes[:-1, :, None] / sizes[1:, None])
    jumps += (4 * zooms * stiffness.max(-1, keepdims=True)) ** 2
    links = (1 + jumps.astype(float) / depths.shape[-1]) ** -6
    odds = softmax(scores.astype(float))
    forward, backward = odds.copy(), np.ones_like(odds)
    for frame, link in enumerate(links):
        forward[frame + 1] *= forward[frame] @ link
        forward[frame + 1] /= forward[frame + 1].sum()
    for frame in reversed(range(len(links))):
        backward[frame] = links[frame] @ (backward[frame + 1] * odds[frame + 1])
        backward[frame] /= backward[frame].sum()
    share = forward * backward
    return share / share.sum(1, keepdims=True)


def _keep_lengths(xyz: np.ndarray, bones: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(N, K) depths moved so that each bone keeps its length over the track, as far as it seems to be rigid."""
    lengths = bone_lengths(xyz, bones)
    own = np.median(lengths / size, axis=0) * size
    slack = BONE_ERROR + 6 * np.median(np.abs(own - lengths), axis=0)
    incidence = bone_vectors(np.eye(xyz.shape[1]), bones)
    slopes = (bone_vectors(xyz, bones)[..., 2] / (lengths + 1e-9) / slack)[..., None] * incidence
    normal = slopes.swapaxes(1, 2) @ slopes + np.eye(xyz.shape[1]) / DEPTH_ERROR**2
    pull = slopes.swapaxes(1, 2) @ ((own - lengths) / slack)[..., None]
    return xyz[..., 2] + np.linalg.solve(normal, pull)[..., 0]


def _steady(values: np.ndarray, doubt: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Kalman-smooth (N, ...) values with variances `doubt`, as random walks whose steps have the variances `motion`."""
    values, variance = values.copy(), np.broadcast_to(doubt, values.shape).copy()
    for frame, step in enumerate(motion):
        gain = 1 / (1 + variance[frame + 1] / (variance[frame] + step))
        values[frame + 1] = values[frame] + gain * (values[frame + 1] - values[frame])
        variance[frame + 1] *= gain
    for frame in reversed(range(len(motion))):
        values[frame] += variance[frame] / (variance[frame] + motion[frame]) * (values[frame + 1] - values[frame])
    return values
