"""Where the animals were: the numbers behind trajectories and occupancy maps."""

from collections import Counter

import numpy as np

from alula.analysis.motion import stretches
from alula.analysis.tables import Columns
from alula.analysis.window import Window

CELLS_ACROSS = 48
"""Of an occupancy map, along the picture's longer side."""

TRAJECTORY_POINTS = 5_000
"""About how many points a source's trajectories are thinned to."""


def occupancy(positions: np.ndarray, seconds: np.ndarray, cell_size: float) -> tuple[np.ndarray, np.ndarray]:
    """The time spent in each square of a grid that starts at the origin.

    Args:
        positions: (N, 2) x and y. Those with a NaN are left out.
        seconds: (N,) how long each position held.
        cell_size: The side of a square.

    Returns:
        (C, 2) the column and row of each square that was visited, and (C,) the seconds spent in it.
    """
    known = np.isfinite(positions).all(1)
    cells = np.floor(positions[known] / cell_size)
    visited, which = np.unique(cells[:, 0] + 1j * cells[:, 1], return_inverse=True)  # far quicker than unique rows
    return np.column_stack([visited.real, visited.imag]).astype(int), np.bincount(which, seconds[known], len(visited))


class SceneMap:
    """One source's occupancy and thinned trajectories, gathered from its tracks' windows."""

    def __init__(self, longer_side: float, poses: int) -> None:
        self.cell_size = longer_side / CELLS_ACROSS or 1.0
        self._stride = poses // TRAJECTORY_POINTS + 1
        self._seconds: Counter[tuple[int, int]] = Counter()
        self._lines: list[Columns] = []
        self._parts = 0

    def add(self, track: int, window: Window) -> None:
        centre, core = window.anchored(window.centre), window.core
        cells, seconds = occupancy(centre[core, :2], (window.ends - window.times)[core], self.cell_size)
        self._seconds.update(dict(zip(map(tuple, cells.tolist()), seconds.tolist(), strict=True)))
        rows = np.arange(core.start, min(core.stop + 1, len(centre)))  # up to the next window's first
        if len(rows := rows[np.isfinite(centre[rows, 0])]):
            part = stretches(window.times[rows], None, window.settings.max_loss_s + 1.5 * window.interval)
            kept = (np.diff(part, prepend=-1) != 0) | (np.diff(part, append=-1) != 0)
            kept[:: self._stride] = True
            line = {"track": np.full(kept.sum(), track), "part": self._parts + part[kept]}
            self._lines.append(
                line | {"time": window.times[rows[kept]], **dict(zip("xyz", centre[rows[kept]].T, strict=False))}
            )
            self._parts += part[-1] + 1

    def occupancy_columns(self) -> Columns:
        cells = sorted(self._seconds)
        x, y = np.reshape(cells, (-1, 2)).T * self.cell_size
        return {"x": x, "y": y, "size": self.cell_size, "seconds": np.array([self._seconds[cell] for cell in cells])}

    def trajectory_columns(self) -> Columns:
        names = self._lines[0] if self._lines else ("track", "part", "time", "x", "y")
        return {name: np.concatenate([line[name] for line in self._lines] or [[]]) for name in names}
