"""Charts of `alula analyze`: one animal over time, a video's scene and events, and the whole run."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from alula.analysis.motion import centroid
from alula.analysis.posture import direction, head_vectors
from alula.analysis.stroke import wing_swings
from alula.analysis.tables import Columns, joint_names
from alula.analysis.window import Window
from alula.core.joints import joint_angles
from alula.drawing.colours import TRACKS, Colour
from alula.drawing.plots import plain, save_figure, tidy
from alula.formats.run import Source
from alula.formats.zones import Zone

_MOST_JOINTS = 4
_MOST_LABELS = 6
_MOST_TRACKS = 8  # on a timeline, and in a legend
_MOST_SCORED = 16  # rows of a person's events on a timeline
_ROWS = {"head_up": "head", "head_down": "head", "head_turn": "head turns"}

EVENT_COLOURS: dict[str, Colour] = {
    "visit": (204, 121, 167),
    "flapping": (213, 94, 0),
    "gliding": (86, 180, 233),
    "moving": (230, 159, 0),
    "resting": (170, 170, 170),
    "head_up": (0, 158, 115),
    "head_down": (0, 90, 160),
    "head_turn": (30, 30, 30),
    "scored by a person": (120, 94, 240),
}


def plot_track(window: Window, motion: Columns, bouts: Sequence[Columns], joints: np.ndarray, path: Path) -> None:
    """The wings with the bouts marked, speed, directions or position, and the largest joints, on one time axis."""
    anatomy, points, times = window.anatomy, window.rows["points"][window.core], motion["time"]
    skeleton, wings = anatomy.skeleton, np.array(anatomy.skeleton.names)[anatomy.wings]
    if points.shape[-1] == 3:
        unit, (swings, axes) = motion["unit"].removesuffix("/s"), wing_swings(times, points, skeleton)
        panels = {
            f"wing stroke ({unit})": dict(zip(wings, (swings @ axes[:, -1]).T, strict=True)),
            f"speed ({unit}/s)": {"": motion["speed"]},
            f"position ({unit})": {axis: motion[axis] for axis in "xyz"},
        }
    else:
        heights = centroid(points[:, anatomy.body])[:, 1] - points[:, anatomy.wings, 1].T
        head = direction(head_vectors(points, np.isfinite(points[..., 0]), skeleton))
        units = {"speed": motion["unit"], "speed_body_lengths": "body lengths/s", "speed_px": "px/s"}
        speed = next((name for name in units if np.isfinite(motion[name]).any()), "image_speed_px")
        panels = {
            "wing above body (px)": dict(zip(wings, heights, strict=True)),
            f"speed ({units.get(speed, 'px/s in the image')})": {"": motion[speed]},
            "direction (°)": {"head": head, "travel": motion["heading"]},
        }
    largest = _largest(points, joints)
    panels["joint angle (°)"] = dict(zip(joint_names(skeleton, largest), joint_angles(points, largest).T, strict=True))
    panels = {label: lines for label, lines in panels.items() if lines}

    figure = Figure((11, 0.6 + 2.1 * len(panels)), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for panel, (label, lines) in zip(column, panels.items(), strict=True):
        style = "." if label.startswith("direction") else "-"  # a line would streak across at each wrap
        for name, values in lines.items():
            panel.plot(times, values, style, linewidth=1, markersize=3, label=plain(name))
        panel.set_ylabel(plain(label))
        if any(lines):
            panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
        tidy(panel)
    column[-1].set_xlabel("time (s)")
    _mark_bouts(column[0], [bout for bout in bouts if bout["start"] < times[-1]])
    part = f", its first {len(times):,} frames" if len(times) < len(window.rows) else ""
    _save(figure, f"{motion['source']}, track {motion['track']}{part}", path)


def plot_scene(
    source: Source,
    picture: np.ndarray | None,
    trajectories: Columns,
    occupancy: Columns,
    zones: Mapping[str, Zone],
    unit: str,
    path: Path,
) -> None:
    """Trajectories and an occupancy map, side by side over the first frame, from the columns of their tables."""
    shape = float(np.clip(source.height / source.width, 0.3, 1.3)) if source.width and source.height else 0.7
    figure = Figure((13, 1.5 + 5.6 * shape), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, title in ((left, "trajectories"), (right, "occupancy")):
        if picture is not None:
            axes.imshow(picture[:: (step := max(picture.shape) // 1000 + 1), ::step], extent=_frame_of(picture))
        elif source.width and source.height:
            axes.update_datalim([(0, 0), (source.width, source.height)])
        for name, zone in zones.items():
            axes.fill(*np.transpose(zone.polygon), fill=False, color=_rgb(EVENT_COLOURS["visit"]), lw=1.5, zorder=3)
            backing = {"color": "white", "alpha": 0.7, "pad": 1}
            axes.text(*zone.polygon[0], name, parse_math=False, fontsize="small", va="bottom", bbox=backing)
        axes.set(title=title, aspect="equal", xlabel=plain(f"x ({unit})"))
    left.set_ylabel(plain(f"y ({unit})"))
    if len(trajectories["x"]):
        _draw_trajectories(left, trajectories)
        corners = np.column_stack([occupancy["x"], occupancy["y"]])[:, None]
        squares = corners + occupancy["size"] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        cells = PolyCollection(list(squares), array=occupancy["seconds"], cmap="plasma", alpha=0.75, linewidths=0)
        cells.set_norm(PowerNorm(0.5, 0))  # a resting place would outshine all the rest
        figure.colorbar(right.add_collection(cells), label="seconds", shrink=0.7)
    else:
        left.set_title("no position is known in the first frame's view")
    left.autoscale()
    if unit == "px" and not left.yaxis_inverted():
        left.invert_yaxis()
    _save(figure, source.name, path)


def plot_timeline(
    source: str, events: Columns, scored: Sequence[Columns], watched: tuple[float, float], path: Path
) -> None:
    """The events of a video's busiest tracks, and under them those that a person `scored`."""
    rows: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    title = source
    if events:
        numbers, which = np.unique(events["track"], return_inverse=True)
        busiest = numbers[np.argsort(-np.bincount(which, events["duration"]))[:_MOST_TRACKS]]
        title += f": {len(busiest)} of {len(numbers):,} tracks" if len(busiest) < len(numbers) else ""
        shown = np.flatnonzero(np.isin(events["track"], busiest))
        places = {kind: place for place, kind in enumerate(EVENT_COLOURS)}
        for row in sorted(shown.tolist(), key=lambda row: (events["track"][row], places[events["kind"][row]])):
            kind, animal = events["kind"][row], events["track_name"][row] or f"track {events['track'][row]:.0f}"
            label = events["name"][row] if kind == "visit" else _ROWS.get(kind, "body")
            rows[f"{animal}: {label}"][kind].append((events["start"][row], events["duration"][row]))
    most = len(rows) + _MOST_SCORED
    for event in scored:
        label = ": ".join(filter(None, ["BORIS", event["subject"], event["behavior"]]))
        if label in rows or len(rows) < most:
            rows[label]["scored by a person"].append((event["start"], np.nan_to_num(event["duration"])))

    figure = Figure((11, 1.6 + 0.3 * len(rows)), layout="constrained")
    axes = figure.add_subplot(xlim=watched, xlabel="time (s)", ylim=(max(len(rows), 1) - 0.5, -0.5))
    for level, kinds in enumerate(rows.values()):
        for kind, bars in kinds.items():
            axes.broken_barh(bars, (level - 0.35, 0.7), color=_rgb(EVENT_COLOURS[kind]), linewidth=0.7)
    axes.set_yticks(range(len(rows)), [plain(label[:60]) for label in rows])
    tidy(axes)
    drawn = {kind for kinds in rows.values() for kind in kinds}
    if keys := [
        Line2D([], [], color=_rgb(c), lw=6, label=k.replace("_", " ")) for k, c in EVENT_COLOURS.items() if k in drawn
    ]:
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, fontsize="small")
    _save(figure, title, path)


