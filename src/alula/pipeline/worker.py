"""Turning photos and videos into rows and overlays. Decoding, the networks and writing each have a thread."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, count, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.core.poses import Poses
from alula.drawing.overlay import draw_poses
from alula.formats.rows import Animals, write_frames, write_poses
from alula.formats.run import Source
from alula.lifting import can_lift, lift
from alula.media.images import image_date, read_image, write_image
from alula.media.sources import is_video
from alula.pipeline.given import GivenBoxes
from alula.pipeline.inputs import UNSUPPORTED, Input, printable
from alula.pipeline.ledger import Tables, replay_path
from alula.pipeline.linking import link
from alula.pipeline.model import Model
from alula.pipeline.moments import Moment, Sighting
from alula.pipeline.options import Options
from alula.pipeline.refine import Result, refine
from alula.pipeline.replay import Replay
from alula.pipeline.search import Search
from alula.pipeline.threads import ahead

if TYPE_CHECKING:
    from alula.media.video import Frame

Job = tuple[Input, GivenBoxes | None]


class Worker:
    """Appends to `tables` and draws into `folder`. `on_frame` hears of each frame and its video's expected length."""

    def __init__(
        self,
        model: Model,
        options: Options,
        folder: Path,
        tables: Tables,
        on_frame: Callable[[Source, int | None], None] = lambda *_: None,
    ) -> None:
        self._model, self._options, self._folder, self._tables = model, options, folder, tables
        self._on_frame = on_frame
        self._lifts = options.lift and can_lift(model.skeleton, options.method)

    def process(self, jobs: Iterable[Job]) -> Generator[Source, None, None]:
        """Each job's source, once its rows are written. A file that cannot be read gives a source with an error."""
        for videos, group in groupby(jobs, key=lambda job: is_video(job[0].path)):
            alike = list(group)
            yield from (self._video(*job) for job in alike) if videos else self._photos(alike)

    def _photos(self, jobs: list[Job]) -> Iterator[Source]:
        search = self._search()

        def read(item: Input, given: GivenBoxes | None) -> tuple[Input, GivenBoxes | None, Source, np.ndarray | None]:
            source = Source(name=item.name, path=printable(item.path))
            try:
                if item.path.suffix.lower() in UNSUPPORTED:
                    raise AlulaError(f"{item.path}: HEIC and raw photos cannot be read; export them as JPEG or TIFF")
                image, source.date = read_image(_regular(item.path)), image_date(item.path)
                self._check(item, given, 0, image)
            except AlulaError as error:
                source.error = printable(str(error))
                return item, given, source, None
            return item, given, source, image

        def infer(
            item: Input, given: GivenBoxes | None, source: Source, image: np.ndarray | None
        ) -> tuple[Input, Source, np.ndarray | None, list[Sighting]]:
            found = [] if image is None else self._sightings(search, given, 0, image)
            return item, source, image, [replace(s, track=n) for n, s in enumerate(found[: self._options.max_animals])]

        with (
            closing(ahead((read(*job) for job in jobs), 2)) as images,
            closing(ahead((infer(*each) for each in images), 2)) as answers,
        ):
            for item, source, image, sightings in answers:
                if image is not None:
                    source.height, source.width = image.shape[:2]
                    [result] = self._refine([Moment(0, np.nan, sightings)])
                    self._write(source, result)
                    if self._options.render:
                        source.overlay = item.overlay(".jpg")
                        write_image(self._folder / source.overlay, self._draw(image, result, len(sightings) > 1))
                yield source

    def _video(self, item: Input, given: GivenBoxes | None) -> Source:
        from alula.media.video import video_info

        source = Source(name=item.name, path=printable(item.path), kind="video")
        try:
            info = video_info(_regular(item.path))
        except AlulaError as error:
            source.error = printable(str(error))
            return source
        source.date, source.time_scale = info.date, info.fps / (self._options.capture_fps or info.fps)
        first = None
        with (
            replay_path(self._folder, item).open("a+b") as log,
            closing(ahead(self._frames(item, given, source), 4)) as frames,
            closing(ahead(self._moments(frames, given, self._search(Replay(log))), 256)) as moments,
        ):
            for result in self._rendered(item, source, self._refine(moments)):
                self._write(source, result)
                self._on_frame(source, info.frames)
                first = result.time if first is None else first
                source.fps = (source.frames - 1) / (result.time - first) if result.time > first else None
        if not source.frames and not source.error:
            source.error = f"{source.path}: has no frames in the time range"
        return source

    def _frames(self, item: Input, given: GivenBoxes | None, source: Source) -> Iterator["Frame"]:
        """The frames that can be read, in true time. What stops them goes into `source`."""
        from alula.media.video import read_frames

        try:
            for frame in read_frames(item.path, self._options.start, self._options.end):
                self._check(item, given, frame.index, frame.image)
                source.height, source.width = frame.image.shape[:2]
                yield frame._replace(time=frame.time * source.time_scale)
        except AlulaError as error:
            source.error = printable(str(error))

    def _moments(self, frames: Iterator["Frame"], given: GivenBoxes | None, search: Search) -> Iterator[Moment]:
        from alula.pipeline.tracking import find_tracklets

        if given is None and not self._options.whole_image:
            return link(find_tracklets(frames, search), self._options.max_animals)
        moments = (Moment(f.index, f.time, self._sightings(search, given, f.index, f.image)) for f in frames)
        if given is None or (given.tracked and self._options.max_animals is None):
            return moments
        numbers = count()
        apart = (replace(m, sightings=[replace(s, track=next(numbers)) for s in m.sightings]) for m in moments)
        return link(apart, self._options.max_animals)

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

    def _search(self, replay: Replay | None = None) -> Search:
        return Search(self._model.estimator, self._model.detector, self._options.min_size, self._options.region, replay)

    def _check(self, item: Input, given: GivenBoxes | None, frame: int, image: np.ndarray) -> None:
        """Refuse an image that the boxes or the region were not meant for."""
        if given is not None:
            given.at(frame, image)
        height, width = image.shape[:2]
        if (region := self._options.region) and (region[0] >= width or region[1] >= height):
            raise AlulaError(f"{item.path}: the region lies outside its {width}x{height} pixels")

    def _sightings(self, search: Search, given: GivenBoxes | None, frame: int, image: np.ndarray) -> list[Sighting]:
        if given is None and not self._options.whole_image:
            return search.everywhere(image)
        boxes, tracks = given.at(frame, image) if given else (search.bounds(image)[None] - 0.5, np.zeros(1, int))
        return [replace(s, track=int(track)) for s, track in zip(search.estimate(image, boxes), tracks, strict=True)]

    def _refine(self, moments: Iterable[Moment]) -> Iterator[Result]:
        return refine(moments, len(self._model.skeleton), self._lift, self._options.smooth)

    def _lift(self, keypoints: np.ndarray, confidence: np.ndarray, times: np.ndarray) -> np.ndarray:
        if not self._lifts:
            return np.full((*confidence.shape, 3), np.nan)
        return lift(
            keypoints, self._model.skeleton, confidence, self._options.method, times if len(times) > 1 else None
        )

    def _draw(self, image: np.ndarray, result: Result, numbered: bool) -> np.ndarray:
        poses = Poses(result.keypoints, result.confidence, result.boxes, self._model.skeleton)
        return draw_poses(image, poses, result.tracks if numbered else None)

    def _write(self, source: Source, result: Result) -> None:
        tracks, boxes = result.tracks, result.boxes.round(2)
        if not len(tracks):
            tracks, boxes = np.array([-1]), np.full((1, 4), np.nan)
        names = np.full(len(tracks), source.name, object)
        keys = names, np.full(len(tracks), result.index), np.full(len(tracks), round(result.time, 6)), tracks
        write_frames(self._tables.frames, *keys, boxes)
        if len(result.tracks):
            values = result.keypoints.round(2), result.confidence.round(4), result.state, result.xyz.round(2)
            write_poses(self._tables.poses, Animals(*keys, *values), self._model.skeleton.names)
        source.frames += 1
        source.tracks = max(source.tracks, int(tracks.max()) + 1)


def _regular(path: Path) -> Path:
    """Opening a pipe or a device could wait for ever."""
    if not path.is_file():
        raise AlulaError(f"{path}: cannot be opened as a file")
    return path
