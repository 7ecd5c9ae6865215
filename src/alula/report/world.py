"""The report of `alula triangulate`: the animals in the world, among their cameras."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.ownership import OutputFolder
from alula.core.poses import ASSUMED_FPS, times_or_assumed
from alula.core.statistics import extent_of_known, median_of_known
from alula.drawing import colours
from alula.formats.world import CameraRecord, World, WorldRecord, load_world
from alula.report.page import REPORT, fill_page

MOST_POINTS = 200_000
"""In the page. Of a longer recording it shows every so many frames."""


def write_world_report(folder: str | Path) -> Path:
    """Write `report.html` beside a `world.csv`. The page needs no network and no server.

    Args:
        folder: What `alula triangulate` wrote.

    Returns:
        The page's path.

    Raises:
        AlulaError: If the folder holds no `world.csv`, or a `report.html` that is not as Alula wrote it.
    """
    world = load_world(folder)
    OutputFolder(world.path.parent).write_text(REPORT, world_page(world, world.path.absolute().parent.name))
    return world.path.with_name(REPORT)


def world_page(world: World, title: str) -> str:
    # Without a "<", no name can close the element that holds the data.
    data = json.dumps(_describe(world) | {"title": title}, separators=(",", ":")).replace("<", r"\u003c")
    return fill_page("world.html", "world.js", data)


def camera_table(record: WorldRecord) -> list[list[str]]:
    """A header, and how each camera fared."""

    def row(camera: CameraRecord) -> list[str]:
        error = "" if camera.error_px is None else f"{camera.error_px:.1f} px"
        if camera.left_out:
            return [camera.name, "", error, "left out", camera.input]
        late = f"{camera.offset_s:z.4f} s" if record.timed else f"{camera.offset_s * ASSUMED_FPS:z.2f} frames"
        return [camera.name, late, error, f"{camera.agreed or 0:.0%}", camera.input]

    return [["Camera", "Started later by", "Error", "Keypoints used", "Input"], *map(row, record.cameras)]


def _describe(world: World) -> dict[str, Any]:
    record, skeleton = world.record, world.record.skeleton
    poses, stride = world.sample(MOST_POINTS // len(skeleton))
    centres = median_of_known(poses.xyz, 1)
    centre = median_of_known(centres, 0)
    size = float(median_of_known(extent_of_known(poses.xyz))) or 1.0
    axes = _level_axes(world)
    digits = 3 - int(np.floor(np.log10(size)))

    def shown(points: np.ndarray) -> Any:
        placed = ((points - centre) @ axes.T).round(digits)
        return np.ma.masked_invalid(placed).tolist()  # None where it is empty

    return {
        "unit": record.unit or "units",
        "size": size,
        "stride": stride,
        "timed": bool(np.isfinite(poses.time).all()),
        "totals": {"poses": f"{record.poses:,}", "tracks": f"{record.tracks:,}", "placed": f"{record.placed:.0%}"},
        "table": camera_table(record),
        "cameras": [
            {"name": each.name, "leftOut": each.left_out, "outline": shown(_outline(each, centre))}
            for each in record.cameras
        ],
        "skeleton": {
            "edges": skeleton.edge_indices.tolist(),
            "sides": colours.keypoint_sides(skeleton).tolist(),
            "edgeSides": colours.edge_sides(skeleton).tolist(),
        },
        "colours": {"sides": colours.SIDES, "tracks": colours.TRACKS},
        "frame": poses.frame.tolist(),
        "time": times_or_assumed(poses.frame, poses.time).tolist(),
        "track": poses.track.tolist(),
        "centre": shown(centres),
        "xyz": shown(poses.xyz),
    }


def _level_axes(world: World) -> np.ndarray:
    """(3, 3) right, down and away. A calibration knows no gravity, so down is that of the cameras' pictures."""
    if not world.cameras:
        return np.eye(3)
    first = world.cameras[0].rotation
    down = np.mean([camera.rotation[1] for camera in world.cameras], axis=0)
    if np.linalg.norm(down) < 0.6:  # the pictures' tops point all ways, as when cameras look down into an arena
        down = down + np.mean([camera.rotation[2] for camera in world.cameras], axis=0) + 1e-6 * first[1]
    down /= np.linalg.norm(down)
    right = first[0] - down * (first[0] @ down) + 1e-9 * first[2]
    right /= np.linalg.norm(right)
    return np.stack([right, down, np.cross(right, down) * np.linalg.det(first)])


def _outline(record: CameraRecord, centre: np.ndarray) -> np.ndarray:
    """(5, 3) a camera's place, and the corners of its picture a little way ahead."""
    camera = record.camera(np.array(record.rotation))
    half = np.array(camera.size) / 2 / camera.focal_length if camera.size else np.array([0.4, 0.3])
    corners = np.column_stack([np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half, np.ones(4)])
    reach = 0.12 * np.linalg.norm(camera.position - centre)
    return np.asarray(camera.position + np.vstack([np.zeros(3), corners]) @ camera.rotation * reach)
