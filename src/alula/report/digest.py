"""What the report keeps of the poses table. Summaries count every row; the poses to play back are thinned to fit."""

import numpy as np

from alula.core.poses import Poses, State
from alula.core.skeleton import Skeleton
from alula.report.coverage import Coverage

MAX_KEYPOINTS_SHOWN = 500_000  # for the photos, and again for the videos
MAX_BINS = 30_000  # of confidence over time, shared between the videos
BINS_PER_VIDEO = (10, 600)
MAX_TRACKS_PER_VIDEO = 50
LEAST_CERTAIN = 16
MISSING = -32768
_FULL = 32767
_STRETCHES = 8  # a video offers one uncertain frame from each, since neighbouring frames look alike


def certainty(animals: Poses) -> np.ndarray:
    """(N,) mean confidence over the keypoints; 1 where there is none."""
    return np.nan_to_num(animals.confidence, nan=1).mean(1)


class Digest:
    """Takes the table a piece at a time."""

    def __init__(self, coverage: Coverage, skeleton: Skeleton) -> None:
        self._coverage = coverage
        videos = coverage.videos
        self._photo_stride, self.video_stride = (
            int(coverage.animals[kind].sum()) * len(skeleton) // MAX_KEYPOINTS_SHOWN + 1 for kind in (~videos, videos)
        )
        self._lengths = np.nan_to_num(coverage.last[:, 0] - coverage.first[:, 0]).astype(int) + 1
        self._bin_counts = np.minimum(self._lengths, np.clip(MAX_BINS // max(videos.sum(), 1), *BINS_PER_VIDEO))
        self._sums = np.zeros((self._bin_counts.sum(), 4))  # animals, frame, time, certainty
        self._lows = np.ones(len(self._sums))
        self.has_confidence = False  # labels that were lifted have none
        self._tracks: list[np.ndarray] = []
        self._worst = Poses.empty(skeleton)
        self._kept: list[tuple[np.ndarray, ...]] = []

    def add(self, animals: Poses) -> None:
        place = self._coverage.places(animals.source)
        animals, place = animals.select(place >= 0), place[place >= 0]
        score = certainty(animals)
        self.has_confidence |= bool(np.isfinite(animals.confidence).any())
        bins = (np.cumsum(self._bin_counts) - self._bin_counts)[place]
        bins += self._part(place, animals.frame, self._bin_counts[place])
        np.add.at(self._sums, bins, np.c_[np.ones(len(animals)), animals.frame, animals.time, score])
        np.minimum.at(self._lows, bins, score)

        ends = np.c_[animals.frame, animals.time]
        rows = np.c_[place, animals.track, ends, ends, np.ones(len(animals)), score]
        self._tracks.append(_merge_tracks(rows[self._coverage.videos[place]]))
        self._kept.append(self._shrunk(animals.select(self._on_stride(animals))))
        measured = animals.select((animals.state != State.FILLED).any(1))
        self._worst = self._lowest(Poses.concatenate([self._worst, measured]))

    def least_certain(self) -> Poses:
        return self._worst

    def samples(self) -> list[np.ndarray]:
        """The poses to play back, with the least certain among them, in three arrays.

        (N, 8) source, frame, time, track, certainty, the centre's x and y, and the unit; (N, K, 5) x, y and 3D as
        16-bit counts of that unit from the centre; (N, K, 2) confidence in percent, and state.
        """
        rest = self._shrunk(self._worst.select(~self._on_stride(self._worst)))
        return [np.concatenate(parts) for parts in zip(*self._kept, rest, strict=True)]

    def bins(self) -> np.ndarray:
        """Rows of source, bin number, animals, their mean frame, time and certainty, and their lowest certainty."""
        place, count = np.repeat(np.arange(len(self._bin_counts)), self._bin_counts), self._sums[:, :1]
        return np.c_[place, np.arange(len(place)), count, self._sums[:, 1:] / count.clip(1), self._lows][
            count[:, 0] > 0
        ]

    def tracks(self) -> np.ndarray:
        """Rows of source, track, first frame and time, last frame and time, frames and mean certainty."""
        rows = _merge_tracks(np.vstack([np.empty((0, 8)), *self._tracks]))
        rows[:, 7] /= rows[:, 6]
        longest = np.lexsort((-rows[:, 6], rows[:, 0]))
        rank = np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0])
        return rows[np.sort(longest[rank < MAX_TRACKS_PER_VIDEO])]

    def _shrunk(self, animals: Poses) -> tuple[np.ndarray, ...]:
        points = np.concatenate([animals.keypoints, animals.xyz], axis=-1)
        centres = np.nansum(points, axis=1) / np.maximum(np.isfinite(points).sum(1), 1)
        offsets = points - centres[:, None]
        unit = np.fmax.reduce(np.abs(offsets), axis=(1, 2), initial=1e-6) / _FULL
        keys = self._coverage.places(animals.source), animals.frame, animals.time, animals.track
        percent = np.nan_to_num(animals.confidence, nan=1).clip(0, 1) * 100
        return (
            np.column_stack([*keys, certainty(animals), centres[:, :2], unit]),
            np.nan_to_num(offsets / unit[:, None, None], nan=MISSING).round().astype(np.int16),
            np.dstack([percent.round(), animals.state]).astype(np.uint8),
        )

    def _on_stride(self, animals: Poses) -> np.ndarray:
        place = self._coverage.places(animals.source)
        return (
            np.where(self._coverage.videos[place], animals.frame % self.video_stride, place % self._photo_stride) == 0
        )

    def _part(self, place: np.ndarray, frame: np.ndarray, parts: np.ndarray | int) -> np.ndarray:
        """In which of `parts` equal stretches of its source each frame lies."""
        offset = frame - np.nan_to_num(self._coverage.first[place, 0]).astype(int)
        return np.clip(offset * parts // self._lengths[place], 0, parts - 1)

    def _lowest(self, animals: Poses) -> Poses:
        order = np.argsort(certainty(animals), kind="stable")
        place = self._coverage.places(animals.source)
        stretch = place * _STRETCHES + self._part(place, animals.frame, _STRETCHES)
        return animals.select(order[np.sort(np.unique(stretch[order], return_index=True)[1])[:LEAST_CERTAIN]])


def _merge_tracks(rows: np.ndarray) -> np.ndarray:
    """One row for each source and track: the earliest start, the latest end, and the sums of the rest."""
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    starts = np.unique(rows[:, :2], axis=0, return_index=True)[1]
    parts = (np.fmin, rows[:, :4]), (np.fmax, rows[:, 4:6]), (np.add, rows[:, 6:])
    return np.hstack([combine.reduceat(columns, starts) for combine, columns in parts])
