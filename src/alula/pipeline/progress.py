"""What a run tells its user while it works."""

import logging
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from alula.formats.run import Source

log = logging.getLogger(__name__)


class RunProgress:
    """A bar for the files and one for the current video, on a terminal only, and a log line for each video."""

    def __init__(self, files: int, show: bool) -> None:
        console = Console(stderr=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
        )
        self._bars = Progress(*columns, console=console, transient=True, disable=not (show and console.is_terminal))
        self._files = self._bars.add_task("files", total=files)
        self._video = self._bars.add_task("", visible=False)

    def on_frame(self, source: Source, expected: int | None) -> None:
        if source.frames == 1:
            self._bars.reset(self._video, total=expected, description=source.name, visible=True)
        self._bars.update(self._video, completed=source.frames)

    def on_source(self, source: Source) -> None:
        self._bars.advance(self._files)
        self._bars.update(self._video, visible=False)
        if source.fps:
            log.info(f"{source.name}: {source.frames} frames at {source.fps:.5g} a second. Tracks: {source.tracks}")

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()
