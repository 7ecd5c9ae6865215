"""Depth from the shape prior: the mean over all the postures and viewpoints that explain the keypoints."""

import numpy as np

from alula.lifting.arrays import softmax
from alula.lifting.joints import limit_angles
from alula.lifting.prior import JITTER
from alula.lifting.tracks import fit_track
from alula.lifting.views import Fits, Views

UNSURE = 0.1  # the further error at a confidence of one half
CAUTION = 2.5  # divides the evidence, since no animal is quite the prior's
OUTLIER = 1.8  # standard deviations of what the fit leaves over, past which a keypoint loses weight
_REFITS = 2
_WINDOW, _CONTEXT = 1024, 32  # poses fitted at once, and those of a track that are added on either side


def lift_anatomical(
    views: Views, points: np.ndarray, confidence: np.ndarray, track: tuple[np.ndarray, np.ndarray] | None
) -> np.ndarray:
    """(N, K, 3) from (N, K, 2) normalised points in the prior's order.

    Points are NaN where unseen, and confidences where unknown. `track` holds each pose's time and radius in pixels.
    """
    xyz, seen = np.empty((*confidence.shape, 3)), ~np.isnan(points[..., 0])
    context = 0 if track is None else _CONTEXT
    for start in range(0, len(points), _WINDOW):
        before, own = min(start, context), slice(start, start + _WINDOW)
        rows = slice(start - before, own.stop + context)
        fits = _fit(views, points[rows], confidence[rows])
        if track is None or len(points) == 1:
            shapes = np.einsum("nt,ntkd->nkd", softmax(fits.score), fits.shapes)
        else:
            shapes = fit_track(views.prior, fits, points[rows], *(values[rows] for values in track))
        xyz[own] = shapes[before : before + _WINDOW]
        xyz[own, :, :2] = np.where(seen[own, :, None], points[own], xyz[own, :, :2])
        xyz[own] = limit_angles(views.prior, xyz[own], seen[own])
    return xyz


def _fit(views: Views, points: np.ndarray, confidence: np.ndarray) -> Fits:
    seen = ~np.isnan(points[..., 0])
    trust = np.where(seen, np.nan_to_num(confidence, nan=1), 1)
    doubt = np.where(seen, views.prior.jitter**2 + (UNSURE * (1 / trust - 1)) ** 2, np.inf)
    fits = views.fit(points, doubt)

    # A misplaced keypoint would turn the whole animal, so such poses are fitted again with less trust in it.
    rows = np.arange(len(points))
    for _ in range(_REFITS):
        best = rows, fits.score[rows].argmax(1)
        error = np.nan_to_num((fits.shapes[best][..., :2] - points[rows]) ** 2).sum(-1) / fits.scale[best][:, None] ** 2
        stray = error > OUTLIER**2 * (views.variance[fits.posture[best]] + doubt[rows].clip(JITTER**2))
        doubt[rows] += 3 * stray * error
        rows = rows[stray.any(1)]
        if not len(rows):
            break
        for name, values in vars(views.fit(points[rows], doubt[rows])).items():
            getattr(fits, name)[rows] = values

    fits.score /= CAUTION * np.maximum(fits.misfit.min(1, keepdims=True), 1)
    fits.score += _far_side(fits, confidence, views.prior.flip)
    return fits


def _far_side(fits: Fits, confidence: np.ndarray, flip: np.ndarray) -> np.ndarray:
    """(N, T) log odds that favour the less visible point of each left/right pair being the farther one."""
    hidden = np.nan_to_num(confidence[:, flip] - confidence).clip(0, 1)
    depth = fits.shapes[..., 2] / fits.scale[..., None]
    return np.einsum("nk,ntk->nt", hidden, np.tanh((depth - depth[..., flip]) / 0.2))
