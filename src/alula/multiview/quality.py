"""How good each camera's calibration is, and what to film to make it better."""

from dataclasses import dataclass

import numpy as np

from alula.core.statistics import mean_of_known, median_of_known
from alula.multiview.calibration import BoardFit

ENOUGH_SHOTS, ENOUGH_SHARED = 12, 6
ENOUGH_COVERAGE = 0.5
ENOUGH_TILT = 20.0
"""Degrees between the board's directions. One that always faces the same way leaves the focal length open."""
WORST_ERROR = 1e-3
"""Of the picture's longer side, and at least a pixel."""
GRID = 6
"""Cells each way, in which coverage is counted."""

_REGIONS = ("top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right")


@dataclass(frozen=True)
class CameraQuality:
    """One camera's part in a calibration.

    Attributes:
        shots: In which it found the board.
        shared: Those of them in which another camera did too.
        error_px: The mean distance between the corners found and where the calibration puts them.
        coverage: The share of its picture, in 6 by 6 cells, that the board has reached.
        faults: Why this camera should not be trusted.
        advice: What to film to make it better.
    """

    name: str
    shots: int
    shared: int
    error_px: float
    coverage: float
    faults: list[str]
    advice: list[str]


def judge_cameras(fit: BoardFit) -> list[CameraQuality]:
    errors, qualities = fit.errors, []
    seen = np.isfinite(fit.pixels[..., 0]).any(-1)
    for index, camera in enumerate(fit.cameras):
        assert camera.size is not None
        shots, shared = seen[index], seen[index] & (seen.sum(0) > 1)
        x, y = fit.pixels[index].reshape(-1, 2).T
        cells = np.histogram2d(y, x, GRID, [(0, camera.size[1]), (0, camera.size[0])])[0] > 0
        limit = max(1, WORST_ERROR * max(camera.size))
        astray = median_of_known(errors[index, shared]) > max(limit, 3 * fit.alone_px[index])
        faults, advice = [], []
        if fit.alone_px[index] > limit:
            faults.append(
                f"even alone it misses the corners by {fit.alone_px[index]:.1f} px. Use a flat, stiff board, move it "
                "slowly, and fix the zoom and focus"
            )
        elif astray.mean() > 0.25:
            faults.append(
                f"it fits the board alone, but differs from the other cameras in {astray.sum()} of {shared.sum()} "
                "shots. It was bumped, or is out of step with them: hold the board still, or give --offset"
            )
        if _tilt_range(fit.corners[shots]) < ENOUGH_TILT:
            faults.append("the board always faces one way, so distances are a guess. Tilt it by 30° in each direction")
        if shots.sum() < ENOUGH_SHOTS:
            advice.append(f"film the board in at least {ENOUGH_SHOTS} places before this camera")
        if shared.sum() < ENOUGH_SHARED:
            advice.append("film the board more often where this camera and another both see it")
        if cells.mean() < ENOUGH_COVERAGE:
            reached = cells.reshape(3, GRID // 3, 3, GRID // 3).mean((1, 3)).ravel()
            bare = [region for region, share in zip(_REGIONS, reached, strict=True) if share <= reached.min() + 0.1]
            advice.append(f"if the animal goes there, film the board in these parts of the picture: {', '.join(bare)}")
        error = float(mean_of_known(errors[index].ravel()))
        qualities.append(
            CameraQuality(camera.name, int(shots.sum()), int(shared.sum()), error, float(cells.mean()), faults, advice)
        )
    return qualities


def _tilt_range(corners: np.ndarray) -> float:
    """The largest angle, in degrees, between two of the planes of (S, P, 3) corners."""
    normals = np.linalg.svd(corners - corners.mean(1, keepdims=True), full_matrices=False)[2][:, 2]
    return float(np.degrees(np.arccos(np.abs(normals @ normals.T).min().clip(max=1))))
