"""Reading photos and videos, and finding their animals. Decoding, the networks and writing each have a thread."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from alula.core.errors import AlulaError
from alula.formats.run import Source
from alula.media.images import image_date, read_image
from alula.media.sources import is_video
from alula.pipeline.given import GivenBoxes
from alula.pipeline.inputs import UNSUPPORTED, Input, printable
from alula.pipeline.ledger import Tables, replay_path
from alula.pipeline.linking import link
from alula.pipeline.model import Model
from alula.pipeline.moments import Moment, Sighting
from alula.pipeline.options import Options
from alula.pipeline.recorder import Recorder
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
        self._model, self._options, self._folder, self._on_frame = model, options, folder, on_frame
        self._recorder = Recorder(model.skeleton, options, folder, tables)

    def process(self, jobs: Iterable[Job]) -> Generator[Source, None, None]:
        """Each job's source, once its rows are written. A file that cannot be read gives a source with an error."""
        # BLAS gains nothing on the small matrices of lifting, and its idle threads spin on the networks' cores.
        with threadpool_limits(1, "blas"):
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
                    self._recorder.photo(item, source, image, sightings)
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
        with (
            replay_path(self._folder, item).open("a+b") as log,
            closing(ahead(self._frames(item, given, source), 4)) as frames,
            closing(ahead(self._moments(frames, given, self._search(Replay(log))), 256)) as moments,
        ):
            self._recorder.video(item, source, moments, lambda: self._on_frame(source, info.frames))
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


def _regular(path: Path) -> Path:
    """Opening a pipe or a device could wait for ever."""
    if not path.is_file():
        raise AlulaError(f"{path}: cannot be opened as a file")
    return path