def plot_summary(measures: Mapping[str, np.ndarray], path: Path) -> None:
    """A histogram of each measure."""
    figure = Figure((4.2 * len(measures), 3.2), layout="constrained")
    for axes, (label, values) in zip(
        figure.subplots(1, len(measures), squeeze=False)[0], measures.items(), strict=True
    ):
        axes.hist(values, bins=24, range=(0, 1.2 * values.max() or 1))
        axes.set(xlabel=label, ylabel="count")
        axes.locator_params(axis="y", integer=True)
        tidy(axes)
    save_figure(figure, path)


def _draw_trajectories(axes: Axes, trajectories: Columns) -> None:
    """A line for each part, with a dot at its start."""
    starts = np.flatnonzero(np.diff(trajectories["part"], prepend=-1))
    points, tracks = np.column_stack([trajectories["x"], trajectories["y"]]), trajectories["track"][starts].tolist()
    colours = [_rgb(TRACKS[track % len(TRACKS)]) for track in tracks]
    lines = np.split(points, starts[1:])
    axes.add_collection(LineCollection(lines, colors="black", linewidths=2.4, alpha=0.5))
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.3))
    axes.scatter(points[starts, 0], points[starts, 1], c=colours, s=18, edgecolors="black", linewidths=0.5, zorder=4)
    if len(by_track := dict(zip(tracks, colours, strict=True))) <= _MOST_TRACKS:
        keys = [Line2D([], [], color=colour, label=f"track {track}") for track, colour in by_track.items()]
        axes.figure.legend(handles=keys, fontsize="small", loc="outside lower center", ncols=len(keys), frameon=False)


