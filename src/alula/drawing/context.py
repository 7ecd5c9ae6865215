"""The RMPG paper's Fig. 4: how much each joint attends to each other."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from alula.drawing.plots import save_figure


def plot_context(crop: np.ndarray, relations: np.ndarray, names: Sequence[str], path: Path) -> None:
    """An RGB crop beside its (K, K) relations, a row for each joint that attends."""
    side = min(max(0.22 * len(names), 4), 24)
    figure = Figure((1.6 * side + 2.5, side + 1.2), layout="constrained")
    photo, table = figure.subplots(1, 2, width_ratios=(0.6, 1))
    photo.imshow(crop)
    photo.set_axis_off()
    cells = table.imshow(relations, cmap="viridis", vmin=0, aspect="auto")
    table.set_xticks(range(len(names)), names, rotation=90, fontsize=8, parse_math=False)
    table.set_yticks(range(len(names)), names, fontsize=8, parse_math=False)
    figure.colorbar(cells, label="share of the row's attention", shrink=0.7)
    save_figure(figure, path)
