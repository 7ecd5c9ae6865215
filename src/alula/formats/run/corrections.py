"""A person's corrections to a run: a log of edits, and laying them over the predictions, which never change."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from alula.core.errors import AlulaError
from alula.core.poses import AnyPoses, PlacedBy, Poses, Visibility
from alula.core.skeleton import Skeleton
from alula.formats.run.edits import (
    DELETED,
    EVENT,
    Action,
    AddTrack,
    Edit,
    Event,
    MovePoint,
    NameTrack,
    OverlayRedrawn,
    Redo,
    RenumberTracks,
    SwapSides,
    Undo,
    edits_of,
    to_line,
)
from alula.formats.run.links import renumbered_links
from alula.formats.run.record import CORRECTIONS

CARRIED_CONFIDENCE = 0.5
"""Of a point that optical flow carried from a person's: it counts as seen, but nobody has looked at it."""


class Corrections:
    """The edits in force in a run's folder. Each refers to tracks by the numbers that the edits before it left."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / CORRECTIONS
        self.events: list[Event] = []
        self.actions: dict[str, list[Action]] = defaultdict(list)  # by source; each is one step to undo
        self.undone: dict[str, list[Action]] = defaultdict(list)  # those that can be redone, the next one last
        self.edits: dict[str, list[Edit]] = defaultdict(list)  # by source
        self.undrawn: set[str] = set()  # the sources whose overlays do not show their edits
        self._stamp = self._file_stamp()
        content = self._path.read_bytes() if self._path.is_file() else b""
        lines = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    self._take(EVENT.validate_json(line))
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
        try:
            with self._path.open("ab") as log:
                log.truncate(self._length)
                log.write(line)
                log.flush()
                os.fsync(log.fileno())
        except OSError:
            with suppress(OSError):  # an edit that was reported as failed must not turn up later
                os.truncate(self._path, self._length)
            raise
        self._length, self._ends_in_newline, self._stamp = self._length + len(line), True, self._file_stamp()
        self._take(event)

    def is_current(self) -> bool:
        """Whether the file is still as this object read or wrote it."""
        return self._stamp == self._file_stamp()

    def additions(self, source: str) -> list[AddTrack]:
        return [edit for edit in self.edits.get(source, ()) if isinstance(edit, AddTrack)]

    def renumberings(self, source: str) -> list[RenumberTracks]:
        return [edit for edit in self.edits.get(source, ()) if isinstance(edit, RenumberTracks)]

    def added(self, skeleton: Skeleton, source: str | None = None) -> Poses:
        """The poses that were added to one source or to all, in order of source and frame, before any later edit."""
        parts = [Poses.empty(skeleton)]
        for name in list(self.edits) if source is None else [source]:
            poses = Poses.concatenate([parts[0], *(self._poses_of(edit, skeleton) for edit in self.additions(name))])
            parts.append(poses.select(np.argsort(poses.frame, kind="stable")))
        return Poses.concatenate(parts)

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
            for edit in self.renumberings(name):
                track[rows] = edit.applied(frame[rows], track[rows])
        return track

    def renumbered_sources(self) -> list[str]:
        return [name for name in self.edits if self.renumberings(name)]

    def relink(self, source: np.ndarray, frame: np.ndarray, track: np.ndarray, links: np.ndarray) -> np.ndarray:
        """(N,) the corrected link confidence of each predicted row. A source's rows must all be there."""
        links = links.copy()
        for name in self.renumbered_sources():
            rows = np.flatnonzero(source == name)
            before = track[rows]
            for edit in self.renumberings(name):
                after = edit.applied(frame[rows], before)
                links[rows] = renumbered_links(links[rows], frame[rows], before, after)
                before = after
        return links

    def apply(self, poses: AnyPoses) -> AnyPoses:
        """The predicted and the `added` poses of whole sources, as corrected."""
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
                elif isinstance(edit, MovePoint | SwapSides) and first <= edit.frame <= last:
                    self.change_points(poses, rows[(frame == edit.frame) & (track == edit.track)], edit)
            poses.track[rows] = track
            for number, track_name in self.track_names(name).items():
                poses.track_name[rows[track == number]] = track_name
        return poses.select(poses.track != DELETED)

    def change_points(self, poses: Poses, rows: np.ndarray, edit: MovePoint | SwapSides) -> None:
        """Make the edit in these rows, in place."""
        if edit.xyz is not None and len(edit.xyz) != len(poses.skeleton):
            raise AlulaError(f"{self._path}: its edit of frame {edit.frame} does not fit the run's skeleton")
        poses.xyz[rows] = np.nan if edit.xyz is None else _filled(edit.xyz, 3)
        if isinstance(edit, SwapSides):
            for column in (poses.keypoints, poses.confidence, poses.visibility, poses.placed_by):
                column[rows] = column[rows][:, poses.skeleton.flip_order]
            return
        [keypoint] = poses.skeleton.indices([edit.keypoint])
        if keypoint < 0:
            raise AlulaError(f"{self._path}: its move of {edit.keypoint!r} does not fit the run's skeleton")
        hidden, carried = edit.position is None, edit.kind == "carry"
        poses.keypoints[rows, keypoint] = np.nan if edit.position is None else edit.position
        poses.confidence[rows, keypoint] = 0 if hidden else CARRIED_CONFIDENCE if carried else 1
        poses.visibility[rows, keypoint] = Visibility.HIDDEN if hidden else Visibility.VISIBLE
        poses.placed_by[rows, keypoint] = PlacedBy.MODEL if carried else PlacedBy.PERSON

    def _poses_of(self, edit: AddTrack, skeleton: Skeleton) -> Poses:
        added, no_3d = edit.poses, [None] * len(skeleton)
        counts = {len(each) for pose in added for each in (pose.keypoints, pose.confidence, pose.xyz or no_3d)}
        if counts != {len(skeleton)}:
            raise AlulaError(f"{self._path}: its added track {edit.track} does not fit the run's skeleton")
        return Poses(
            np.array([_filled(pose.keypoints, 2) for pose in added]),
            np.array([pose.confidence for pose in added]),
            np.array([pose.box for pose in added]),
            skeleton,
            source=np.full(len(added), edit.source, object),
            frame=np.array([pose.frame for pose in added]),
            time=np.array([pose.time for pose in added], float),
            track=np.full(len(added), edit.track),
            score=np.array([pose.score for pose in added]),
            xyz=np.array([_filled(pose.xyz or no_3d, 3) for pose in added]),
        )

    def _file_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _take(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, OverlayRedrawn):
            self.undrawn.discard(event.source)
            return
        actions, undone, edits = self.actions[event.source], self.undone[event.source], self.edits[event.source]
        count = len(edits)
        if isinstance(event, Undo):
            if actions:
                undone.append(actions.pop())
                del edits[count - len(edits_of(undone[-1])) :]
        elif isinstance(event, Redo):
            if undone:
                actions.append(undone.pop())
                edits += edits_of(actions[-1])
        else:
            undone.clear()
            actions.append(event)
            edits += edits_of(event)
        if len(edits) != count:
            self.undrawn.add(event.source)


def _filled(points: list, axes: int) -> list[tuple[float, ...]]:
    return [point or (np.nan,) * axes for point in points]