def _mark_bouts(axes: Axes, bouts: Sequence[Columns]) -> None:
    across = axes.get_xaxis_transform()
    areas = [[(bout["start"], 0), (bout["end"], 0), (bout["end"], 1), (bout["start"], 1)] for bout in bouts]
    colours = ["tab:red" if np.isnan(bout["frequency_hz"]) else "tab:green" for bout in bouts]
    axes.add_collection(PolyCollection(areas, facecolors=colours, alpha=0.1, transform=across), autolim=False)
    for bout in bouts if len(bouts) <= _MOST_LABELS else ():
        axes.text((bout["start"] + bout["end"]) / 2, 1.03, describe_wingbeat(bout), ha="center", transform=across)


def describe_wingbeat(bout: Mapping[str, float]) -> str:
    frequency, uncertainty = bout["frequency_hz"], bout["uncertainty_hz"]
    if np.isnan(frequency):
        return "no frequency"
    return f"about {frequency:.2f} Hz" if np.isnan(uncertainty) else f"{frequency:.3f} ± {uncertainty:.3f} Hz"


def _largest(points: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """The few joints with the longest limbs. The angles of short ones are mostly noise."""
    sample = points[:: len(points) // 500 + 1]
    limbs = np.linalg.norm(sample[:, joints[:, ::2]] - sample[:, joints[:, 1:2]], axis=-1).min(-1)
    return joints[np.argsort(-np.nansum(limbs, axis=0))[:_MOST_JOINTS]]


def _frame_of(picture: np.ndarray) -> tuple[float, float, float, float]:
    return -0.5, picture.shape[1] - 0.5, picture.shape[0] - 0.5, -0.5


def _rgb(colour: Colour) -> tuple[float, float, float]:
    return colour[0] / 255, colour[1] / 255, colour[2] / 255


def _save(figure: Figure, title: str, path: Path) -> None:
    figure.suptitle(title, parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        save_figure(figure, path)
