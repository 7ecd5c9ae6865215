"""What `analyze` measures, from a run or from several cameras, and its one pass over the poses."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alula.analysis.anatomy import Anatomy
from alula.analysis.census import Census, nearest_neighbours
from alula.analysis.motion import centroid
from alula.analysis.posture import head_vectors
from alula.analysis.tables import posture_columns, world_posture_columns
from alula.analysis.window import shows_animal
from alula.core.boxes import box_centres
from alula.core.camera_motion import CameraMotion
from alula.core.poses import NO_TRACK, PlacedBy, Poses
from alula.core.skeleton import Skeleton
from alula.formats.run import FRAMES, Run, Source
from alula.formats.run.edits import Edit, MovePoint, RenumberTracks, SwapSides
from alula.formats.run.reading import iter_frame_batches
from alula.formats.run.rows import numbers, texts
from alula.formats.table_writer import TableWriter
from alula.formats.world import World
from alula.pipeline.track_store import TrackStore

log = logging.getLogger(__name__)


@dataclass
class Subject:
    """Poses in pictures or in the world."""

    origin: Run | World
    skeleton: Skeleton
    sources: dict[str, Source]
    complete: bool
    fps: float | None  # for videos whose frames have no times
    fixed_camera: bool = False  # as the user states, whatever the run measured
    _last_camera: tuple[str, CameraMotion] | None = None

    @classmethod
    def of(cls, origin: Run | World, fps: float | None, fixed_camera: bool) -> "Subject":
        if isinstance(origin, World):
            source = Source(name=origin.path.name, kind="video")
            return cls(origin, origin.record.skeleton, {source.name: source}, True, fps)
        sources = {source.name: source for source in origin.sources}
        return cls(origin, origin.skeleton, sources, origin.complete and not origin.failed, fps, fixed_camera)

    @property
    def folder(self) -> Path:
        return self.origin.path.parent if isinstance(self.origin, World) else self.origin.folder

    @property
    def in_world(self) -> bool:
        return isinstance(self.origin, World)

    @property
    def videos(self) -> list[Source]:
        return [source for source in self.sources.values() if source.kind == "video"]

    def is_video(self, name: str) -> bool:
        return name in self.sources and self.sources[name].kind == "video"

    def camera(self, name: str) -> CameraMotion:
        if isinstance(self.origin, World) or self.fixed_camera:
            return CameraMotion.fixed("stated")
        if self._last_camera is None or self._last_camera[0] != name:
            self._last_camera = name, self.origin.camera_motion(name)
        return self._last_camera[1]

    def edits(self, name: str) -> list[Edit]:
        """A person's corrections to one source."""
        corrections = None if isinstance(self.origin, World) else self.origin.corrections
        return corrections.edits.get(name, []) if corrections else []

    def timed(self, name: str, frame: np.ndarray, time: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(time), frame / self.fps, time) if self.fps and self.is_video(name) else time


def survey(subject: Subject, joints: np.ndarray, posture: TableWriter, store: TrackStore) -> dict[str, Census]:
    """Write the posture table, put the videos' poses into the store, and count what each source holds.

    The rows of a source that an interrupted run did not finish are in the posture table alone.
    """
    origin, anatomy = subject.origin, Anatomy.of(subject.skeleton)
    censuses = _frames_watched(subject, origin) if isinstance(origin, Run) else defaultdict(Census)
    listed = set(censuses)
    for poses in _in_whole_frames(origin.iter_poses() if isinstance(origin, World) else origin.iter_animals()):
        rows = _stored_rows(poses, anatomy, subject.in_world, store.row_type)
        seen, present = np.isfinite(rows["points"][..., 0]), shows_animal(rows["points"], rows["box"])
        by_person = (poses.placed_by == PlacedBy.PERSON) & (not subject.in_world)
        centres = centroid(np.asfortranarray(rows["points"])[:, anatomy.body])
        if not subject.in_world:
            centres = np.where(np.isnan(centres), box_centres(poses.boxes), centres)
        parts = list(_by_source(poses.source))
        for name, part in parts:
            if subject.is_video(name):
                rows["time"][part] = poses.time[part] = subject.timed(name, poses.frame[part], poses.time[part])
                centres[part] = subject.camera(name).to_scene(poses.frame[part], centres[part])
        rows["neighbour"] = nearest_neighbours(centres, np.cumsum(_starts_frame(poses)))
        posture.add((world_posture_columns if subject.in_world else posture_columns)(poses, subject.skeleton, joints))
        for name, part in parts:
            if name not in listed:
                censuses[name].add_frames(poses.frame[part], poses.time[part])
            shown = np.flatnonzero(present[part]) + part.start
            animals = poses.frame, centres, rows["neighbour"], seen, by_person
            censuses[name].add_animals(*(column[shown] for column in animals))
            if subject.is_video(name):
                timed = np.flatnonzero(np.isfinite(poses.time[part])) + part.start
                timed = timed[np.argsort(poses.track[timed], kind="stable")]
                for own in filter(len, np.split(timed, np.flatnonzero(np.diff(poses.track[timed])) + 1)):
                    if (number := int(poses.track[own[0]])) != NO_TRACK or len(own := own[present[own]]):
                        store.add(name, number, poses.track_name[own[0]], rows[own])
    untimed = [name for name, each in censuses.items() if subject.is_video(name) and np.isnan(each.first_time)]
    if untimed:
        log.warning(f"{len(untimed):,} videos, such as {untimed[0]}, have no times. For speed and events, give --fps")
    return censuses


