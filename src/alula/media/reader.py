"""What the readers of videos, stacks and numbered frames have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, wraps
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from alula.core.errors import AlulaError

T = TypeVar("T")
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class VideoInfo:
    """What a video's header says. Headers can be wrong, so nothing is sized from these."""

    fps: float | None  # as stated, or else as the caller gave it
    frames: int | None
    date: str | None  # of the recording, in ISO 8601
    capture_fps: float | None = None  # the rate at which slow motion or a time lapse was filmed
    start: float = 0.0  # seconds to add to a frame's time to get a browser's `currentTime`

    @property
    def real_fps(self) -> float | None:
        """Frames in a second of real time."""
        return self.capture_fps or self.fps


class Stretch(NamedTuple):
    """A video's upright size in its own pixels, and in square ones."""

    stored: Size
    shown: Size


class LazyFrame(NamedTuple):
    """A frame whose pixels cost nothing unless they are asked for, which must be before the footage is closed."""

    time: float  # seconds; NaN without a rate
    render: Callable[[], np.ndarray]


class Reader(Protocol):
    """A module that reads one kind of footage. `fps` only times footage that states no rate."""

    def read_info(self, path: Path, fps: float | None) -> VideoInfo: ...

    def lazy_frames(self, path: Path, fps: float | None) -> Iterator[LazyFrame]: ...


def cached_per_file(measure: Callable[[Path], T]) -> Callable[[Path], T]:
    """Remember what `measure` gives for a file until that file changes."""

    @lru_cache(maxsize=256)
    def remembered(path: Path, *_version: int) -> T:
        return measure(path)

    @wraps(measure)
    def lookup(path: Path) -> T:
        try:
            status = path.stat()
        except OSError as error:
            raise AlulaError(f"{path}: cannot be read: {error.strerror}") from error
        return remembered(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    return lookup
