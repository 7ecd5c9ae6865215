"""Charts of `alula analyze`: one animal over time, and the whole run."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alula.analysis.motion import centroid
from alula.analysis.stroke import wing_swings
from alula.analysis.tables import Columns, TrackAnalysis, joint_name, posture_columns
from alula.core.joints import joint_angles
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.drawing.plots import plain, save_figure, tidy

_MOST_JOINTS = 4
_MOST_LABELS = 6


def plot_track(animals: Poses, skeleton: Skeleton, analysis: TrackAnalysis, joints: np.ndarray, path: Path) -> None:
    """Wing height with the bouts marked, speed, directions and the largest joints' angles, on one time axis."""
    motion, wings = analysis.motion, skeleton.wing_mask
    points = animals.seen_keypoints
    heights = centroid(points[:, ~wings])[:, 1] - points[:, wings, 1].T
    head = posture_columns(animals, skeleton, joints[:0])["head_direction"]
    units = {"speed": motion["unit"], "speed_body_lengths": "body lengths/s", "speed_px": "px/s"}
    speed = next((name for name in units if np.isfinite(motion[name]).any()), "speed_px")
    panels = {
        "wing above body (px)": dict(zip(np.array(skeleton.names)[wings], heights, strict=True)),
        f"speed ({units[speed]})": {"": motion[speed]},
        "direction (°)": {"head": head, "travel": motion["heading"]},
        "joint angle (°)": {joint_name(skeleton, joint): angles for joint, angles in _largest(points, joints)},
    }
    _plot_panels(animals, panels, analysis.bouts, path)


def plot_world_track(
    animals: Poses, skeleton: Skeleton, analysis: TrackAnalysis, joints: np.ndarray, path: Path
) -> None:
    """The same for a triangulated animal, with its wings' travel along their stroke in place of their height."""
    motion, wings, xyz = analysis.motion, skeleton.wing_mask, animals.xyz
    unit = motion["unit"].removesuffix("/s")
    swings, axes = wing_swings(animals.time, xyz, skeleton)
    panels = {
        f"wing stroke ({unit})": dict(zip(np.array(skeleton.names)[wings], (swings @ axes[:, -1]).T, strict=True)),
        f"speed ({unit}/s)": {"": motion["speed"]},
        f"position ({unit})": {axis: motion[axis] for axis in "xyz"},
        "joint angle (°)": {joint_name(skeleton, joint): angles for joint, angles in _largest(xyz, joints)},
    }
    _plot_panels(animals, panels, analysis.bouts, path)


def _plot_panels(animals: Poses, panels: Mapping[str, Columns], bouts: Sequence[Columns], path: Path) -> None:
    panels = {label: lines for label, lines in panels.items() if lines}
    figure = Figure((11, 0.6 + 2.1 * len(panels)), layout="constrained")
    figure.suptitle(f"{animals.source[0]}, track {animals.track[0]}", parse_math=False)
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (label, lines) in zip(column, panels.items(), strict=True):
        style = "." if label.startswith("direction") else "-"  # a line would streak across at each wrap
        for name, values in lines.items():
            axes.plot(animals.time, values, style, linewidth=1, markersize=3, label=plain(name))
        axes.set_ylabel(plain(label))
        if any(lines):
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
        tidy(axes)
    column[-1].set_xlabel("time (s)")
    _mark_bouts(column[0], bouts)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file name in a script that the font lacks
        save_figure(figure, path)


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


def _mark_bouts(axes: Axes, bouts: Sequence[Columns]) -> None:
    for bout in bouts:
        axes.axvspan(bout["start"], bout["end"], color="tab:red" if bout["note"] else "tab:green", alpha=0.1, lw=0)
        if len(bouts) <= _MOST_LABELS:
            text = "too fast" if bout["note"] else f"{bout['frequency_hz']:.3f} ± {bout['uncertainty_hz']:.3f} Hz"
            axes.text((bout["start"] + bout["end"]) / 2, 1.03, text, ha="center", transform=axes.get_xaxis_transform())


def _largest(points: np.ndarray, joints: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The few joints with the longest limbs, and their angles. Those of short limbs are mostly noise."""
    limbs = np.linalg.norm(points[:, joints[:, ::2]] - points[:, joints[:, 1:2]], axis=-1).min(-1)
    chosen = joints[np.argsort(-np.nansum(limbs, axis=0))[:_MOST_JOINTS]]
    return list(zip(chosen, joint_angles(points, chosen).T, strict=True))
