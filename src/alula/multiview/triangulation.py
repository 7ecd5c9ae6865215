"""3D points from their pixels in several cameras, by a vote among the views."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alula.core.arguments import as_numbers
from alula.core.camera import MAX_CAMERAS, Camera
from alula.core.errors import AlulaError
from alula.core.statistics import mean_of_known, median_of_known, spread_evenly
from alula.multiview.smoothing import smooth_paths

ERROR_MULTIPLE = 4.0
"""A view disagrees when it is this many times farther off than the typical one."""
LEAST_LIMIT_PX = 3.0
NARROWEST_ANGLE = np.radians(0.1)
"""Between rays that still give a depth."""

_POINTS_AT_ONCE = 8192
_SAMPLE = 2000


class Triangulation(NamedTuple):
    """Points in the world. Those that the views do not agree on are NaN."""

    xyz: np.ndarray  # (..., 3)
    errors: np.ndarray  # (C, ...) pixels from the reprojection; NaN for a view that was missing or outvoted

    @property
    def views(self) -> np.ndarray:
        """(...) how many views agree on each point."""
        return np.asarray(np.isfinite(self.errors).sum(0))

    @property
    def error_px(self) -> np.ndarray:
        """(...) their mean reprojection error."""
        return mean_of_known(self.errors, 0)


def triangulate_points(
    cameras: Sequence[Camera],
    pixels: ArrayLike,
    confidence: ArrayLike | None = None,
    max_error_px: float | None = None,
    times: ArrayLike | None = None,
) -> Triangulation:
    """Triangulate points that are already matched across cameras and in time.

    The largest set of views that agree gives each point. It is empty without two such views, or if as many others
    agree on another place. Two views alone cannot reveal an error along their epipolar line.

    Args:
        cameras: C calibrated cameras.
        pixels: (C, ..., 2) as filmed, with the lens's distortion. NaN is missing.
        confidence: (C, ...) weights. A view whose weight is 0 is missing.
        max_error_px: How far from the others a view may lie. By default 4 times the typical error, and at least 3.
        times: (T,) rising seconds, if `pixels` is (C, T, K, 2) and one animal's track. Its noise is then smoothed out.

    Returns:
        `xyz` (..., 3) in the calibration's unit, with each point's `error_px` and number of `views`.
    """
    points = as_numbers(pixels, "pixels")
    if not 2 <= len(cameras) <= MAX_CAMERAS or points.ndim < 2 or (len(points), points.shape[-1]) != (len(cameras), 2):
        raise AlulaError(f"expected 2 to {MAX_CAMERAS} cameras, and (cameras, ..., 2) pixels, not {points.shape}")
    shape = points.shape[:-1]
    weights = np.ones(shape) if confidence is None else as_numbers(confidence, "confidence")
    if weights.shape != shape:
        raise AlulaError(f"confidence must have the shape {shape}, not {weights.shape}")
    points, weights = points.reshape(len(cameras), -1, 2), np.nan_to_num(weights, nan=1).reshape(len(cameras), -1)
    points = np.where(np.isfinite(points) & (weights > 0)[..., None], points, np.nan)
    limit = error_limit(cameras, points) if max_error_px is None else max_error_px
    xyz, errors = np.empty((points.shape[1], 3)), np.empty(weights.shape)
    for start in range(0, len(xyz), _POINTS_AT_ONCE):
        rows = slice(start, start + _POINTS_AT_ONCE)
        xyz[rows], errors[:, rows] = _vote(Rays(cameras, points[:, rows], weights[:, rows]), limit)
    result = Triangulation(xyz.reshape(*shape[1:], 3), errors.reshape(shape))
    if times is None:
        return result
    seconds = as_numbers(times, "times")
    if len(shape) != 3 or seconds.shape != shape[1:2] or not (np.diff(seconds) > 0).all():
        raise AlulaError("times must rise, with one for each T of (cameras, T, keypoints, 2) pixels")
    return result._replace(xyz=smooth_paths(seconds, np.zeros(len(seconds)), result.xyz, noise_of(cameras, result)))


def noise_of(cameras: Sequence[Camera], result: Triangulation) -> np.ndarray:
    """(...) the root mean square distance that the views' noise moves each point, if its rays are well spread."""
    variance = mean_of_known((result.errors / error_shown(result.views)).ravel() ** 2) / 2  # along one axis, in pixels
    zoom = np.stack([camera.focal_length / camera.from_world(result.xyz)[..., 2] for camera in cameras])
    # Each view pins two of the three axes.
    precision = 2 / 3 * np.where(np.isfinite(result.errors), zoom**2, 0).sum(0)
    return np.asarray(np.sqrt(3 * variance / np.where(precision > 0, precision, np.nan)))


def error_limit(cameras: Sequence[Camera], pixels: np.ndarray) -> float:
    """The distance in pixels past which a view disagrees, judged from (C, N, 2) matched points."""
    shared = np.flatnonzero(np.isfinite(pixels[..., 0]).sum(0) > 1)
    rays = Rays(cameras, pixels[:, spread_evenly(shared, _SAMPLE)])
    errors = rays.errors(rays.intersect(rays.seen))
    limit = _limit_for(errors)
    return _limit_for(_vote(rays, limit).errors)  # wrong points inflate the first estimate


def error_shown(views: np.ndarray) -> np.ndarray:
    """The share of the views' own error that is left in the reprojection: a point takes up 3 of their coordinates."""
    return np.asarray(np.sqrt(1 - 3 / (2 * views.clip(2))))


def _limit_for(errors: np.ndarray) -> float:
    typical = median_of_known((errors / error_shown(np.isfinite(errors).sum(0))).ravel())
    return float(np.fmax(ERROR_MULTIPLE * typical, LEAST_LIMIT_PX))


