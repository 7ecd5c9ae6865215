"""The columns of the tables that have a row for each pose: posture and motion."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alula.analysis.motion import body_path, centroid, lengths, path_velocity, unit_vectors
from alula.analysis.posture import azimuth_elevation, direction, head_vectors
from alula.analysis.window import Window
from alula.core.errors import AlulaError
from alula.core.joints import joint_angles
from alula.core.poses import Poses, State
from alula.core.skeleton import Skeleton

Columns = dict[str, Any]

UNSEEN = "no keypoint of the body was seen"
ALONE = "the body was not seen in the frames around this one"


@dataclass(frozen=True)
class Scale:
    """What turns pixels into real units: the animal's known length, or the size of a pixel where it moves.

    Attributes:
        length: The animal's real length, the same for every track.
        between: The two keypoints that the length lies between. By default the front and the tail.
        pixel_size: Instead of `length`: the real size of a pixel, from a ruler in view.
        unit: The unit of either.
    """

    length: float | None = None
    between: tuple[str, str] | None = None
    pixel_size: float | None = None
    unit: str = "m"

    def __post_init__(self) -> None:
        if self.length is not None and self.pixel_size is not None:
            raise AlulaError("give a known length or a pixel size, not both")
        if not all(0 < value < np.inf for value in (self.length, self.pixel_size) if value is not None):
            raise AlulaError("a known length or pixel size must be a positive number")


def posture_columns(animals: Poses, skeleton: Skeleton, joints: np.ndarray) -> Columns:
    """Head direction and joint angles, which need no track and so serve photos too."""
    seen = animals.state == State.SEEN
    # With the poses innermost, angles take half the time.
    points, xyz = (
        np.asfortranarray(np.where(seen[..., None], each, np.nan)) for each in (animals.keypoints, animals.xyz)
    )
    head = head_vectors(np.where(seen[..., None], points, animals.xyz[..., :2]), seen, skeleton)
    azimuth, elevation = azimuth_elevation(head_vectors(animals.xyz, seen, skeleton))
    in_depth = joint_angles(xyz, joints)
    return {
        **_key_columns(animals),
        "head_direction": direction(head),
        "head_azimuth_3d": azimuth,
        "head_elevation_3d": elevation,
        **dict(zip(joint_names(skeleton, joints), joint_angles(points, joints).T, strict=True)),
        **dict(zip(joint_names(skeleton, joints, "_3d"), in_depth.T, strict=True)),
    }


def world_posture_columns(animals: Poses, skeleton: Skeleton, joints: np.ndarray) -> Columns:
    """The head's direction as a unit vector, since a calibration does not know which way is up; and joint angles."""
    head = unit_vectors(head_vectors(animals.xyz, np.isfinite(animals.xyz[..., 0]), skeleton))
    return {
        **_key_columns(animals),
        **dict(zip(("head_x", "head_y", "head_z"), head.T, strict=True)),
        **dict(zip(joint_names(skeleton, joints), joint_angles(animals.xyz, joints).T, strict=True)),
    }


def joint_names(skeleton: Skeleton, joints: np.ndarray, suffix: str = "") -> list[str]:
    return ["-".join(skeleton.names[index] for index in joint) + suffix for joint in joints]


def motion_columns(window: Window, pixel_size: float) -> Columns:
    """Of the core's rows. In the world, `pixel_size` is 1."""
    rows, times = window.rows, window.times
    moved = path_velocity(times, window.path, window.shots)
    speed = lengths(moved)
    columns = {
        "frame": rows["frame"],
        "time": times,
        "speed_body_lengths": speed / window.build.length,
        "speed": speed * pixel_size,
        "nearest_neighbour": rows["neighbour"] * pixel_size,
    }
    centre, image_speed = window.centroid, speed
    if not window.camera.is_fixed:
        body = window.image_points[:, window.anatomy.body]
        centre = centroid(body)
        image_speed = lengths(path_velocity(times, np.where(np.isnan(centre), np.nan, body_path(times, body))))
    columns |= dict(zip("xyz", centre.T, strict=False)) | {"note": _why_no_speed(window, speed, image_speed)}
    if centre.shape[1] == 3:
        columns |= dict(zip(("vx", "vy", "vz"), moved.T, strict=True))
    else:
        columns |= dict(zip(("scene_x", "scene_y"), window.anchored(window.centroid).T, strict=True))
        columns |= {"heading": direction(moved), "speed_px": speed, "image_speed_px": image_speed}
        columns["nearest_neighbour_px"] = rows["neighbour"]
    return {name: values[window.core] for name, values in columns.items()}


def _why_no_speed(window: Window, speed: np.ndarray, image_speed: np.ndarray) -> np.ndarray:
    notes = np.full(len(speed), "", object)
    notes[np.isnan(speed)] = ALONE
    notes[np.isnan(window.path[:, 0])] = UNSEEN
    if (by_camera := np.isnan(speed) & np.isfinite(image_speed)).any():
        frames = window.rows["frame"][by_camera]
        into, out_of = window.camera.reasons(frames), window.camera.reasons(frames + 1)
        notes[by_camera] = np.where(into != "", into, np.where(out_of != "", out_of, ALONE))
    return notes


def _key_columns(animals: Poses) -> Columns:
    track = np.where(animals.track >= 0, animals.track, np.nan)
    return {"source": animals.source, "frame": animals.frame, "time": animals.time, "track": track}
