"""Depth from the shape prior: the mean over all the postures and viewpoints that explain the keypoints."""

import numpy as np

from alula.lifting.joints import limit_angles
from alula.lifting.tracks import fit_track
from alula.lifting.views import Fits, Views, softmax

JITTER = 0.02  # error of a sure keypoint, as a share of the animal's radius
UNSURE = 0.1  # the further error at a confidence of one half
CAUTION = 1.5  # divides the evidence, since no animal is quite the prior's
OUTLIER = 3.0  # standard deviations past which a keypoint loses weight
_BATCH = 1024


def lift_anatomical(
    views: Views, points: np.ndarray, confidence: np.ndarray, track: tuple[np.ndarray, np.ndarray] | None
) -> np.ndarray:
    """(N, K, 3) from (N, K, 2) normalised points in the prior's order.

    Points are NaN where unseen, and confidences where unknown. `track` holds each pose's time and radius in pixels.
    """
    if track is None or len(points) == 1:
        batches = [slice(start, start + _BATCH) for start in range(0, len(points), _BATCH)]
        xyz = np.concatenate([_hedge(_fit(views, points[rows], confidence[rows])) for rows in batches])
    else:
        xyz = fit_track(views.prior, _fit(views, points, confidence), points, *track)
    seen = ~np.isnan(points[..., 0])
    xyz[seen, :2] = points[seen]
    return limit_angles(views.prior, xyz, seen)


def _hedge(fits: Fits) -> np.ndarray:
    return np.einsum("nt,ntkd->nkd", softmax(fits.score), fits.shapes).astype(float)


def _fit(views: Views, points: np.ndarray, confidence: np.ndarray) -> Fits:
    seen = ~np.isnan(points[..., 0])
    trust = np.where(seen, np.nan_to_num(confidence, nan=1), 1).clip(max=1)
    doubt = np.where(seen, JITTER**2 + (UNSURE * (1 / trust - 1)) ** 2, np.inf)
    fits = views.fit(points, doubt)

    # A misplaced keypoint would turn the whole animal, so such poses are fitted again with less trust in it.
    best = np.arange(len(points)), fits.score.argmax(1)
    error = np.nan_to_num((fits.shapes[best][..., :2] - points) ** 2).sum(-1) / fits.scale[best][:, None] ** 2
    stray = error > OUTLIER**2 * (views.variance[fits.posture[best]] + doubt)
    again = stray.any(1)
    if again.any():
        for name, values in vars(views.fit(points[again], (doubt + 2 * stray * error)[again])).items():
            getattr(fits, name)[again] = values

    fits.score /= CAUTION * np.maximum(fits.misfit.min(1, keepdims=True), 1)
    fits.score += _far_side(fits, confidence, views.prior.flip)
    return fits


def _far_side(fits: Fits, confidence: np.ndarray, flip: np.ndarray) -> np.ndarray:
    """(N, T) log odds that favour the less visible point of each left/right pair being the farther one."""
    hidden = np.nan_to_num(confidence[:, flip] - confidence).clip(0, 1)
    depth = fits.shapes[..., 2] / fits.scale[..., None]
    return np.einsum("nk,ntk->nt", hidden, np.tanh((depth - depth[..., flip]) / 0.2))
