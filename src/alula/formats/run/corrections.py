"""A person's corrections to a run: a log of edits, and laying them over the predictions, which never change."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from alula.core.errors import AlulaError
from alula.core.poses import PlacedBy, Poses, Visibility
from alula.formats.run.links import relinked
from alula.formats.run.record import CORRECTIONS

AnyPoses = TypeVar("AnyPoses", bound=Poses)

DELETED = -2
"""In place of the track of a pose that was deleted."""


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    source: str


class MovePoint(_Event):
    kind: Literal["move"] = "move"
    frame: int
    track: int
    keypoint: str
    position: tuple[float, float] | None  # None hides it
    xyz: list[tuple[float, float, float] | None] | None = None  # the whole pose, lifted again


class RenumberTracks(_Event):
    kind: Literal["join", "split", "swap", "delete"]
    numbers: dict[int, int | None]  # each old track's new number; None deletes it
    first: int | None = None  # frames, both included; None for no limit
    last: int | None = None

    def applied(self, frame: np.ndarray, track: np.ndarray) -> np.ndarray:
        within = (frame >= (self.first or 0)) & (frame <= (np.inf if self.last is None else self.last))
        result = track.copy()
        for old, new in self.numbers.items():
            result[within & (track == old)] = DELETED if new is None else new
        return result


class NameTrack(_Event):
    kind: Literal["name"] = "name"
    track: int
    name: str


class Undo(_Event):
    """Takes back the source's last edit."""

    kind: Literal["undo"] = "undo"


class OverlayRedrawn(_Event):
    kind: Literal["redrawn"] = "redrawn"


Edit = MovePoint | RenumberTracks | NameTrack
Event = Edit | Undo | OverlayRedrawn
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


class Corrections:
    """The edits in force in a run's folder. Each refers to tracks by the numbers that the edits before it left."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / CORRECTIONS
        self.events: list[Event] = []
        self.edits: dict[str, list[Edit]] = defaultdict(list)  # by source
        self.undrawn: set[str] = set()  # the sources whose overlays do not show their edits
        content = self._path.read_bytes() if self._path.is_file() else b""
        lines = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    self._take(_EVENT.validate_json(line))
            except ValidationError as error:
                if number < len(lines):
                    cause = error.errors()[0]["msg"]
                    raise AlulaError(f"{self._path}, line {number}: is no correction: {cause}") from None
                content = content.removesuffix(line)  # an interruption tore it, so it was never confirmed
        self._length, self._ends_in_newline = len(content), content.endswith(b"\n") or not content

    def __bool__(self) -> bool:
        return any(self.edits.values())

    def append(self, event: Event) -> None:
        """Add an event, and return once it is on disk. The caller holds the run's lock."""
        line = b"\n" * (not self._ends_in_newline) + to_line(event)
        with self._path.open("ab") as log:
            log.truncate(self._length)
            log.write(line)
            log.flush()
            os.fsync(log.fileno())
        self._length, self._ends_in_newline = self._length + len(line), True
        self._take(event)

    def track_names(self, source: str) -> dict[int, str]:
        """A name belongs to a number. A join hands it on, unless the track that remains has its own."""
        names: dict[int, str] = {}
        for edit in self.edits.get(source, ()):
            if isinstance(edit, NameTrack):
                names[edit.track] = edit.name
            elif isinstance(edit, RenumberTracks) and edit.kind == "join":
                for old, new in edit.numbers.items():
                    if (name := names.pop(old, "")) and new is not None and not names.get(new):
                        names[new] = name
        return names

    def renumber(self, source: np.ndarray, frame: np.ndarray, track: np.ndarray) -> np.ndarray:
        """(N,) the corrected track of each row, or `DELETED`."""
        track = track.copy()
        for name in self.edits.keys() & set(source.tolist()):
            rows = source == name
            for edit in self._renumberings(name):
                track[rows] = edit.applied(frame[rows], track[rows])
        return track

    def renumbered_sources(self) -> list[str]:
        return [name for name in self.edits if self._renumberings(name)]

    def relink(self, source: np.ndarray, frame: np.ndarray, track: np.ndarray, links: np.ndarray) -> np.ndarray:
        """(N,) the corrected link confidence of each predicted row. A source's rows must all be there."""
        links = links.copy()
        for name in self.renumbered_sources():
            rows = np.flatnonzero(source == name)
            before = track[rows]
            for edit in self._renumberings(name):
                after = edit.applied(frame[rows], before)
                involved = np.isin(before, [*edit.numbers, *(new for new in edit.numbers.values() if new is not None)])
                own = rows[involved]
                links[own] = relinked(links[own], frame[own], before[involved], after[involved])
                before = after
        return links

    def apply(self, poses: AnyPoses) -> AnyPoses:
        """The predicted poses of whole sources, as corrected."""
        links = self.relink(poses.source, poses.frame, poses.track, poses.link_confidence)
        return self.apply_to_part(replace(poses, link_confidence=links))

    def apply_to_part(self, poses: AnyPoses) -> AnyPoses:
        """Predicted poses from any part of the run, as corrected, but for their link confidences."""
        edited = [name for name in set(poses.source.tolist()) if self.edits.get(name)]
        if not edited:
            return poses
        poses = poses.select(np.arange(len(poses)))  # a copy
        for name in edited:
            rows = np.flatnonzero(poses.source == name)
            frame, track = poses.frame[rows], poses.track[rows]
            first, last = frame.min(), frame.max()
            for edit in self.edits[name]:
                if isinstance(edit, RenumberTracks):
                    track = edit.applied(frame, track)
                elif isinstance(edit, MovePoint) and first <= edit.frame <= last:
                    self.move(poses, rows[(frame == edit.frame) & (track == edit.track)], edit)
            poses.track[rows] = track
            for number, track_name in self.track_names(name).items():
                poses.track_name[rows[track == number]] = track_name
        return poses.select(poses.track != DELETED)

    def move(self, poses: Poses, rows: np.ndarray, edit: MovePoint) -> None:
        """Make the move in these rows, in place."""
        [keypoint] = poses.skeleton.indices([edit.keypoint])
        if keypoint < 0 or (edit.xyz is not None and len(edit.xyz) != len(poses.skeleton)):
            raise AlulaError(f"{self._path}: its move of {edit.keypoint!r} does not fit the run's skeleton")
        hidden = edit.position is None
        poses.keypoints[rows, keypoint] = np.nan if edit.position is None else edit.position
        poses.confidence[rows, keypoint] = 0 if hidden else 1
        poses.visibility[rows, keypoint] = Visibility.HIDDEN if hidden else Visibility.VISIBLE
        poses.placed_by[rows, keypoint] = PlacedBy.PERSON
        poses.xyz[rows] = np.nan if edit.xyz is None else [point or (np.nan,) * 3 for point in edit.xyz]

    def _renumberings(self, source: str) -> list[RenumberTracks]:
        return [edit for edit in self.edits[source] if isinstance(edit, RenumberTracks)]

    def _take(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, OverlayRedrawn):
            self.undrawn.discard(event.source)
            return
        self.undrawn.add(event.source)
        if isinstance(event, Undo):
            del self.edits[event.source][-1:]
        else:
            self.edits[event.source].append(event)


def to_line(event: Event) -> bytes:
    return f"{event.model_dump_json()}\n".encode()
