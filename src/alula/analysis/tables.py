"""The rows that `alula analyze` writes, as columns of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alula.analysis.motion import body_ends, centroid, length_between, velocity
from alula.analysis.posture import azimuth_elevation, direction, head_vectors
from alula.analysis.wingbeat import Bout, wingbeats
from alula.core.errors import AlulaError
from alula.core.joints import joint_angles
from alula.core.poses import Poses, State
from alula.core.skeleton import Skeleton
from alula.formats.run.rows import KEY_COLUMNS

Columns = dict[str, Any]

TOO_FAST = "too near the frame rate's limit: film faster"
BOUT_COLUMNS = (
    *("source", "track", "bout", "start", "end", "frequency_hz", "uncertainty_hz"),
    *("beats", "explained", "frame_rate", "alias_hz", "note"),
)
MOTION_COLUMNS = (*KEY_COLUMNS, "x", "y", "heading", "speed_px", "speed_body_lengths", "speed", "unit")
TRACK_COLUMNS = (
    *("source", "track", "start", "end", "frames", "body_length_px", "body_from", "body_to", "pixel_size"),
    *("speed_px", "speed_body_lengths", "speed", "unit", "bouts", "flapping_seconds", "wingbeat_hz"),
)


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


@dataclass(frozen=True)
class TrackAnalysis:
    """One animal's rows in the motion, wingbeats and tracks tables."""

    motion: Columns
    bouts: list[Columns]
    summary: Columns


def keypoint_indices(skeleton: Skeleton, names: Sequence[str], count: int) -> list[int]:
    """The positions of exactly `count` different keypoints that a user named."""
    found: list[int] = skeleton.indices(names).tolist()
    if len(set(found)) != count or len(found) != count or -1 in found:
        raise AlulaError(f"{', '.join(names)}: expected {count} different keypoints among {', '.join(skeleton.names)}")
    return found


def posture_columns(animals: Poses, skeleton: Skeleton, joints: np.ndarray) -> Columns:
    """Head direction and joint angles, which need no track and so serve photos too."""
    points, seen = animals.seen_keypoints, animals.state == State.SEEN
    head = head_vectors(np.where(seen[..., None], points, animals.xyz[..., :2]), seen, skeleton)
    azimuth, elevation = azimuth_elevation(head_vectors(animals.xyz, seen, skeleton))
    in_depth = joint_angles(np.where(seen[..., None], animals.xyz, np.nan), joints)
    values = [
        *key_columns(animals).values(),
        direction(head),
        azimuth,
        elevation,
        *joint_angles(points, joints).T,
        *in_depth.T,
    ]
    return dict(zip(posture_names(skeleton, joints), values, strict=True))


def joint_name(skeleton: Skeleton, joint: np.ndarray) -> str:
    return "-".join(skeleton.names[index] for index in joint)


def posture_names(skeleton: Skeleton, joints: np.ndarray) -> list[str]:
    angles = [joint_name(skeleton, joint) + suffix for suffix in ("", "_3d") for joint in joints]
    return [*KEY_COLUMNS, "head_direction", "head_azimuth_3d", "head_elevation_3d", *angles]


def analyze_track(animals: Poses, skeleton: Skeleton, scale: Scale) -> TrackAnalysis:
    """Speed and wingbeat of one animal, from its rows in order of time."""
    points, times, wings = animals.seen_keypoints, animals.time, skeleton.wing_mask
    body = np.ones_like(wings) if wings.all() else ~wings
    ends = keypoint_indices(skeleton, scale.between, 2) if scale.between else body_ends(points, skeleton, body)
    length = length_between(points, *ends) if ends else np.nan
    pixel_size = scale.pixel_size or (scale.length or np.nan) / length
    moved = velocity(times, points[:, body])
    speed, (x, y) = np.linalg.norm(moved, axis=1), centroid(points[:, body]).T
    speeds = {"speed_px": speed, "speed_body_lengths": speed / length, "speed": speed * pixel_size}
    unit = f"{scale.unit}/s" if np.isfinite(pixel_size) else ""

    bouts = wingbeats(times, points, skeleton)
    summary = track_summary(animals, skeleton, ends, speeds, bouts)
    summary |= {"body_length_px": length, "pixel_size": pixel_size, "unit": unit}
    motion = {**key_columns(animals), "x": x, "y": y, "heading": direction(moved), **speeds, "unit": unit}
    return TrackAnalysis(motion, [bout_row(animals, bout) for bout in bouts], summary)


def track_summary(
    animals: Poses, skeleton: Skeleton, ends: Sequence[int] | None, speeds: Columns, bouts: Sequence[Bout]
) -> Columns:
    """What a track's row holds in pixels and in the world alike."""
    measured = [bout for bout in bouts if not bout.refused]
    spans = [bout.end - bout.start for bout in measured]
    return {
        "source": animals.source[0],
        "track": animals.track[0],
        "start": animals.time[0],
        "end": animals.time[-1],
        "frames": len(animals),
        **dict(zip(("body_from", "body_to"), [skeleton.names[end] for end in ends] if ends else ["", ""], strict=True)),
        **{name: np.nanmean(values) if np.isfinite(values).any() else np.nan for name, values in speeds.items()},
        "bouts": len(bouts),
        "flapping_seconds": sum(bout.end - bout.start for bout in bouts),
        "wingbeat_hz": np.average([bout.frequency for bout in measured], weights=spans) if measured else np.nan,
    }


def key_columns(animals: Poses) -> Columns:
    track = [number if number >= 0 else None for number in animals.track.tolist()]
    return {"source": animals.source, "frame": animals.frame, "time": animals.time, "track": np.array(track, object)}


def bout_row(animals: Poses, bout: Bout) -> Columns:
    return {
        "source": animals.source[0],
        "track": animals.track[0],
        "start": bout.start,
        "end": bout.end,
        "frequency_hz": bout.frequency,
        "uncertainty_hz": bout.uncertainty,
        "beats": bout.frequency * (bout.end - bout.start),
        "explained": bout.explained,
        "frame_rate": bout.frame_rate,
        "alias_hz": bout.frame_rate - bout.frequency,
        "note": TOO_FAST if bout.refused else "",
    }
