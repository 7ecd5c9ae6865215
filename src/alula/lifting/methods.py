"""`lift`: checks its input, and runs one of the two methods on the poses that have enough keypoints."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alula.core.arguments import as_numbers
from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton, load_skeleton
from alula.core.threads import one_blas_thread
from alula.lifting.anatomical import lift_anatomical
from alula.lifting.arrays import has_points, normalise, seen_only
from alula.lifting.paper import lift_paper
from alula.lifting.prior import Prior, with_prior
from alula.lifting.views import Views

METHODS = ("anatomical", "paper")
LEAST_POINTS = 4
_NO_PRIOR = "no 3D prior. Training learns one from labels that show several sides; the method 'paper' needs none"

_recent: list[tuple[dict[str, Any], Views]] = []


def can_lift(skeleton: Skeleton | str | Path, method: str = "anatomical") -> bool:
    """Whether `method` has what it needs: four keypoints, and for `anatomical` a shape prior."""
    if method not in METHODS:
        raise AlulaError(f"unknown 3D method {method!r}: choose {' or '.join(METHODS)}")
    skeleton = load_skeleton(skeleton)
    return len(skeleton) >= LEAST_POINTS and (method == "paper" or with_prior(skeleton).prior is not None)


def lift(
    keypoints: ArrayLike,
    skeleton: Skeleton | str | Path,
    confidence: ArrayLike | None = None,
    method: str = "anatomical",
    times: ArrayLike | None = None,
) -> np.ndarray:
    """Estimate each keypoint's depth from one camera.

    One camera gives no real scale, and depth is the best guess of a shape prior. It suits viewing and coarse angles.

    Args:
        keypoints: (N, K, 2) pixels. Those that are NaN get a position from the skeleton's prior.
        skeleton: A `Skeleton`, a built-in one's name, a file or a model.
        confidence: (N, K). Keypoints under 0.3 count as missing.
        method: "anatomical", or the Gated-HRNet paper's method, "paper".
        times: (N,) seconds, if the poses are one animal's track. "anatomical" then fits them jointly.

    Returns:
        (N, K, 3) pixels: x right, y down, z away from the camera, with the skeleton's root at z = 0. A pose with
        fewer than four keypoints is NaN throughout.

    Raises:
        AlulaError: If the shapes do not fit the skeleton, or the skeleton lacks what the method needs.
    """
    skeleton = with_prior(load_skeleton(skeleton))
    if not can_lift(skeleton, method):
        lack = f"fewer than {LEAST_POINTS} keypoints" if len(skeleton) < LEAST_POINTS else _NO_PRIOR
        raise AlulaError(f"skeleton {skeleton.name} has {lack}")
    with one_blas_thread:
        return _lift(skeleton, method, *_checked(skeleton, keypoints, confidence, times))


def _lift(
    skeleton: Skeleton, method: str, points: np.ndarray, scores: np.ndarray, seconds: np.ndarray | None
) -> np.ndarray:
    xyz, views = np.full((*scores.shape, 3), np.nan), _views(skeleton)
    if views and not (known := views.prior.positions(skeleton) >= 0).all():
        if known.sum() < LEAST_POINTS:
            raise AlulaError(f"skeleton {skeleton.name}: its 3D prior is for other keypoints")
        xyz[:, known] = lift(points[:, known], skeleton.part(known), scores[:, known], method, seconds)
        return xyz

    points = seen_only(points, scores)
    rows = np.flatnonzero(has_points(points, LEAST_POINTS))
    if not len(rows):
        return xyz
    if seconds is not None:
        rows = rows[np.argsort(seconds[rows], kind="stable")]
    points, centre, radius = normalise(points[rows])
    if method == "anatomical" and views:
        order, size = views.prior.positions(skeleton), len(views.prior.names)
        track = None if seconds is None else (seconds[rows], radius[:, 0, 0])
        shapes = lift_anatomical(views, _spread(points, order, size), _spread(scores[rows], order, size), track)[
            :, order
        ]
    else:
        shapes = lift_paper(skeleton, views.prior if views else None, points)
    depths = shapes[..., 2]
    root = depths[:, skeleton.names.index(skeleton.root)] if skeleton.root else np.nan
    depths -= np.where(np.isnan(root), np.nanmean(depths, axis=1), root)[:, None]
    xyz[rows] = shapes * radius + np.pad(centre, [(0, 0), (0, 0), (0, 1)])
    return xyz


def _checked(
    skeleton: Skeleton, keypoints: ArrayLike, confidence: ArrayLike | None, times: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    points = as_numbers(keypoints, "keypoints")
    if points.shape[1:] != (len(skeleton), 2):
        raise AlulaError(
            f"skeleton {skeleton.name} needs keypoints of shape (N, {len(skeleton)}, 2), not {points.shape}"
        )
    scores = np.full(points.shape[:2], np.nan) if confidence is None else as_numbers(confidence, "confidence")
    if scores.shape != points.shape[:2]:
        raise AlulaError(f"confidence must have the shape {points.shape[:2]}, not {scores.shape}")
    seconds = None if times is None else as_numbers(times, "times")
    if seconds is not None and (seconds.shape != (len(points),) or not np.isfinite(seconds).all()):
        raise AlulaError(f"times must be {len(points)} finite numbers, one for each pose")
    return points, scores.clip(0, 1), seconds


def _spread(values: np.ndarray, order: np.ndarray, size: int) -> np.ndarray:
    """(N, K, ...) values at the positions `order` among `size` keypoints, the others NaN."""
    spread = np.full((len(values), size, *values.shape[2:]), np.nan)
    spread[:, order] = values
    return spread


def _views(skeleton: Skeleton) -> Views | None:
    """The tables of the skeleton's prior, kept for the next call."""
    data = skeleton.prior
    if data is None:
        return None
    for known, views in _recent:
        if known is data or known == data:
            return views
    views = Views(Prior.from_dict(data, skeleton.name))
    _recent[:] = [(data, views), *_recent[:1]]
    return views
