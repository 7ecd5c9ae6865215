"""Correcting a run: moving points, and joining, splitting, swapping, naming and deleting tracks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal, Self

import numpy as np

from alula.core.arguments import as_numbers
from alula.core.errors import AlulaError
from alula.core.labels import UNIQUE
from alula.core.poses import Poses
from alula.core.settings import validate
from alula.drawing.overlay_video import OverlayVideo
from alula.formats.run import load_run
from alula.formats.run.corrections import Corrections, Edit, MovePoint, NameTrack, OverlayRedrawn, RenumberTracks, Undo
from alula.formats.run.journal import Entry
from alula.formats.run.outputs import run_outputs
from alula.formats.run.record import SOURCES, Source, read_sources
from alula.formats.run.writer import locked
from alula.lifting import can_lift
from alula.lifting.poses import lift_tracks
from alula.media.discovery import Input
from alula.media.images import read_image
from alula.media.video import video_info
from alula.pipeline.options import Options
from alula.pipeline.stages import Timing, draw_photo, read_chosen_part
from alula.report import write_report

_WAIT_S = 5  # for another editor to finish its edit
_MAX_NAME_LENGTH = 100
_TIME_OPTIONS = ("start", "end", "fps", "capture_fps")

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
    """

    def __init__(self, folder: Path, source: str | None) -> None:
        self._run = load_run(folder, corrected=False)
        if source is None and len(self._run.sources) != 1:
            names = ", ".join(each.name for each in self._run.sources[:8])
            raise AlulaError(f"{folder}: has {len(self._run.sources):,} sources, so name one, such as {names}")
        self._source = self._run.sources[0] if source is None else self._run.source(source)
        self._predicted = self._run.load_poses(self._source.name)
        self._journal_time = (folder / SOURCES).stat().st_mtime_ns

    @property
    def poses(self) -> Poses:
        """The source's poses with every edit so far."""
        return Corrections(self._run.folder).apply(self._predicted)

    def move_point(self, frame: int, track: int | str, keypoint: str, position: tuple[float, float] | None) -> None:
        """Put a keypoint at x, y in pixels, or with None mark it as hidden. The pose's 3D is estimated again."""
        skeleton, name = self._run.skeleton, self._source.name
        [index] = skeleton.indices([keypoint])
        if index < 0:
            raise AlulaError(f"there is no keypoint {keypoint!r}; the keypoints are {', '.join(skeleton.names)}")
        point = None if position is None else as_numbers(position, "a position").tolist()
        with self._editing() as corrections:
            number = self._number(corrections, track)
            before = corrections.apply_to_part(self._predicted.select(frame=frame)).select(track=number)
            if not len(before):
                raise AlulaError(f"{name}: track {track!r} has no pose in frame {frame}")
            fields = {"source": name, "frame": frame, "track": number, "keypoint": skeleton.names[index]}
            edit = validate(MovePoint, fields | {"position": point}, name)
            corrections.move(before, np.arange(1), edit)
            corrections.append(edit.model_copy(update={"xyz": self._lifted(before)}))

    def join_tracks(self, track: int | str, other: int | str) -> None:
        """Make `other` a part of `track`. The two must never be in the same frame."""
        with self._editing() as corrections:
            keep, merge = self._number(corrections, track), self._number(corrections, other)
            shared = np.intersect1d(self._frames(corrections, keep), self._frames(corrections, merge))
            if len(shared):
                raise AlulaError(
                    f"{self._source.name}: tracks {keep} and {merge} are both in {len(shared):,} frames, from "
                    f"{shared[0]} to {shared[-1]}. Delete one of them there first"
                )
            corrections.append(self._renumbering("join", {merge: keep}))

    def split_track(self, track: int | str, frame: int) -> int:
        """Give the track a new number from `frame` on, and return that number."""
        with self._editing() as corrections:
            number = self._number(corrections, track)
            frames = self._frames(corrections, number)
            if not frames.min() < frame <= frames.max():
                raise AlulaError(
                    f"{self._source.name}: track {number} runs from frame {frames.min()} to {frames.max()}"
                )
            edits = (edit for edit in corrections.edits[self._source.name] if isinstance(edit, RenumberTracks))
            used = [int(self._predicted.track.max()), *(new or 0 for edit in edits for new in edit.numbers.values())]
            corrections.append(self._renumbering("split", {number: max(used) + 1}, frame))
            return max(used) + 1

    def swap_tracks(
        self, track: int | str, other: int | str, first: int | None = None, last: int | None = None
    ) -> None:
        """Exchange two tracks' poses from frame `first` to `last`, or by default throughout."""
        with self._editing() as corrections:
            one, two = self._number(corrections, track), self._number(corrections, other)
            self._append_if_it_changes(corrections, self._renumbering("swap", {one: two, two: one}, first, last))

    def delete_track(self, track: int | str, first: int | None = None, last: int | None = None) -> None:
        """Remove a track's poses from frame `first` to `last`, or by default all of them."""
        with self._editing() as corrections:
            edit = self._renumbering("delete", {self._number(corrections, track): None}, first, last)
            self._append_if_it_changes(corrections, edit)

    def name_track(self, track: int | str, name: str) -> None:
        """Give a track a name that no other in this source has, or with "" take its name away."""
        if not (isinstance(name, str) and name.isprintable() and len(name) <= _MAX_NAME_LENGTH):
            raise AlulaError(f"a track's name is one line of at most {_MAX_NAME_LENGTH} characters, not {name!r}")
        if name == UNIQUE:
            raise AlulaError(f'DeepLabCut keeps the name "{name}" for points that belong to no animal; choose another')
        with self._editing() as corrections:
            number = self._number(corrections, track)
            if name and self._named(corrections).get(name, number) != number:
                raise AlulaError(f"{self._source.name}: another track is called {name!r}. Join them if they are one")
            corrections.append(NameTrack(source=self._source.name, track=number, name=name))

    def undo(self) -> Edit:
        """Take back the source's last edit, and return it."""
        with self._editing() as corrections:
            if not (edits := corrections.edits[self._source.name]):
                raise AlulaError(f"{self._source.name}: has no correction to undo")
            last = edits[-1]
            corrections.append(Undo(source=self._source.name))
            return last

    def redraw(self) -> None:
        """Draw the overlay and the report again, so that they show the edits."""
        with self._editing() as corrections:
            if self._source.overlay and self._source.name in corrections.undrawn:
                try:
                    self._draw_overlay(self._source.overlay, corrections.apply(self._predicted))
                    corrections.append(OverlayRedrawn(source=self._source.name))
                except AlulaError as error:
                    log.warning(f"The overlay still shows the uncorrected poses: {error}")
            write_report(self._run.folder)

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
                source = run.source(self._source.name)
                if source.digest != self._source.digest or run.settings != self._run.settings:
                    raise AlulaError(f"{folder}: {source.name} was predicted again since it was opened. Open it again")
                self._source, self._journal_time = source, journal_time
            yield Corrections(folder)

    def _tracks(self, corrections: Corrections) -> np.ndarray:
        """(N,) the corrected track of each predicted pose."""
        return corrections.renumber(self._predicted.source, self._predicted.frame, self._predicted.track)

    def _frames(self, corrections: Corrections, track: int) -> np.ndarray:
        return np.asarray(self._predicted.frame[self._tracks(corrections) == track])

    def _named(self, corrections: Corrections) -> dict[str, int]:
        """The number of each track that has a name and a pose."""
        names = dict(zip(self._predicted.track.tolist(), self._predicted.track_name.tolist(), strict=True))
        names |= corrections.track_names(self._source.name)
        return {names[number]: number for number in np.unique(self._tracks(corrections)).tolist() if names.get(number)}

    def _number(self, corrections: Corrections, track: int | str) -> int:
        number = self._named(corrections).get(track) if isinstance(track, str) else track
        present = [each for each in np.unique(self._tracks(corrections)).tolist() if each >= 0]
        if number is None or number not in present:
            raise AlulaError(f"{self._source.name}: has no track {track!r}; its tracks are {present[:20]}")
        return int(number)

    def _renumbering(
        self,
        kind: Literal["join", "split", "swap", "delete"],
        numbers: dict[int, int | None],
        first: int | None = None,
        last: int | None = None,
    ) -> RenumberTracks:
        fields = {"source": self._source.name, "kind": kind, "numbers": numbers, "first": first, "last": last}
        return validate(RenumberTracks, fields, self._source.name)

    def _append_if_it_changes(self, corrections: Corrections, edit: RenumberTracks) -> None:
        tracks = self._tracks(corrections)
        if (edit.applied(self._predicted.frame, tracks) == tracks).all():
            raise AlulaError(f"{self._source.name}: that {edit.kind} would change no pose")
        corrections.append(edit)

    def _lifted(self, pose: Poses) -> list[tuple[float, ...] | None] | None:
        method = self._run.settings.get("method", "anatomical")
        if not (self._run.settings.get("lift", True) and can_lift(pose.skeleton, method)):
            return None
        xyz = lift_tracks(pose, method).xyz[0].round(2)
        return [tuple(point.tolist()) if np.isfinite(point).all() else None for point in xyz]

    def _draw_overlay(self, name: str, poses: Poses) -> None:
        folder, path = self._run.folder, _unchanged_file(self._source)
        outputs = run_outputs(folder, read_sources(folder, Entry))
        if self._source.kind == "photo":
            draw_photo(read_image(path), poses, outputs, name)
            return
        options = validate(Options, {key: self._run.settings.get(key) for key in _TIME_OPTIONS}, folder)
        speed_up = Timing.of(video_info(path, options.fps), options).speed_up
        with outputs.write(name) as temporary, OverlayVideo(temporary, speed_up) as video:
            for frame in islice(read_chosen_part(path, options), self._source.frames):
                rows = slice(*np.searchsorted(poses.frame, [frame.index, frame.index + 1]))
                video.draw(frame, poses.select(rows))


def _unchanged_file(source: Source) -> Path:
    item = Input(Path(source.path), source.name)
    if item.stamp() != source.stamp and (source.digest is None or item.digest() != source.digest):
        raise AlulaError(f"{source.path}: has moved or changed. Give `alula predict` its new place")
    return item.path
