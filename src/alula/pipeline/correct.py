"""Correcting a run: moving points, adding animals, and joining, splitting, swapping, naming and deleting tracks."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from alula.core.arguments import as_numbers
from alula.core.errors import AlulaError
from alula.core.labels import UNIQUE
from alula.core.poses import ASSUMED_FPS, PlacedBy, Poses
from alula.core.settings import validate
from alula.detection.instances import estimate, to_poses
from alula.formats.run import load_run
from alula.formats.run.corrected_source import CorrectedSource
from alula.formats.run.corrections import Corrections
from alula.formats.run.edits import (
    Action,
    AddedPose,
    AddTrack,
    Edit,
    Group,
    MarkChecked,
    MovePoint,
    NameTrack,
    OverlayRedrawn,
    Points3d,
    Redo,
    RenumberTracks,
    SwapSides,
    Undo,
    listed_points,
)
from alula.formats.run.record import SOURCES
from alula.formats.run.source_table import SourceTable
from alula.formats.run.writer import locked
from alula.lifting import can_lift
from alula.lifting.poses import lift_tracks
from alula.pipeline.doubts import Doubt, Postures, find_doubts
from alula.pipeline.following import follow_animal, follow_point
from alula.pipeline.run_footage import RunFootage
from alula.report import write_report

if TYPE_CHECKING:
    from alula.pipeline.model import Model

MAX_FRAMES_AN_EDIT = 1000
"""In which one edit may change keypoints, or each way from its frame."""

_WAIT_S = 5  # for another editor to finish its edit
_MAX_NAME_LENGTH = 100

log = logging.getLogger(__name__)


def correct(folder: str | Path, source: str | None = None) -> "Editor":
    """Open one photo or video of a run for correcting.

    The predictions never change. Each edit is added to the run's `corrections.jsonl` at once, and everything that
    reads the run applies it. Use the editor in a `with` block to redraw the overlay and the report at its end.

    Args:
        folder: A folder that `alula predict` or `alula lift` wrote.
        source: The photo or video, as the tables name it. It may be left out if the run has only one.

    Raises:
        AlulaError: If the folder holds no run, or no such source.
    """
    return Editor(Path(folder), source)


class Editor:
    """Edits one source of a run. Tracks are given by number or name, and ranges of frames include both ends.

    An edit that does not fit the poses raises `AlulaError` and changes nothing.

    Attributes:
        source: The photo or video.
        corrected: Its poses and tracks as they stand, a range of frames at a time.
    """

    def __init__(self, folder: Path, source: str | None) -> None:
        self._run = load_run(folder, corrected=False)
        if source is None and len(self._run.sources) != 1:
            names = ", ".join(each.name for each in self._run.sources[:8])
            raise AlulaError(f"{folder}: has {len(self._run.sources):,} sources, so name one, such as {names}")
        self.source = self._run.sources[0] if source is None else self._run.source(source)
        self._name, self._table = self.source.name, SourceTable(self._run, self.source.name)
        self.corrected, self._footage = CorrectedSource(self._table), RunFootage(self._run, self.source)
        self._journal_time = (folder / SOURCES).stat().st_mtime_ns

    @property
    def poses(self) -> Poses:
        """The source's poses with every edit so far."""
        return load_run(self._run.folder).load_poses(self._name)

    def doubts(self) -> list[Doubt]:
        """The likely errors that remain, worst first."""
        source, postures = CorrectedSource(self._table, with_links=True), Postures(self._table)
        list(postures.scan())
        return find_doubts(source, postures.corrected(source))

    def mark_checked(self, doubt: Doubt) -> None:
        """Take one of `doubts` off the list, as no error."""
        fields = {"source": self._name, "doubt": doubt.kind, "frame": doubt.frame}
        with self._editing() as corrections:
            corrections.append(validate(MarkChecked, fields | {"predicted_track": doubt.predicted_track}, self._name))

    def move_point(self, frame: int, track: int | str, keypoint: str, position: tuple[float, float] | None) -> None:
        """Put a keypoint at x, y in pixels, or with None mark it as hidden. The pose's 3D is estimated again."""
        name = self._run.skeleton.names[self._keypoint(keypoint)]
        point = None if position is None else as_numbers(position, "a position").tolist()
        with self._editing():
            pose = self._poses_of(track, frame, frame)
            fields = {"source": self._name, "frame": frame, "track": int(pose.track[0]), "keypoint": name}
            self._change_points(pose, [validate(MovePoint, fields | {"position": point}, self._name)])

    def carry_point(self, frame: int, track: int | str, keypoint: str, frames: int = 10) -> range:
        """Follow a keypoint from `frame` by optical flow, up to so many `frames` each way. Returns the frames covered.

        It stops where the flow is unsure, the animal is absent, or a person has set that keypoint.
        """
        index = self._keypoint(keypoint)
        with self._editing():
            start = self._poses_of(track, frame, frame)
            if not start.placed[0, index]:
                raise AlulaError(f"{self._name}: {keypoint} has no position in frame {frame}, so place it first")
            nearby = self._poses_of(track, frame - _checked_reach(frames), frame + frames)
            free = set(nearby.frame[nearby.placed_by[:, index] != PlacedBy.PERSON].tolist())
            found: dict[int, np.ndarray] = {}
            for way in self._ways_from(frame, frames):
                numbers = list(takewhile(free.__contains__, way))
                points = follow_point(self.picture(frame), start.keypoints[0, index], map(self.picture, numbers))
                found |= dict(zip(numbers, points, strict=False))
            if not found:
                raise AlulaError(f"{self._name}: {keypoint} could not be followed from frame {frame}")
            fields = {"source": self._name, "kind": "carry", "track": int(start.track[0]), "keypoint": keypoint}
            edits = [
                validate(MovePoint, fields | {"frame": number, "position": point.round(2).tolist()}, self._name)
                for number, point in sorted(found.items())
            ]
            self._change_points(nearby.select(frame=found), edits)
            return range(min(frame, *found), max(frame, *found) + 1)

    def swap_sides(self, track: int | str, first: int, last: int | None = None) -> None:
        """Exchange an animal's left and right keypoints in frame `first`, or from there to `last`."""
        if not self._run.skeleton.pairs:
            raise AlulaError(f"{self._name}: its skeleton has no left and right keypoints")
        last = first if last is None else last
        _checked_reach(abs(last - first))
        with self._editing():
            poses = self._poses_of(track, first, last)
            number = int(poses.track[0])
            edits = [SwapSides(source=self._name, frame=frame, track=number) for frame in poses.frame.tolist()]
            self._change_points(poses, edits)

    def add_animal(
        self, frame: int, box: Sequence[float], model: "Model", frames: int = 0, track: int | str | None = None
    ) -> int:
        """Let a model find the keypoints of a missed animal in `box`, and return the animal's track.

        It is followed for up to so many `frames` each way, until it is lost or meets a pose that the run has.
        It becomes a new track, unless it is to fill a gap of `track`.
        """
        skeleton = self._run.skeleton
        if model.skeleton.names != skeleton.names:
            raise AlulaError(f"{self._name}: that model's keypoints are not the run's")
        with self._editing():
            target = None if track is None else self._number(track)
            taken = set() if target is None else set(self._frames(target).tolist())
            if frame in taken:
                raise AlulaError(f"{self._name}: track {track!r} already has a pose in frame {frame}")
            image = self.picture(frame)
            [start] = estimate(model.estimator, image, model.predict(image, [box]).boxes)
            found = {frame: replace(start, box=np.array(box, float))}
            for way in self._ways_from(frame, _checked_reach(frames)):
                numbers = list(takewhile(lambda number: number not in taken, way))
                ahead = ((self.picture(number), self.corrected.poses(number, number)) for number in numbers)
                followed = follow_animal(model.estimator, found[frame], image, ahead, self.source.fps or ASSUMED_FPS)
                found |= dict(zip(numbers, followed, strict=False))
            addition = self._addition(to_poses([found[number] for number in sorted(found)], skeleton), sorted(found))
            if target is None:
                self._append([addition])
                return addition.track
            self._append([addition, self._renumbering("join", {addition.track: target})])
            return target

    def join_tracks(self, track: int | str, other: int | str, drop_shared: bool = False) -> None:
        """Make `other` a part of `track`. They must never share a frame, unless `drop_shared` deletes `other` there."""
        with self._editing():
            keep, merge = self._number(track), self._number(other)
            frames = self._frames(merge)
            is_shared = np.isin(frames, self._frames(keep))
            if len(shared := frames[is_shared]) and (keep == merge or not drop_shared):
                raise AlulaError(
                    f"{self._name}: tracks {keep} and {merge} are both in {len(shared):,} frames, from "
                    f"{shared[0]} to {shared[-1]}. Delete one of them there first"
                )
            starts, stops = np.flatnonzero(np.diff(is_shared, prepend=False, append=False)).reshape(-1, 2).T
            stretches = zip(frames[starts].tolist(), frames[stops - 1].tolist(), strict=True)
            deletions = [self._renumbering("delete", {merge: None}, first, last) for first, last in stretches]
            self._append([*deletions, self._renumbering("join", {merge: keep})])

    def split_track(self, track: int | str, frame: int) -> int:
        """Give the track a new number from `frame` on, and return that number."""
        with self._editing() as corrections:
            number, new_number = self._number(track), self._unused_number()
            frames = self._frames(number)
            if not frames.min() < frame <= frames.max():
                raise AlulaError(f"{self._name}: track {number} runs from frame {frames.min()} to {frames.max()}")
            corrections.append(self._renumbering("split", {number: new_number}, frame))
            return new_number

    def swap_tracks(
        self, track: int | str, other: int | str, first: int | None = None, last: int | None = None
    ) -> None:
        """Exchange two tracks' poses from frame `first` to `last`, or by default throughout."""
        with self._editing():
            one, two = self._number(track), self._number(other)
            self._append_if_it_changes(self._renumbering("swap", {one: two, two: one}, first, last))

    def delete_track(self, track: int | str, first: int | None = None, last: int | None = None) -> None:
        """Remove a track's poses from frame `first` to `last`, or by default all of them."""
        with self._editing():
            self._append_if_it_changes(self._renumbering("delete", {self._number(track): None}, first, last))

    def name_track(self, track: int | str, name: str) -> None:
        """Give a track a name that no other in this source has, or with "" take its name away."""
        if not (isinstance(name, str) and name.isprintable() and len(name) <= _MAX_NAME_LENGTH):
            raise AlulaError(f"a track's name is one line of at most {_MAX_NAME_LENGTH} characters, not {name!r}")
        if name == UNIQUE:
            raise AlulaError(f'DeepLabCut keeps the name "{name}" for points that belong to no animal; choose another')
        with self._editing() as corrections:
            number = self._number(track)
            if self._named(name) not in (None, number):
                raise AlulaError(f"{self._name}: another track is called {name!r}. Join them if they are one")
            corrections.append(NameTrack(source=self._name, track=number, name=name))

    def undo(self) -> Action:
        """Take back the source's last edit, and return it."""
        with self._editing() as corrections:
            if not corrections.actions[self._name]:
                raise AlulaError(f"{self._name}: has no correction to undo")
            corrections.append(Undo(source=self._name))
            return corrections.undone[self._name][-1]

    def redo(self) -> Action:
        """Make the edit that was last undone again, and return it."""
        with self._editing() as corrections:
            if not corrections.undone[self._name]:
                raise AlulaError(f"{self._name}: has no correction to redo")
            corrections.append(Redo(source=self._name))
            return corrections.actions[self._name][-1]

    def picture(self, frame: int) -> np.ndarray:
        """The (H, W, 3) RGB image of a frame that the run read."""
        return self._footage.picture(frame, self._table.time_of(frame))

    def prepare_seeking(self) -> None:
        """Do now what the first far `picture` would wait for. Another thread may call this."""
        self._footage.prepare_seeking()

    def redraw(self) -> None:
        """Draw the overlay and the report again, so that they show the edits."""
        self.redraw_overlay()
        with self._editing():
            write_report(self._run.folder)

    def redraw_overlay(self) -> None:
        """Draw the overlay again, if there is one and it lacks an edit."""
        with self._editing() as corrections:
            if self.source.overlay and self._name in corrections.undrawn:
                try:
                    self._footage.draw_overlay(self.source.overlay, lambda frame: self.corrected.poses(frame, frame))
                    corrections.append(OverlayRedrawn(source=self._name))
                except AlulaError as error:
                    log.warning(f"The overlay still shows the uncorrected poses: {error}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.redraw()

    @contextmanager
    def _editing(self) -> Iterator[Corrections]:
        """The corrections as they are on disk now, since another editor may have added some."""
        folder = self._run.folder
        with locked(folder, _WAIT_S):
            if (journal_time := (folder / SOURCES).stat().st_mtime_ns) != self._journal_time:
                run = load_run(folder, corrected=False)
                source = run.source(self._name)
                if source.digest != self.source.digest or run.settings != self._run.settings:
                    raise AlulaError(f"{folder}: {source.name} was predicted again since it was opened. Open it again")
                self.source, self._journal_time = source, journal_time
                self._table = SourceTable(run, self._name)  # its rows move when another source is read again
                self.corrected, self._footage = CorrectedSource(self._table), RunFootage(run, source)
            self.corrected.refresh()
            yield self.corrected.corrections

    def _keypoint(self, name: str) -> int:
        skeleton = self._run.skeleton
        if (index := int(skeleton.indices([name])[0])) < 0:
            raise AlulaError(f"there is no keypoint {name!r}; the keypoints are {', '.join(skeleton.names)}")
        return index

    def _frames(self, track: int) -> np.ndarray:
        outline = self.corrected.outline()
        return np.asarray(outline.frame[outline.track == track])

    def _named(self, name: str) -> int | None:
        """The track that has this name and a pose."""
        bearers = (number for number, each in self.corrected.track_names().items() if each == name)
        return next((number for number in bearers if len(self._frames(number))), None)

    def _number(self, track: int | str) -> int:
        number, tracks = self._named(track) if isinstance(track, str) else track, self.corrected.outline().track
        if number is None or number < 0 or not (tracks == number).any():
            present = np.unique(tracks[tracks >= 0])[:20].tolist()
            raise AlulaError(f"{self._name}: has no track {track!r}; its tracks are {present}")
        return int(number)

    def _unused_number(self) -> int:
        edits = self.corrected.corrections.renumberings(self._name)
        renumbered = (new or 0 for edit in edits for new in edit.numbers.values())
        return max([int(self.corrected.uncorrected()[0].track.max(initial=-1)), *renumbered]) + 1

    def _poses_of(self, track: int | str, first: int, last: int) -> Poses:
        poses = self.corrected.poses(first, last).select(track=self._number(track))
        if not len(poses):
            frames = f"frame {first}" if first == last else f"frames {first} to {last}"
            raise AlulaError(f"{self._name}: track {track!r} has no pose in {frames}")
        return poses

    def _ways_from(self, frame: int, reach: int) -> tuple[list[int], list[int]]:
        """The run's frames before this one and after it, the nearest first."""
        frames = self._table.frames
        return frames[frames < frame][::-1][:reach].tolist(), frames[frames > frame][:reach].tolist()

    def _renumbering(
        self,
        kind: Literal["join", "split", "swap", "delete"],
        numbers: dict[int, int | None],
        first: int | None = None,
        last: int | None = None,
    ) -> RenumberTracks:
        fields = {"source": self._name, "kind": kind, "numbers": numbers, "first": first, "last": last}
        return validate(RenumberTracks, fields, self._name)

    def _addition(self, poses: Poses, frames: list[int]) -> AddTrack:
        times = np.array([self._table.time_of(frame) for frame in frames])
        poses = replace(poses, frame=np.array(frames), time=times, track=np.zeros(len(poses), int))
        added = [
            AddedPose(
                frame=frames[row],
                time=None if np.isnan(times[row]) else times[row],
                box=poses.boxes[row].round(2).tolist(),
                score=round(poses.score[row], 4),
                keypoints=listed_points(poses.keypoints[row]),
                confidence=np.nan_to_num(poses.confidence[row]).round(4).tolist(),
                xyz=xyz,
            )
            for row, xyz in enumerate(self._lifted(poses))
        ]
        return AddTrack(source=self._name, track=self._unused_number(), poses=added)

    def _change_points(self, poses: Poses, edits: Sequence[MovePoint | SwapSides]) -> None:
        """Save an edit for each of the poses, with the 3D that it leads to."""
        for row, edit in enumerate(edits):
            self.corrected.corrections.change_points(poses, np.array([row]), edit)
        lifted = zip(edits, self._lifted(poses), strict=False)
        self._append([edit.model_copy(update={"xyz": xyz}) for edit, xyz in lifted])

    def _append(self, edits: list[Edit]) -> None:
        self.corrected.corrections.append(edits[0] if len(edits) == 1 else Group(source=self._name, edits=edits))

    def _append_if_it_changes(self, edit: RenumberTracks) -> None:
        outline = self.corrected.outline()
        if (edit.applied(outline.frame, outline.track) == outline.track).all():
            raise AlulaError(f"{self._name}: that {edit.kind} would change no pose")
        self._append([edit])

    def _lifted(self, poses: Poses) -> list[Points3d | None]:
        method = self._run.settings.get("method", "anatomical")
        if not (self._run.settings.get("lift", True) and can_lift(poses.skeleton, method)):
            return [None] * len(poses)
        return [listed_points(xyz) for xyz in lift_tracks(poses, method).xyz]


def _checked_reach(frames: int) -> int:
    if not 0 <= frames <= MAX_FRAMES_AN_EDIT:
        raise AlulaError(f"one edit can reach over 0 to {MAX_FRAMES_AN_EDIT:,} frames, not {frames:,}")
    return frames
