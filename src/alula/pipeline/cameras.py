"""`alula cameras` as a function: footage of a board in, a calibration and its chart out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from alula.core.arguments import as_list, as_path
from alula.core.board import Board
from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.core.progress import Progress
from alula.core.statistics import mean_of_known
from alula.core.threads import one_blas_thread
from alula.drawing.cameras import plot_coverage
from alula.formats.cameras import cameras_as_toml, load_board, require_camera_count
from alula.multiview.boards import BoardFinder, suggest_settings
from alula.multiview.calibration import LEAST_SHOTS, fit_cameras
from alula.multiview.quality import CameraQuality, judge_cameras
from alula.pipeline.board_footage import camera_names, group_footage, read_shots

_SPARE_PICTURES = 4  # of each camera, to try other board settings on


@dataclass(frozen=True)
class Calibration:
    """What `calibrate_cameras` found.

    Attributes:
        path: The TOML file.
        chart: A picture of each camera's coverage and errors.
        cameras: In the board's unit. The world's axes are the first camera's.
        quality: For each camera its `error_px`, `coverage`, `faults` and `advice`.
        error_px: The mean over all corners.
        notes: Doubts about the board's settings.
    """

    path: Path
    chart: Path
    cameras: list[Camera]
    quality: list[CameraQuality]
    error_px: float
    notes: list[str]


@dataclass
class BoardSightings:
    """What one camera saw of the board."""

    size: tuple[int, int] = (0, 0)
    corners: dict[int, np.ndarray] = field(default_factory=dict)  # by shot, where it was found
    spares: list[np.ndarray] = field(default_factory=list)  # a few grey pictures from all through the footage


def calibrate_cameras(
    footage: Sequence[str | Path],
    board: str | Path | Board,
    out: str | Path,
    names: Sequence[str] = (),
    offsets: Mapping[str, float] | None = None,
) -> Calibration:
    """Calibrate two or more cameras that filmed one ChArUco board or checkerboard at the same time.

    Args:
        footage: For each camera a video or a folder of photos; or one folder that holds those.
        board: A `Board`, or its TOML file.
        out: Anipose's TOML file to write, with a chart beside it. Earlier ones are replaced, unless edited.
        names: The cameras' names. By default, what differs between the footage's names.
        offsets: Seconds by which a video started after the first, by camera name.

    Returns:
        The cameras, with each one's error, coverage, faults and advice. Read the faults before you use the file.

    Raises:
        AlulaError: If the board's settings do not fit the footage, or a camera cannot be joined to the others.
    """
    path, pattern, offsets = as_path(out, "out"), load_board(board), offsets or {}
    if path.suffix.lower() != ".toml":
        raise AlulaError(f"{path}: the calibration's name must end in .toml")
    folder, chart = OutputFolder(path.parent), path.with_suffix(".png")
    folder.require_free([path.name, chart.name])
    groups = group_footage([Path(each) for each in as_list(footage, "footage")])
    require_camera_count(len(groups), "the footage (a video or a folder of photos for each camera)")
    names = list(names) or camera_names(groups)
    if len({name.casefold() for name in names if name}) != len(groups) or len(names) != len(groups):
        raise AlulaError(f"give {len(groups)} different names, one for each camera, not {', '.join(names)}")
    if offsets and (groups[0].photos or set(offsets) - set(names) or not np.isfinite([*offsets.values()]).all()):
        raise AlulaError(f"--offset takes seconds for videos, by one of the names {', '.join(names)}")

    shots = read_shots(groups, [offsets.get(name, 0) for name in names])
    sightings = [find_boards(name, pictures, pattern) for name, pictures in zip(names, shots, strict=True)]
    notes = _check_settings(pattern, sightings, "the board" if isinstance(board, Board) else str(board))
    with one_blas_thread:
        fit = fit_cameras(names, [each.size for each in sightings], pattern, corner_array(sightings, pattern))
    quality, error = judge_cameras(fit), float(mean_of_known(fit.errors.ravel()))
    folder.write_text(path.name, cameras_as_toml(fit.cameras, unit=pattern.unit, error=round(error, 4)))
    with folder.write(chart.name) as temporary:
        plot_coverage(fit, quality, temporary)
    return Calibration(path, chart, fit.cameras, quality, error, notes)


def find_boards(name: str, shots: Iterable[tuple[int, np.ndarray]], board: Board) -> BoardSightings:
    finder, found, stride = BoardFinder(board), BoardSightings(), 1
    with Progress() as progress:
        for count, (shot, image) in enumerate(shots):
            progress.update(f"Finding the board in {name}", count, None, "shots")
            if count and image.shape[1::-1] != found.size:
                raise AlulaError(f"{name}: its pictures differ in size or in which way is up, from shot {shot + 1} on")
            grey, found.size = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (image.shape[1], image.shape[0])
            if np.isfinite(corners := finder.find(grey)).any():
                found.corners[shot] = corners
            if count % stride == 0:
                found.spares.append(grey)
            if len(found.spares) > _SPARE_PICTURES:
                found.spares, stride = found.spares[::2], 2 * stride
    return found


def corner_array(sightings: Sequence[BoardSightings], board: Board) -> np.ndarray:
    """(C, S, P, 2), NaN where a corner was not found."""
    shots, blank = sorted(set().union(*(each.corners for each in sightings))), np.full((len(board.corners), 2), np.nan)
    return np.array([[each.corners.get(shot, blank) for shot in shots] for each in sightings])


def _check_settings(board: Board, sightings: Sequence[BoardSightings], source: str) -> list[str]:
    """Raise if the board is not as it is described. Returns lesser doubts."""
    if failing := [each for each in sightings if len(each.corners) < LEAST_SHOTS]:
        settings = suggest_settings(board, [grey for each in failing[:2] for grey in each.spares])
        if settings:
            raise AlulaError(f"{source}: does not describe the board that was filmed, which has {settings}")
    if len(failing) == len(sightings):
        raise AlulaError(
            f"{source}: no camera shows this board in {LEAST_SHOTS} shots, nor one with other settings. Film it "
            "larger, sharp, evenly lit and not mirrored. A checkerboard must be wholly in view, with a white margin"
        )
    ever_seen = np.isfinite(corner_array(sightings, board)[..., 0]).any((0, 1)).reshape(board.board_y - 1, -1)
    if not ever_seen[-1].any():
        return [f"the board's last row was never seen; is board_y less than {board.board_y}?"]
    return []
