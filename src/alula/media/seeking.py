"""Any frame of a video by its number, with the same pixels that reading in order gives."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.media import decoding
from alula.media.reader import LazyFrame, cached_per_file
from alula.media.video import Frame, reader_for

_KEPT_PIXELS, _MOST_KEPT = 64_000_000, 128  # of decoded frames, so that stepping back seldom seeks
_WORTH_A_SEEK = 16  # frames that it must save
_SAME_TIME_S = 1e-4

seek_index = cached_per_file(decoding.read_seek_index)


class FrameSeeker:
    """Reads one video's frames in any order. Not for several threads at once.

    It seeks only where each frame can be told by its timestamp. Other videos are decoded from their start, which is
    as exact but slow to go far.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._is_decoded = reader_for(self.path) is decoding  # else its frames are files or pages, read singly
        self._may_seek = self._is_decoded
        self._frames: Iterator[LazyFrame] = iter(())
        self._recent: deque[LazyFrame] = deque()  # the frames just before `_next`
        self._next, self._has_sought = 0, False
        self._start_at(0)

    def prepare(self) -> None:
        """Do now what the first long jump would wait for. Another thread may call this."""
        if self._may_seek:
            with suppress(AlulaError):  # reported when a frame is read
                seek_index(self.path)

    def read(self, index: int, time: float = math.nan) -> Frame:
        """The frame with this number.

        Args:
            index: Counted from 0, as `read_frames` counts.
            time: Its time in the file, if that is known. It shows up damage that has shifted the numbers.

        Raises:
            AlulaError: If the video has no such frame, or cannot be read.
        """
        if index < 0:
            raise AlulaError(f"{self.path}: there is no frame {index}")
        frame = self._reach(index)
        if self._has_sought and (frame is None or abs(frame.time - time) > _SAME_TIME_S):
            table = seek_index(self.path)
            if table is None or index < len(table.times):
                self._may_seek = False
                self._start_at(0)
                frame = self._reach(index)
        if frame is None:
            self._start_at(0)  # the reader has closed
            raise AlulaError(f"{self.path}: ends before frame {index}")
        image = frame.render()
        if self._is_decoded and self._recent.maxlen != (kept := _frames_to_keep(image)):
            self._recent = deque(self._recent, kept)
        return Frame(index, frame.time, image)

    def _reach(self, index: int) -> LazyFrame | None:
        is_behind = index < self._next - len(self._recent)
        if is_behind or index > self._next + _WORTH_A_SEEK:
            key_frame = self._key_frame_before(index)
            if is_behind or key_frame > self._next + _WORTH_A_SEEK:
                self._start_at(key_frame)
        try:
            while self._next <= index and (frame := next(self._frames, None)):
                self._recent.append(frame)
                self._next += 1
        except AlulaError:
            self._start_at(0)
            raise
        return self._recent[index - self._next] if index < self._next else None

    def _key_frame_before(self, index: int) -> int:
        if not self._may_seek or (table := seek_index(self.path)) is None:
            return 0
        return int(table.key_frames[table.key_frames < index].max(initial=0))

    def _start_at(self, key_frame: int) -> None:
        self._recent = deque(maxlen=self._recent.maxlen or 2 if self._is_decoded else None)
        self._next, self._has_sought = key_frame, key_frame > 0
        if key_frame and (table := seek_index(self.path)):
            self._frames = decoding.lazy_frames_from(self.path, table, key_frame)
            # Deinterlacing looks at the frame before, which the first one after a seek lacks.
            self._next += next(self._frames, None) is not None
        else:
            self._frames = reader_for(self.path).lazy_frames(self.path, None)


def _frames_to_keep(image: np.ndarray) -> int:
    return int(np.clip(_KEPT_PIXELS // (image.shape[0] * image.shape[1]), 2, _MOST_KEPT))
