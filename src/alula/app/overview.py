"""A whole video at a glance, for the timeline and the queue. No edit has to wait for it."""

import threading
import time
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.formats.run.corrected_source import CorrectedSource
from alula.formats.run.source_table import SourceTable
from alula.pipeline.doubts import Postures, find_doubts

MAX_DOUBTS, MAX_TRACKS = 200, 2000  # that the page is sent
_BINS = 600
_GIVE_WAY_S = 0.15


class Overview:
    def __init__(self, table: SourceTable) -> None:
        self._table, self._source, self._postures = table, CorrectedSource(table, with_links=True), Postures(table)
        self._turn, self._closed = threading.Lock(), threading.Event()
        self._fault: str | None = None
        self._scan = threading.Thread(target=self._scan_postures, daemon=True)
        self._resume_at = 0.0
        self.give_way()
        self._scan.start()

    def give_way(self) -> None:
        """Hold the scan for a moment, as it would slow the answers that a person is waiting for."""
        self._resume_at = time.monotonic() + _GIVE_WAY_S

    def close(self) -> None:
        self._closed.set()
        self._scan.join()

    def describe(self, first: int, last: int) -> dict[str, Any]:
        """The whole video's doubts, and its tracks and confidence from frame `first` to `last`."""
        self._scan.join(timeout=0.05)  # enough for a short video
        with self._turn:
            self._source.refresh()
            share_scanned = self._postures.share_scanned
            outline, postures = self._source.outline(), self._postures.corrected(self._source)
            doubts = find_doubts(self._source, postures, MAX_DOUBTS + 1)
            rows = outline.rows(first, last)
            kept = outline.track[rows] >= 0
            frame, track, confidence = outline.frame[rows][kept], outline.track[rows][kept], postures[rows, 0][kept]
            width = max((last - first + 1) // _BINS, 1)  # frames in a bin
            return {
                "doubts": [doubt._asdict() for doubt in doubts[:MAX_DOUBTS]],
                "hasMoreDoubts": len(doubts) > MAX_DOUBTS,
                "shareScanned": share_scanned,
                "fault": self._fault,
                "tracks": _tracks(frame, track, width),
                "bins": _confidence_bins(frame, confidence, width),
            }

    def _scan_postures(self) -> None:
        try:
            for _ in self._postures.scan():
                while (wait := self._resume_at - time.monotonic()) > 0 and not self._closed.wait(wait):
                    pass
                if self._closed.is_set():
                    return
        except (AlulaError, OSError) as error:
            self._fault = str(error)


def _tracks(frame: np.ndarray, track: np.ndarray, width: int) -> list[dict[str, Any]]:
    """The longest tracks, each with the stretches in which it was found. Gaps within a bin's width do not show."""
    order = np.argsort(track, kind="stable")
    numbers, starts, counts = np.unique(track[order], return_index=True, return_counts=True)
    tracks = []
    for place in np.sort(np.argsort(-counts, kind="stable")[:MAX_TRACKS]):
        own = frame[order[starts[place] : starts[place] + counts[place]]]
        ends = np.flatnonzero(np.diff(own) > width)
        stretches = np.column_stack([own[np.append(0, ends + 1)], own[np.append(ends, -1)]]).tolist()
        span = {"firstFrame": int(own[0]), "lastFrame": int(own[-1])}
        tracks.append({"track": int(numbers[place]), **span, "stretches": stretches})
    return tracks


def _confidence_bins(frame: np.ndarray, confidence: np.ndarray, width: int) -> list[dict[str, float]]:
    known = np.isfinite(confidence)
    frame, confidence = frame[known], confidence[known]
    if not len(frame):
        return []
    starts = np.flatnonzero(np.diff(frame // width, prepend=-1))
    means = np.add.reduceat(confidence, starts) / np.diff(starts, append=len(frame))
    columns = (frame[starts] // width, frame[starts], means, np.minimum.reduceat(confidence, starts))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(("number", "position", "mean", "lowest"), row, strict=True)) for row in rows]
