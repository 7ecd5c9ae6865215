"""The rows that `alula analyze` writes for triangulated poses. Lengths and directions are the calibration's."""

import numpy as np

from alula.analysis.motion import body_ends, centroid, length_between, velocity
from alula.analysis.posture import head_vectors
from alula.analysis.stroke import find_wings, stroke_amplitude, wingbeats_in_3d
from alula.analysis.tables import (
    BOUT_COLUMNS,
    Columns,
    TrackAnalysis,
    bout_row,
    joint_name,
    key_columns,
    keypoint_indices,
    track_summary,
)
from alula.core.joints import joint_angles
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats.run.rows import KEY_COLUMNS

WORLD_BOUT_COLUMNS = (*BOUT_COLUMNS, "amplitude_deg", "amplitude", "unit", "wing_base")
WORLD_MOTION_COLUMNS = (*KEY_COLUMNS, "x", "y", "z", "vx", "vy", "vz", "speed_body_lengths", "speed", "unit")
WORLD_TRACK_COLUMNS = (
    *("source", "track", "start", "end", "frames", "body_length", "body_from", "body_to"),
    *("speed_body_lengths", "speed", "unit", "bouts", "flapping_seconds", "wingbeat_hz"),
)


def world_posture_names(skeleton: Skeleton, joints: np.ndarray) -> list[str]:
    return [*KEY_COLUMNS, "head_x", "head_y", "head_z", *(joint_name(skeleton, joint) for joint in joints)]


def world_posture_columns(animals: Poses, skeleton: Skeleton, joints: np.ndarray) -> Columns:
    """The head's direction as a unit vector, since a calibration does not know which way is up; and joint angles."""
    head = head_vectors(animals.xyz, np.isfinite(animals.xyz[..., 0]), skeleton)
    length = np.linalg.norm(head, axis=-1)
    directions = head.T / np.where(length > 0, length, np.nan)
    values = [*key_columns(animals).values(), *directions, *joint_angles(animals.xyz, joints).T]
    return dict(zip(world_posture_names(skeleton, joints), values, strict=True))


def analyze_world_track(
    animals: Poses, skeleton: Skeleton, unit: str, between: tuple[str, str] | None
) -> TrackAnalysis:
    """Speed, wingbeat and its amplitude of one animal, from its rows in order of time."""
    xyz, times, on_wing = animals.xyz, animals.time, skeleton.wing_mask
    body = np.ones_like(on_wing) if on_wing.all() else ~on_wing
    ends = keypoint_indices(skeleton, between, 2) if between else body_ends(xyz, skeleton, body)
    length = length_between(xyz, ends[0], ends[1], percentile=50) if ends else np.nan  # nothing is foreshortened here
    moved = velocity(times, xyz[:, body])
    speed = np.linalg.norm(moved, axis=1)
    speeds = {"speed_body_lengths": speed / length, "speed": speed}
    path = dict(zip(("x", "y", "z", "vx", "vy", "vz"), np.hstack([centroid(xyz[:, body]), moved]).T, strict=True))

    bouts, wings = wingbeats_in_3d(times, xyz, skeleton), find_wings(xyz, skeleton)
    bases = dict.fromkeys("body centre" if wing.base is None else skeleton.names[wing.base] for wing in wings)
    rows = []
    for bout in bouts:
        angle, distance = stroke_amplitude(times, xyz, skeleton, wings, bout)
        stroke = {"amplitude_deg": angle, "amplitude": distance, "unit": unit, "wing_base": ", ".join(bases)}
        rows.append(bout_row(animals, bout) | stroke)
    summary = track_summary(animals, skeleton, ends, speeds, bouts) | {"body_length": length, "unit": f"{unit}/s"}
    return TrackAnalysis({**key_columns(animals), **path, **speeds, "unit": f"{unit}/s"}, rows, summary)
