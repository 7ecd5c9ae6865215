"""One animal over time: hypotheses that follow on from each other, its own bone lengths, and steady depths."""

import numpy as np

from alula.lifting.joints import bone_lengths, bone_vectors
from alula.lifting.prior import Prior
from alula.lifting.views import Fits, softmax

LONGEST_GAP = 0.5  # seconds over which one frame says something about the next
DEPTH_ERROR = 0.12  # of a single frame's depths, as a share of the animal's radius
BONE_ERROR = 0.05
LEAST_FRAMES = 8  # from which an animal's own bone lengths are measured


def fit_track(prior: Prior, fits: Fits, points: np.ndarray, times: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """(N, K, 3) shapes in the units of the (N, K, 2) `points`, each of which was divided by its `radius`."""
    unit = np.median((softmax(fits.score) * fits.scale).sum(1) * radius)
    radius = (radius / unit)[:, None, None]
    seen = ~np.isnan(points[..., 0])
    shapes = fits.shapes * radius[..., None].astype(np.float32)
    shapes[..., 2] -= shapes[..., 2].mean(-1, keepdims=True)
    motion = _motion(points * radius, times)

    share = _chain(fits.score, shapes[..., 2], motion)
    xyz = np.einsum("nt,ntkd->nkd", share, shapes)
    xyz[seen, :2] = (points * radius)[seen]
    if len(xyz) >= LEAST_FRAMES:
        xyz[..., 2] = _keep_lengths(xyz, prior.bones)
    xyz[..., 2] = _steady(xyz[..., 2], motion)
    return xyz / radius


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


def _chain(scores: np.ndarray, depths: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """(N, T) each hypothesis's probability given the whole track, by the forward-backward algorithm."""
    stiffness = (1 / np.sqrt(motion + DEPTH_ERROR**2))[:, None].astype(np.float32)
    before, after = depths[:-1] * stiffness, depths[1:] * stiffness
    jumps = (before**2).sum(-1)[:, :, None] + (after**2).sum(-1)[:, None] - 2 * before @ after.swapaxes(1, 2)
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


def _keep_lengths(xyz: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """(N, K) depths moved so that each bone keeps the length that it has over the track."""
    lengths = bone_lengths(xyz, bones)
    size = lengths.sum(1, keepdims=True)
    own = np.median(lengths / size, axis=0) * size
    incidence = bone_vectors(np.eye(xyz.shape[1]), bones)
    slopes = (bone_vectors(xyz, bones)[..., 2] / (lengths + 1e-9))[..., None] * incidence
    normal = slopes.swapaxes(1, 2) @ slopes + (BONE_ERROR / DEPTH_ERROR) ** 2 * np.eye(xyz.shape[1])
    return xyz[..., 2] + np.linalg.solve(normal, slopes.swapaxes(1, 2) @ (own - lengths)[..., None])[..., 0]


def _steady(depths: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Kalman-smooth each column of (N, K) depths as a random walk with the variances `motion`."""
    depths, variance = depths.copy(), np.full(depths.shape, DEPTH_ERROR**2)
    for frame, step in enumerate(motion):
        gain = 1 / (1 + DEPTH_ERROR**2 / (variance[frame] + step))
        depths[frame + 1] = depths[frame] + gain * (depths[frame + 1] - depths[frame])
        variance[frame + 1] *= gain
    for frame in reversed(range(len(motion))):
        depths[frame] += variance[frame] / (variance[frame] + motion[frame]) * (depths[frame + 1] - depths[frame])
    return depths
