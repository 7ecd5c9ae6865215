"""The chart of `alula cameras`: where each camera saw the board, and how well it fits there."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from alula.drawing.plots import save_figure
from alula.multiview.calibration import BoardFit
from alula.multiview.quality import CameraQuality

_COLUMNS = 2


def plot_coverage(fit: BoardFit, qualities: Sequence[CameraQuality], path: Path) -> None:
    rows = -(-len(qualities) // _COLUMNS)
    figure = Figure((5 * _COLUMNS, 4 * rows), layout="constrained")
    for place, (camera, quality, pixels, errors) in enumerate(
        zip(fit.cameras, qualities, fit.pixels, fit.errors, strict=True), 1
    ):
        assert camera.size is not None
        axes = figure.add_subplot(rows, _COLUMNS, place, xlim=(0, camera.size[0]), ylim=(camera.size[1], 0), aspect=1)
        x, y = pixels.reshape(-1, 2).T
        dots = axes.scatter(x, y, s=5, c=errors.ravel(), vmin=0, vmax=2, cmap="viridis", lw=0)
        title = f"{camera.name}: {quality.error_px:.2f} px, {quality.coverage:.0%} covered, {quality.shots} shots"
        axes.set_title(title, loc="left", color="tab:red" if quality.faults else "black", parse_math=False)
    figure.colorbar(dots, ax=figure.axes, label="error of each corner (px)", extend="max", shrink=0.6)
    save_figure(figure, path)
