"""Charts of training and scoring, in the style that all charts share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alula.core.files import atomic_write

_CLOCKS = ("step", "epoch", "minutes", "seconds")


def plot_curves(history: Sequence[Mapping[str, float]], path: Path) -> None:
    """A panel for each measure in `history`, against its step (or epoch, or time). Entries may lack measures."""
    names = list(dict.fromkeys(name for entry in history for name in entry))
    clock = next((name for name in _CLOCKS if name in names), "entry")
    panels: dict[str, list[str]] = {}
    for name in names:
        if name not in _CLOCKS:
            panels.setdefault(name.partition("@")[0], []).append(name)
    figure = Figure((4.2 * min(len(panels) or 1, 3), 3 * (-(-len(panels) // 3) or 1)), layout="constrained")
    for index, (title, measures) in enumerate(panels.items()):
        axes = figure.add_subplot(-(-len(panels) // 3), min(len(panels), 3), index + 1, xlabel=clock)
        for name in measures:
            points = [(entry.get(clock, at), entry[name]) for at, entry in enumerate(history) if name in entry]
            axes.plot(*zip(*points, strict=True), marker="." if len(points) < 40 else "", label=name)
        _finish(axes, title, legend=measures != [title])
    save_figure(figure, path)


def plot_calibration(tables: Mapping[str, Sequence[Mapping[str, float]]], path: Path) -> None:
    """A reliability diagram of each model's `metrics.confidence.calibration`."""
    figure = Figure((4.6, 4.6), layout="constrained")
    axes = figure.add_subplot(xlabel="confidence", ylabel="share visible and right", aspect="equal")
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
    for name, table in tables.items():
        points = [row["confidence"] for row in table], [row["right"] for row in table]
        axes.plot(*points, marker="o", label=plain(name))
    _finish(axes, "calibration", legend=True)
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=130)


def plain(text: str) -> str:
    """Users' text, which Matplotlib then does not read as a formula."""
    return text.replace("$", r"\$")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _finish(axes: Axes, title: str, legend: bool) -> None:
    axes.set_title(title.replace("_", " "), loc="left")
    tidy(axes)
    if legend:
        axes.legend(frameon=False)
