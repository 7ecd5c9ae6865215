"""`lift`: checks its input, and runs one of the two methods on the poses that have enough keypoints."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alula.core.errors import AlulaError
from alula.core.poses import SEEN
from alula.core.skeleton import Skeleton, load_skeleton
from alula.lifting.anatomical import lift_anatomical
from alula.lifting.paper import Energy, bone_ratios, guess_missing
from alula.lifting.prior import Prior, find_prior
from alula.lifting.views import Views, has_points, normalise

METHODS = ("anatomical", "paper")
LEAST_POINTS = 4

_recent: list[tuple[dict[str, Any], Views]] = []


def can_lift(skeleton: Skeleton | str | Path, method: str = "anatomical") -> bool:
    """Whether `method` has what it needs: a shape prior for `anatomical`, edges for `paper`."""
    if method not in METHODS:
        raise AlulaError(f"unknown 3D method {method!r}: choose {' or '.join(METHODS)}")
    skeleton = load_skeleton(skeleton)
    return len(skeleton) >= LEAST_POINTS and bool(skeleton.edges if method == "paper" else find_prior(skeleton))


def seen_points(keypoints: np.ndarray, confidence: np.ndarray | None) -> np.ndarray:
    """(N, K) which keypoints `lift` relies on. It infers the others."""
    return np.isfinite(keypoints).all(-1) & (True if confidence is None else ~(confidence < SEEN))


def lift(
    keypoints: ArrayLike,
    skeleton: Skeleton | str | Path,
    confidence: ArrayLike | None = None,
    method: str = "anatomical",
    times: ArrayLike | None = None,
) -> np.ndarray:
    """(N, K, 3) points in pixels from (N, K, 2): x right, y down, z away from the camera, the root at z = 0.

    Keypoints that are NaN, or whose (N, K) `confidence` is under `SEEN`, get a position from the skeleton's prior. A
    pose with fewer than four other keypoints is NaN throughout. With (N,) `times` in seconds, the poses are one
    animal's track, which `anatomical` fits jointly. One camera gives no real scale, and depth is an estimate.
    """
    skeleton = load_skeleton(skeleton)
    if not can_lift(skeleton, method):
        lacks = (
            "edges" if method == "paper" else "a 3D prior, which training learns from labels that show several sides"
        )
        raise AlulaError(f"skeleton {skeleton.name}: the {method} method needs {LEAST_POINTS} keypoints and {lacks}")
    points = np.asarray(keypoints, dtype=float)
    if points.shape[1:] != (len(skeleton), 2):
        raise AlulaError(
            f"skeleton {skeleton.name} needs keypoints of shape (N, {len(skeleton)}, 2), not {points.shape}"
        )
    scores = np.full(points.shape[:2], np.nan) if confidence is None else np.asarray(confidence, dtype=float)
    if scores.shape != points.shape[:2]:
        raise AlulaError(f"confidence must have the shape {points.shape[:2]}, not {scores.shape}")
    seconds = None if times is None else np.asarray(times, dtype=float)
    if seconds is not None and (seconds.shape != (len(points),) or not np.isfinite(seconds).all()):
        raise AlulaError(f"times must be {len(points)} finite numbers, one for each pose")

    views = _views(skeleton)
    seen = seen_points(points, scores)
    points = np.where(seen[..., None], points, np.nan)
    xyz = np.full((*seen.shape, 3), np.nan)
    rows = np.flatnonzero(has_points(points, LEAST_POINTS))
    if not len(rows):
        return xyz
    if seconds is not None:
        rows = rows[np.argsort(seconds[rows], kind="stable")]
    unit_points, centre, radius = normalise(points[rows])
    if method == "anatomical" and views:
        order = views.prior.positions(skeleton)
        size = len(views.prior.names)
        track = None if seconds is None else (seconds[rows], radius[:, 0, 0])
        shapes = lift_anatomical(views, _spread(unit_points, order, size), _spread(scores[rows], order, size), track)[
            :, order
        ]
    else:
        shapes = _lift_paper(skeleton, views.prior if views else None, unit_points)
    xyz[rows] = shapes * radius + np.pad(centre, [(0, 0), (0, 0), (0, 1)])
    origin = xyz[rows, skeleton.names.index(skeleton.root), 2] if skeleton.root else np.nan
    xyz[rows, :, 2] -= np.where(np.isnan(origin), np.nanmean(xyz[rows, :, 2], axis=1), origin)[:, None]
    return xyz


def _lift_paper(skeleton: Skeleton, prior: Prior | None, points: np.ndarray) -> np.ndarray:
    start = (
        points
        if prior is None
        else guess_missing(prior.means[prior.weights.argmax(), prior.positions(skeleton)], points)
    )
    return Energy(skeleton, bone_ratios(skeleton, prior, points)).minimise(start, ~np.isnan(points[..., 0]))


def _spread(values: np.ndarray, order: np.ndarray, size: int) -> np.ndarray:
    """(N, K, ...) values at the positions `order` among `size` keypoints, the others NaN."""
    spread = np.full((len(values), size, *values.shape[2:]), np.nan)
    spread[:, order] = values
    return spread


def _views(skeleton: Skeleton) -> Views | None:
    """The tables of the skeleton's prior, kept for the next call."""
    data = find_prior(skeleton)
    if data is None:
        return None
    for known, views in _recent:
        if known is data or known == data:
            return views
    views = Views(Prior.from_dict(data, skeleton.name))
    _recent[:] = [(data, views), *_recent[:1]]
    return views