def _frames_watched(subject: Subject, run: Run) -> dict[str, Census]:
    """From the frames table, which has the frames without animals too."""
    censuses: dict[str, Census] = defaultdict(Census)
    table = run.folder / FRAMES
    for batch in filter(len, iter_frame_batches(table) if table.is_file() else ()):
        frame, time, track, left = numbers(batch.select(["frame", "time", "track", "x1"])).T
        is_pose, frame = np.isfinite(track) | np.isfinite(left), np.nan_to_num(frame).astype(int)
        for name, part in _by_source(texts(batch["source"])):
            census, poses = censuses[name], np.flatnonzero(is_pose[part]) + part.start
            census.add_frames(frame[part], subject.timed(name, frame[part], time[part]))
            census.reviewable += len(poses)
            if edits := subject.edits(name):
                census.corrected += _count_edited(edits, frame[poses], np.nan_to_num(track[poses], nan=NO_TRACK))
    for name, census in censuses.items() if run.corrections else ():
        added = sum(len(edit.poses) for edit in subject.edits(name) if edit.kind == "add")
        census.reviewable += added
        census.corrected += added
    return censuses


def _count_edited(edits: list[Edit], frame: np.ndarray, predicted: np.ndarray) -> int:
    """Of some predicted poses, how many have other points or another track now, or are gone."""
    track, edited = predicted, np.zeros(len(frame), bool)
    for edit in edits:
        if isinstance(edit, RenumberTracks):
            track = edit.applied(frame, track)
        elif isinstance(edit, MovePoint | SwapSides):
            edited |= (frame == edit.frame) & (track == edit.track)
    return int((edited | (track != predicted)).sum())


def _stored_rows(poses: Poses, anatomy: Anatomy, in_world: bool, row_type: np.dtype) -> np.ndarray:
    rows = np.empty(len(poses), row_type)
    rows["frame"], rows["time"], rows["box"] = poses.frame, poses.time, poses.boxes
    rows["points"] = poses.xyz if in_world else poses.seen_keypoints
    seen = np.isfinite(rows["points"][..., 0])
    rows["lifted_head"] = head_vectors(poses.xyz, seen, poses.skeleton)
    confidence = np.where(poses.placed_by[:, anatomy.face] == PlacedBy.PERSON, 1, poses.confidence[:, anatomy.face])
    rows["face_confidence"] = np.max(confidence, axis=1, initial=0, where=seen[:, anatomy.face])
    return rows


def _by_source(source: np.ndarray) -> Iterator[tuple[str, slice]]:
    starts = [0, *(np.flatnonzero(source[1:] != source[:-1]) + 1).tolist()]
    return ((source[start], slice(start, stop)) for start, stop in zip(starts, [*starts[1:], len(source)], strict=True))


def _starts_frame(poses: Poses) -> np.ndarray:
    return np.append(True, (poses.frame[1:] != poses.frame[:-1]) | (poses.source[1:] != poses.source[:-1]))


def _in_whole_frames(pieces: Iterable[Poses]) -> Iterator[Poses]:
    """The same rows, cut so that no frame lies in two pieces."""
    held: list[Poses] = []
    for piece in pieces:
        piece = Poses.concatenate([*held, piece])
        last_start = int(np.flatnonzero(_starts_frame(piece))[-1])
        if last_start:
            yield piece.select(slice(last_start))
        held = [piece.select(slice(last_start, None))]
    yield from held
