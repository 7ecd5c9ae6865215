"""What the page can ask about a run, and the corrections that it can make."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from starlette.routing import Route

from alula.app.assistant import Assistant
from alula.app.endpoints import routes, with_checked_arguments
from alula.app.labelled import animals_of
from alula.app.marks import earlier_analysis
from alula.app.overview import Overview
from alula.app.study import ConflictError, NewFrame, Study
from alula.app.tasks import run_folder
from alula.core.camera_motion import CameraMotion
from alula.core.errors import AlulaError
from alula.core.poses import STATE_NAMES, Poses
from alula.drawing.colours import corrected_points
from alula.formats.run import load_run
from alula.formats.run.camera_table import load_camera_motion
from alula.formats.run.edits import OverlayRedrawn, listed_points
from alula.formats.run.record import SOURCES, read_record
from alula.pipeline.correct import Editor, correct
from alula.report.content import describe_skeleton
from alula.report.results import scene_to_frames

_MOST_OPEN = 2  # videos, so that two tabs do not keep closing each other's

EditName = Literal[
    "move_point",
    "carry_point",
    "swap_sides",
    "join_tracks",
    "split_track",
    "swap_tracks",
    "delete_track",
    "name_track",
    "mark_checked",
    "undo",
    "redo",
]


class _Video:
    """A source that is open for proofreading. Its poses and its pictures each serve one request at a time."""

    def __init__(self, folder: Path, source: str) -> None:
        self.journal_time = _journal_time(folder)
        self.editor = correct(folder, source)
        self.overview = Overview(self.editor.corrected.table)
        self.editing, self.decoding = threading.Lock(), threading.Lock()
        self.preparing = threading.Thread(target=self.editor.prepare_seeking, daemon=True)

    def camera(self) -> CameraMotion | None:
        """As the analysis takes it. None if its files are damaged, which is for the analysis to report."""
        try:
            earlier = self.editor.source.camera_table and earlier_analysis(self.editor.corrected.table.folder)
            return CameraMotion.fixed() if earlier and earlier.options["fixed_camera"] else self._measured_camera
        except AlulaError:
            return None

    @cached_property
    def _measured_camera(self) -> CameraMotion:
        return load_camera_motion(self.editor.corrected.table.folder, self.editor.source)


class ProofreadApi:
    def __init__(self, study: Study, assistant: Assistant) -> None:
        self._study, self._assistant = study, assistant
        self._videos: dict[tuple[str, str], _Video] = {}
        self._opening = threading.Lock()

    def routes(self) -> list[Route]:
        reads = (self.run, self.source, self.frame, self.frame_at, self.picture, self.overview)
        return routes("proofread", reads, [self.edit, self.add_animal, self.send_to_labels])

    def close(self) -> None:
        for video in self._videos.values():
            video.overview.close()

    def run(self, run: str) -> dict[str, Any]:
        loaded = load_run(run_folder(self._study, run), corrected=False)
        return {
            "skeleton": describe_skeleton(loaded.skeleton),
            "sources": [source.name for source in loaded.sources if source.frames],
        }

    def source(self, run: str, source: str) -> dict[str, Any]:
        editor = self._video(run, source).editor
        frames, times = editor.corrected.table.frames, editor.corrected.table.times
        span = {"firstFrame": int(frames[0]), "lastFrame": int(frames[-1]), "firstTime": float(times[0])}
        return editor.source.model_dump(include={"name", "kind", "width", "height", "fps", "time_scale"}) | span

    def frame(self, run: str, source: str, frame: int) -> dict[str, Any]:
        """The poses of this frame, or of the next one that the run read, and how the corrections stand."""
        camera = self._video(run, source).camera()
        with self._editor(run, source) as editor:
            table, corrections = editor.corrected.table, editor.corrected.corrections
            frame = int(table.frames[np.searchsorted(table.frames[:-1], frame)])
            return {
                "frame": frame,
                "time": table.time_of(frame),
                "poses": _described(editor.corrected.poses(frame, frame)),
                "fromScene": camera and scene_to_frames(camera, np.array([frame]))[0],
                "trackNames": editor.corrected.track_names(),
                "revision": _revision(editor),
                "canUndo": bool(corrections.actions[source]),
                "canRedo": bool(corrections.undone[source]),
            }

    def frame_at(self, run: str, source: str, time: float) -> int:
        """The frame whose time is nearest."""
        table = self._video(run, source).editor.corrected.table
        return int(table.frames[np.nan_to_num(np.abs(table.times - time), nan=np.inf).argmin()])

    def picture(self, run: str, source: str, frame: int) -> np.ndarray:
        video = self._video(run, source)
        with video.decoding:
            return video.editor.picture(frame)

    def overview(self, run: str, source: str, first: int, last: int) -> dict[str, Any]:
        video = self._video(run, source)
        with suppress(RuntimeError):  # once only, and not before the first frame is on screen
            video.preparing.start()
        return video.overview.describe(first, last)

    def edit(self, run: str, source: str, revision: int, name: EditName, arguments: dict[str, Any]) -> Any:
        """Call the editor's method of this name. Returns the track or the frames that it gives, if any."""
        with self._editor(run, source, revision) as editor, self._video(run, source).decoding:
            result = with_checked_arguments(getattr(editor, name))(**arguments)
        return [result[0], result[-1]] if isinstance(result, range) else result if isinstance(result, int) else None

    def add_animal(
        self, run: str, source: str, revision: int, frame: int, box: list[float], frames: int, track: int | None
    ) -> int:
        with (
            self._assistant.model(read_record(run_folder(self._study, run)).settings.get("model")) as model,
            self._editor(run, source, revision) as editor,
            self._video(run, source).decoding,
        ):
            return editor.add_animal(frame, box, model, frames, track)

    def send_to_labels(self, run: str, source: str, frame: int) -> int:
        """Add a frame to those to label, with its poses, and return its id."""
        with self._editor(run, source) as editor:
            poses = editor.corrected.poses(frame, frame)
        animals = animals_of(poses, self._study.skeleton, self._study.settings.renamed)
        new = NewFrame.of(Path(editor.source.path), frame, self.picture(run, source, frame), animals)
        return self._study.add_frames([new])[0]

    @contextmanager
    def _editor(self, run: str, source: str, revision: int | None = None) -> Iterator[Editor]:
        """With a `revision`, only if nobody has made a correction since, as track numbers may then mean others."""
        video = self._video(run, source)
        video.overview.give_way()
        with video.editing:
            video.editor.corrected.refresh()
            if revision not in (None, _revision(video.editor)):
                raise ConflictError("This video was corrected elsewhere meanwhile. It now shows that, so look again")
            yield video.editor

    def _video(self, run: str, source: str) -> _Video:
        with self._opening:
            video = self._videos.pop((run, source), None)
            if video and video.journal_time != _journal_time(video.editor.corrected.table.folder):
                video.overview.close()  # a prediction has added files, which may have moved this one's rows
                video = None
            self._videos[run, source] = video = video or _Video(run_folder(self._study, run), source)
            if len(self._videos) > _MOST_OPEN:
                self._videos.pop(next(iter(self._videos))).overview.close()
            return video


def _journal_time(folder: Path) -> int:
    return (folder / SOURCES).stat().st_mtime_ns if (folder / SOURCES).exists() else 0


def _revision(editor: Editor) -> int:
    events = editor.corrected.corrections.events
    return sum(event.source == editor.source.name and not isinstance(event, OverlayRedrawn) for event in events)


def _described(poses: Poses) -> list[dict[str, Any]]:
    """As the report's viewer takes them, with 3D about each pose's own middle."""
    described = []
    states, corrected, boxes = poses.state, corrected_points(poses), poses.filled_boxes()
    for row in range(len(poses)):
        xyz = poses.xyz[row]
        columns = {
            "xy": listed_points(poses.keypoints[row]),
            "xyz": listed_points(xyz - (np.fmin.reduce(xyz) + np.fmax.reduce(xyz)) / 2),
            "confidence": np.nan_to_num(poses.confidence[row], nan=1).tolist(),
            "state": [STATE_NAMES[state] or "missing" for state in states[row]],
            "corrected": corrected[row].tolist(),
        }
        points = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        described.append({"track": int(poses.track[row]), "box": boxes[row].tolist(), "points": points})
    return described
