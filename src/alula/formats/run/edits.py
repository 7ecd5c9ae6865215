"""The lines of `corrections.jsonl`: each kind of edit that a person can make to a run."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

DELETED = -2
"""In place of the track of a pose that was deleted."""

Points3d = list[tuple[float, float, float] | None]
DoubtKind = Literal["link", "break", "jump", "flip", "sides", "gap", "short", "faint"]


class _Fixed(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Event(_Fixed):
    source: str


class MovePoint(_Event):
    kind: Literal["move", "carry"] = "move"  # a carried point was placed by optical flow, from a person's nearby
    frame: int
    track: int
    keypoint: str
    position: tuple[float, float] | None  # None hides it
    xyz: Points3d | None = None  # the whole pose, lifted again


class SwapSides(_Event):
    kind: Literal["sides"] = "sides"
    frame: int
    track: int
    xyz: Points3d | None = None


class RenumberTracks(_Event):
    kind: Literal["join", "split", "swap", "delete"]
    numbers: dict[int, int | None]  # each old track's new number; None deletes it
    first: int | None = None  # frames, both included; None for no limit
    last: int | None = None

    def applied(self, frame: np.ndarray, track: np.ndarray) -> np.ndarray:
        within = frame >= (self.first or 0)
        if self.last is not None:
            within &= frame <= self.last
        result = track.copy()
        for old, new in self.numbers.items():
            result[within & (track == old)] = DELETED if new is None else new
        return result


class NameTrack(_Event):
    kind: Literal["name"] = "name"
    track: int
    name: str


class AddedPose(_Fixed):
    frame: int
    time: float | None
    box: tuple[float, float, float, float]
    score: float
    keypoints: list[tuple[float, float] | None]
    confidence: list[float]
    xyz: Points3d | None = None


class AddTrack(_Event):
    """A model's poses of an animal that a person pointed out.

    No earlier pose or edit has this track's number, so readers treat the poses as if they had been predicted.
    """

    kind: Literal["add"] = "add"
    track: int
    poses: list[AddedPose] = Field(min_length=1)


Edit = MovePoint | SwapSides | RenumberTracks | NameTrack | AddTrack


class Group(_Event):
    """Edits that are saved and undone as one."""

    kind: Literal["group"] = "group"
    edits: list[Annotated[Edit, Field(discriminator="kind")]] = Field(min_length=1)


class MarkChecked(_Event):
    """A person looked at a likely error, and found none."""

    kind: Literal["checked"] = "checked"
    doubt: DoubtKind
    frame: int
    predicted_track: int  # which no later edit changes


class Undo(_Event):
    """Takes back the source's last action."""

    kind: Literal["undo"] = "undo"


class Redo(_Event):
    kind: Literal["redo"] = "redo"


class OverlayRedrawn(_Event):
    kind: Literal["redrawn"] = "redrawn"


Action = Edit | Group | MarkChecked
Event = Action | Undo | Redo | OverlayRedrawn
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


def edits_of(action: Action) -> list[Edit]:
    if isinstance(action, Group):
        return action.edits
    return [] if isinstance(action, MarkChecked) else [action]


def to_line(event: Event) -> bytes:
    return f"{event.model_dump_json()}\n".encode()


def listed_points(points: np.ndarray) -> list:
    """(K, 2) or (K, 3) points as an edit holds them: rounded like the tables, with None for a missing one."""
    rounded, whole = points.astype(float).round(2).tolist(), np.isfinite(points).all(-1).tolist()
    return [tuple(point) if is_whole else None for point, is_whole in zip(rounded, whole, strict=True)]
