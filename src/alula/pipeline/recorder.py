"""From the animals that were found to a run's rows and overlays."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from alula.core.files import atomic_write
from alula.core.poses import PlacedBy, Poses, State, Visibility
from alula.core.skeleton import Skeleton
from alula.drawing.overlay import draw_poses
from alula.formats.run import Source
from alula.formats.run.rows import write_frames, write_poses
from alula.lifting import can_lift, lift
from alula.media.images import write_image
from alula.pipeline.inputs import Input
from alula.pipeline.ledger import Tables
from alula.pipeline.moments import Moment, Sighting
from alula.pipeline.options import Options
from alula.pipeline.refine import Result, refine
from alula.pipeline.threads import ahead


class Recorder:
    """Refines and lifts the poses, appends them to `tables`, and draws into `folder`."""

    def __init__(self, skeleton: Skeleton, options: Options, folder: Path, tables: Tables) -> None:
        self._skeleton, self._options, self._folder, self._tables = skeleton, options, folder, tables
        self._lifts = options.lift and can_lift(skeleton, options.method)

    def photo(self, item: Input, source: Source, image: np.ndarray, sightings: list[Sighting]) -> None:
        source.height, source.width = image.shape[:2]
        [result] = self._refine([Moment(0, np.nan, sightings)])
        self._write(source, result)
        if self._options.render:
            source.overlay = item.overlay(".jpg")
            write_image(self._folder / source.overlay, self._draw(image, result, len(sightings) > 1))

    def video(self, item: Input, source: Source, moments: Iterable[Moment], on_frame: Callable[[], None]) -> None:
        first = None
        for result in self._rendered(item, source, self._refine(moments)):
            self._write(source, result)
            on_frame()
            first = result.time if first is None else first
            source.fps = (source.frames - 1) / (result.time - first) if result.time > first else None

    def _rendered(self, item: Input, source: Source, results: Iterator[Result]) -> Iterator[Result]:
        """Passes `results` on, and draws them. Decoding again costs less than holding the frames until they arrive."""
        from alula.media.encoding import VideoWriter
        from alula.media.video import read_frames

        if not self._options.render or (first := next(results, None)) is None:
            yield from results
            return
        overlay = item.overlay(".mp4")
        with (
            atomic_write(self._folder / overlay) as temporary,
            VideoWriter(temporary) as writer,
            closing(ahead(read_frames(item.path, self._options.start, self._options.end), 4)) as frames,
        ):
            for result, frame in zip(chain([first], results), frames, strict=False):
                writer.write(self._draw(frame.image, result, True), (result.time - first.time) / source.time_scale)
                yield result
        source.overlay = overlay

    def _refine(self, moments: Iterable[Moment]) -> Iterator[Result]:
        return refine(moments, len(self._skeleton), self._lift, self._options.smooth)

    def _lift(self, keypoints: np.ndarray, confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
        if not self._lifts:
            return np.full((*confidence.shape, 3), np.nan)
        return lift(keypoints, self._skeleton, confidence, self._options.method, times if len(times) > 1 else None)

    def _draw(self, image: np.ndarray, result: Result, numbered: bool) -> np.ndarray:
        poses = Poses(result.keypoints, result.confidence, result.boxes, self._skeleton)
        return draw_poses(image, poses, result.tracks if numbered else None)

    def _write(self, source: Source, result: Result) -> None:
        tracks, boxes = result.tracks, result.boxes.round(2)
        if not len(tracks):
            tracks, boxes = np.array([-1]), np.full((1, 4), np.nan)
        names = np.full(len(tracks), source.name, object)
        keys = names, np.full(len(tracks), result.index), np.full(len(tracks), round(result.time, 6)), tracks
        write_frames(self._tables.frames, *keys, boxes)
        if len(result.tracks):
            poses = Poses(
                result.keypoints.round(2),
                result.confidence.round(4),
                boxes,
                self._skeleton,
                **dict(zip(("source", "frame", "time", "track"), keys, strict=True)),
                placed_by=np.where(result.state == State.FILLED, PlacedBy.INTERPOLATION, PlacedBy.MODEL),
                xyz=result.xyz.round(2),
            )
            poses.visibility[result.state == State.INFERRED] = Visibility.OCCLUDED
            write_poses(self._tables.poses, poses)
        source.frames += 1
        source.tracks = max(source.tracks, int(tracks.max()) + 1)
