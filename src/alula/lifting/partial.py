"""Poses that show too little of the body's length to say which way the rest of it points."""

import numpy as np

from alula.core.skeleton import Skeleton
from alula.lifting.prior import Prior, with_prior

LEAST_SPAN = 0.5
"""The share of the body's length that the seen keypoints must span to give its direction."""

_NEARBY = 0.1  # of the body's length past the seen keypoints, where others still follow from them


def unsupported_keypoints(seen: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(N, K) the keypoints whose position would be a guess at the body's direction, given (N, K) that are `seen`.

    From a bird's front half the prior would place the tail, and so turn the bird, as each keypoint comes and goes.
    """
    places = _places_along_body(skeleton)
    if places is None:
        return np.zeros_like(seen)
    seen_places = np.where(seen, places, np.nan)
    rear, front = np.fmin.reduce(seen_places, axis=1)[:, None], np.fmax.reduce(seen_places, axis=1)[:, None]
    return np.asarray((front - rear < LEAST_SPAN) & ((places < rear - _NEARBY) | (places > front + _NEARBY)))


def _places_along_body(skeleton: Skeleton) -> np.ndarray | None:
    """(K,) from 0 at the rear to 1 at the front of the prior's mean shape; NaN for a keypoint that it lacks.

    None without a prior, and for an upright body such as a person's, whose left and right give its direction.
    """
    data = with_prior(skeleton).prior
    if data is None:
        return None
    prior = Prior.from_dict(data, skeleton.name)
    order = prior.positions(skeleton)
    mean_shape = np.average(prior.means, axis=0, weights=prior.weights)
    width, length, height = np.ptp(mean_shape[order[order >= 0]], axis=0)
    if length <= max(width, height):
        return None
    forward = np.where(order >= 0, mean_shape[order, 1], np.nan)
    return np.asarray((forward - np.nanmin(forward)) / length)
