"""The photo or video behind one source of a run: its pictures, and its overlay drawn again."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import Poses
from alula.core.settings import validate
from alula.drawing.overlay_video import OverlayVideo
from alula.formats.run import Run
from alula.formats.run.journal import Entry
from alula.formats.run.outputs import run_outputs
from alula.formats.run.record import Source, read_sources
from alula.media.discovery import Input
from alula.media.images import read_image
from alula.media.seeking import FrameSeeker
from alula.media.video import video_info
from alula.pipeline.options import Options
from alula.pipeline.stages import Timing, draw_photo, read_chosen_part

_TIME_OPTIONS = ("start", "end", "fps", "capture_fps")


class RunFootage:
    """Reads the file only if it is still the one that the run saw, and else raises `AlulaError`."""

    def __init__(self, run: Run, source: Source) -> None:
        self._run, self._source = run, source

    def picture(self, frame: int, time: float) -> np.ndarray:
        """The RGB image of a frame, which the run's tables put at `time`."""
        if self._source.kind == "photo":
            return read_image(self._file)
        return self._seeker.read(frame, time / self._source.time_scale).image

    def prepare_seeking(self) -> None:
        with suppress(AlulaError):  # reported when a picture is asked for
            if self._source.kind == "video":
                FrameSeeker(self._file).prepare()

    def draw_overlay(self, name: str, poses_in: Callable[[int], Poses]) -> None:
        """Write the run's output `name`, with the poses of each frame."""
        folder, path = self._run.folder, self._file
        outputs = run_outputs(folder, read_sources(folder, Entry))
        if self._source.kind == "photo":
            draw_photo(read_image(path), poses_in(0), outputs, name)
            return
        options = validate(Options, {key: self._run.settings.get(key) for key in _TIME_OPTIONS}, folder)
        speed_up = Timing.of(video_info(path, options.fps), options).speed_up
        with outputs.write(name) as temporary, OverlayVideo(temporary, speed_up) as video:
            for frame in islice(read_chosen_part(path, options), self._source.frames):
                video.draw(frame, poses_in(frame.index))

    @cached_property
    def _seeker(self) -> FrameSeeker:
        return FrameSeeker(self._file)

    @property
    def _file(self) -> Path:
        source = self._source
        item = Input(Path(source.path), source.name)
        if not source.path:
            raise AlulaError(f"{source.name}: the run does not say where this file is")
        if source.stamp == (0, 0) and item.path.exists():  # a lifted table never saw the file
            return item.path
        if item.stamp() != source.stamp and (source.digest is None or item.digest() != source.digest):
            raise AlulaError(f"{source.path}: has moved or changed. Give `alula predict` its new place")
        return item.path
