"""A run's poses regrouped by track in a temporary file, so that tracks of any length take little memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np

WINDOW = 20_000
"""The rows of a track that are in memory together. Results do not end at a window's edge."""


@dataclass
class StoredTrack:
    name: str = ""
    count: int = 0
    first_time: float = np.nan
    last_time: float = -np.inf
    repeats: int = 0  # rows that were left out, as their time did not advance
    chunks: list[tuple[int, int, int]] = field(default_factory=list)  # first row, row count and place in the file


class TrackStore:
    """Rows go in as they come, and come out by track."""

    def __init__(self, file: IO[bytes], row_type: np.dtype) -> None:
        self._file, self._size, self.row_type = file, 0, row_type
        self.tracks: dict[str, dict[int, StoredTrack]] = defaultdict(dict)  # by source and number

    def add(self, source: str, number: int, name: str, rows: np.ndarray) -> None:
        track, times = self.tracks[source].setdefault(number, StoredTrack()), rows["time"]
        advances = times > np.maximum.accumulate(np.append(track.last_time, times[:-1]))
        track.repeats += int((~advances).sum())
        if len(rows := rows if advances.all() else rows[advances]):
            track.chunks.append((track.count, len(rows), self._size))
            track.name, track.count = name or track.name, track.count + len(rows)
            track.first_time, track.last_time = np.fmin(track.first_time, rows["time"][0]), rows["time"][-1]
            self._file.seek(self._size)
            self._size += self._file.write(rows.tobytes())

    def read(self, track: StoredTrack, start: int, stop: int) -> np.ndarray:
        size, parts = self.row_type.itemsize, []
        for first, count, place in track.chunks:
            if (wanted := min(stop, first + count) - max(start, first)) > 0:
                self._file.seek(place + max(start - first, 0) * size)
                parts.append(self._file.read(wanted * size))
        return np.frombuffer(b"".join(parts), self.row_type)

    def sample(self, track: StoredTrack) -> np.ndarray:
        """The whole track, or as many rows as a window holds, from all over it."""
        stride = -(-track.count // WINDOW)
        starts = range(0, track.count, WINDOW)
        return np.concatenate([self.read(track, start, start + WINDOW)[::stride].copy() for start in starts])

    def windows(self, track: StoredTrack, margin: int) -> Iterator[tuple[np.ndarray, slice]]:
        """Rows that overlap by `margin` on either side, and the slice of those that are this window's own."""
        for start in range(0, track.count, WINDOW):
            before = min(margin, start)
            own = slice(before, before + min(WINDOW, track.count - start))
            yield self.read(track, start - before, start + WINDOW + margin), own