def triangulate_poses(
    cameras: Sequence[Camera], pixels: np.ndarray, weights: np.ndarray, pairs: np.ndarray, max_error_px: float
) -> Triangulation:
    """As `triangulate_points` on (C, N, K, 2), but a view that swapped one of the (P, 2) left/right pairs is set right.

    That takes three views, which must all agree afterwards.
    """
    result = triangulate_points(cameras, pixels, weights, max_error_px)
    seen = np.isfinite(pixels[..., 0])
    for view in range(len(cameras)):
        outvoted = seen[view] & np.isnan(result.errors[view])
        pose, pair = np.nonzero(outvoted[:, pairs].all(-1))
        poses, keypoints = pose[:, None], pairs[pair]
        swapped, swapped_weights = pixels[:, poses, keypoints], weights[:, poses, keypoints]
        swapped[view], swapped_weights[view] = swapped[view, :, ::-1], swapped_weights[view, :, ::-1]
        trial = triangulate_points(cameras, swapped, swapped_weights, max_error_px)
        unanimous = (trial.views >= np.maximum(seen[:, poses, keypoints].sum(0), 3)).all(-1)
        result.xyz[poses[unanimous], keypoints[unanimous]] = trial.xyz[unanimous]
        result.errors[:, poses[unanimous], keypoints[unanimous]] = trial.errors[:, unanimous]
    return result


class Rays:
    """The lines of sight through (C, N, 2) pixels, each as two planes that hold it."""

    def __init__(self, cameras: Sequence[Camera], pixels: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.cameras, self.pixels = cameras, pixels
        self.weights = np.ones(pixels.shape[:2]) if weights is None else weights
        slopes = np.stack([camera.undistort(points) for camera, points in zip(cameras, pixels, strict=True)])
        self.seen = np.isfinite(slopes).all(-1)
        poses = np.stack([np.column_stack([camera.rotation, camera.translation]) for camera in cameras])
        # (C, 2, 4, N). With the points last, each step below is one pass over contiguous memory.
        planes = np.nan_to_num(slopes).swapaxes(1, 2)[:, :, None] * poses[:, None, 2, :, None] - poses[:, :2, :, None]
        self._normal_equations = np.einsum("cpin,cpjn->cijn", planes[:, :, :3], planes)

    def select(self, rows: np.ndarray) -> "Rays":
        return Rays(self.cameras, self.pixels[:, rows], self.weights[:, rows])

    def intersect(self, used: np.ndarray) -> np.ndarray:
        """(N, 3) where the (C, N) used rays come closest, as seen in the pictures."""
        rough = self.nearest(used)
        # A near camera, or one with a long lens, places a point more finely.
        zoom = np.stack([camera.focal_length / camera.from_world(rough)[:, 2] for camera in self.cameras])
        return self.nearest(np.where(used, self.weights * zoom**2, 0))

    def nearest(self, weights: np.ndarray) -> np.ndarray:
        """(N, 3) by weighted least squares. NaN without two rays at an angle."""
        system = np.einsum("cijn,cn->ijn", self._normal_equations, weights * self.seen)
        matrix, constant = system[:, :3], system[:, 3]
        adjugate = np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]], axis=1)
        determinant = (adjugate[0] * matrix[0]).sum(0)
        # Two rays of unit weight give a trace of 4 and a determinant of twice their angle's squared sine.
        solvable = determinant > 2 * NARROWEST_ANGLE**2 * (np.trace(matrix) / 4) ** 3
        return np.asarray(-(adjugate * constant).sum(1) / np.where(solvable, determinant, np.nan)).T

    def errors(self, xyz: np.ndarray) -> np.ndarray:
        """(C, N) pixels between each view and the reprojection of (N, 3) points."""
        gaps = np.stack([camera.project(xyz) for camera in self.cameras]) - self.pixels
        return np.where(self.seen, np.sqrt(gaps[..., 0] ** 2 + gaps[..., 1] ** 2), np.nan)


def _vote(rays: Rays, limit: float) -> Triangulation:
    xyz = rays.intersect(rays.seen)
    errors = rays.errors(xyz)
    disputed = np.flatnonzero((rays.seen & ~(errors <= limit)).any(0) & (rays.seen.sum(0) > 2))
    if len(disputed):
        xyz[disputed], errors[:, disputed] = _settle(rays.select(disputed), limit)
    agreeing = errors <= limit
    placed = agreeing.sum(0) >= 2
    return Triangulation(np.where(placed[:, None], xyz, np.nan), np.where(agreeing & placed, errors, np.nan))


def _settle(rays: Rays, limit: float) -> Triangulation:
    """Each pair of views proposes a point, and the one that most views support wins."""
    views, points = np.arange(len(rays.cameras)), np.arange(rays.seen.shape[1])
    supporters, costs = [], []
    for pair in combinations(views, 2):
        errors = rays.errors(rays.nearest(np.isin(views, pair)[:, None]))
        # Two views place a point loosely, so the others get some slack until they have had their say.
        invited = (errors <= 2 * limit) & (errors[list(pair)] <= limit).all(0)
        errors = rays.errors(rays.intersect(invited))
        supporters.append(errors <= limit)
        costs.append(np.where(errors <= limit, errors / limit, 0).sum(0) / (len(views) + 1))
    support = np.stack(supporters)
    votes = support.sum(1)
    best = (votes - np.stack(costs)).argmax(0)
    winners = support[best, :, points].T
    xyz = rays.intersect(winners)
    errors = rays.errors(xyz)
    # A rival that shares two views with the winner lies in the same place.
    rivals = (votes == votes[best, points]) & ((support & winners).sum(1) < 2)
    return Triangulation(xyz, np.where(winners & ~rivals.any(0), errors, np.nan))
