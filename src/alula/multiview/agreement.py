"""Which cameras' calibrations fit what they filmed, judged on a sample of instants."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.core.statistics import extent_of_known, median_of_known
from alula.multiview.epipolar import pose_errors
from alula.multiview.triangulation import LEAST_LIMIT_PX, Rays
from alula.multiview.views import Sightings

FAULT_MULTIPLE = 3.5
"""A camera is at fault when it is this many times farther off than the others."""
LOOSE_MULTIPLE = 12.0
"""Of the best two cameras' error: past this, those that are kept earn a warning."""
WORST_SHARE = 0.04
"""Of the animal's size in the picture: two cameras that differ by more do not agree, however noisy all are."""

_THIRD_VIEW = 4.0  # noise shows about this much more in a third view than in the two that placed the point

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairCheck:
    """Two cameras' points, held against every camera."""

    pair: tuple[int, int]
    errors: np.ndarray  # (C,) median pixels; NaN for a camera that saw none of them
    allowed_px: float
    behind: bool  # whether the points mostly lie behind the two

    @property
    def own_error(self) -> float:
        return float(np.nan_to_num(self.errors[list(self.pair)].mean(), nan=np.inf, posinf=np.inf))


def check_pairs(cameras: Sequence[Camera], sample: Sequence[Sightings], flip: np.ndarray) -> list[PairCheck]:
    """A check for each two cameras that see an animal at the same time."""
    slopes = [camera.undistort(view.pixels) for camera, view in zip(cameras, sample, strict=True)]
    checks = []
    for a, b in combinations(range(len(cameras)), 2):
        costs = pose_errors(cameras[a], cameras[b], slopes[a], slopes[b], flip).reshape(len(slopes[a]), -1)
        if not len(times := np.flatnonzero(np.isfinite(costs).any(1))):
            continue
        first, second = np.divmod(np.nanargmin(costs[times], axis=1), slopes[b].shape[1])
        pixels = np.stack([sample[a].pixels[times, first], sample[b].pixels[times, second]])
        rays = Rays([cameras[a], cameras[b]], pixels.reshape(2, -1, 2))
        xyz = rays.intersect(rays.seen).reshape(len(times), -1, 3)
        errors = [_error(camera, xyz, view.pixels[times]) for camera, view in zip(cameras, sample, strict=True)]
        size = float(median_of_known(extent_of_known(pixels).ravel()))
        behind = bool(median_of_known(cameras[a].from_world(xyz)[..., 2].ravel()) < 0)
        checks.append(PairCheck((a, b), np.array(errors), max(WORST_SHARE * size, LEAST_LIMIT_PX), behind))
    return checks


def find_faults(cameras: Sequence[Camera], checks: Sequence[PairCheck], max_error_px: float | None) -> dict[int, float]:
    """The cameras that the others contradict, each with its median error in pixels.

    Two cameras agree if they differ by little for the animal's size, or by less than a given `max_error_px`.

    Raises:
        AlulaError: If no two cameras agree, or it cannot be told which are right.
    """
    if not checks:
        raise AlulaError("no two cameras in different places see an animal at the same time")
    sound = [check for check in checks if check.own_error <= max(check.allowed_px, max_error_px or 0)]
    if not sound:
        best = min(checks, key=lambda check: check.own_error)
        gap = f"differ by {best.own_error:.0f} px" if np.isfinite(best.own_error) else "put the animal behind them"
        raise AlulaError(
            f"no two cameras agree: the best, {_names(cameras, best.pair)}, {gap}. Check that each input has its own "
            "camera's name, that no camera has moved since the calibration, and that they started within --max-offset"
        )
    noise = min(check.own_error for check in sound)
    third = min(_third_error(check) for check in sound)
    # The best three cameras show what agreement looks like, unless even they do not agree.
    typical = third if third <= FAULT_MULTIPLE * _THIRD_VIEW * noise else _THIRD_VIEW * noise
    limit = max(FAULT_MULTIPLE * typical, LEAST_LIMIT_PX)
    sound = [check for check in sound if check.own_error <= limit / 2]
    best = min(sound, key=lambda check: ((check.errors > limit).sum(), np.nansum(check.errors.clip(max=limit))))
    # Two cameras may see along one line, and then place points poorly: any pair of sound cameras may clear another.
    trusted = [check for check in sound if not (best.errors[list(check.pair)] > limit).any()]
    errors = np.fmin.reduce([check.errors for check in trusted])
    faults = {int(index): float(errors[index]) for index in np.flatnonzero(errors > limit)}
    if len(cameras) - len(faults) == 2:
        for rival in sound:
            if rival is not best and rival.own_error <= 2 * best.own_error + 0.1:
                raise AlulaError(
                    f"{_names(cameras, best.pair)} agree, and so do {_names(cameras, rival.pair)}, but no three "
                    "cameras do, so the wrong one cannot be told. Calibrate again, or give only the inputs you trust"
                )
    if (worst := np.nanmax(np.delete(best.errors, list(faults)))) > max(LOOSE_MULTIPLE * noise, LEAST_LIMIT_PX):
        log.warning(
            f"The cameras agree only to {worst:.0f} px, though the best two do to {noise:.1f} px. Unless one has much "
            "poorer keypoints, calibrating again would help"
        )
    return faults


def _error(camera: Camera, xyz: np.ndarray, pixels: np.ndarray) -> float:
    """The median distance from (T, K, 3) poses to the nearest of the camera's (T, A, K, 2)."""
    distances = np.linalg.norm(camera.project(xyz)[:, None] - pixels, axis=-1)
    distances[(camera.from_world(xyz)[:, None, :, 2] < 0) & np.isfinite(pixels[..., 0])] = np.inf
    return float(median_of_known(np.fmin.reduce(median_of_known(distances), axis=1)))


def _third_error(check: PairCheck) -> float:
    return float(np.fmin.reduce(np.delete(check.errors, check.pair), initial=np.inf))


def _names(cameras: Sequence[Camera], pair: tuple[int, int]) -> str:
    return " and ".join(cameras[index].name for index in pair)
