"""Summaries that count every pose of a run. Each takes the table a piece at a time, with the poses' source numbers."""

import numpy as np

from alula.core.poses import Poses, State
from alula.core.skeleton import Skeleton
from alula.report.coverage import Coverage, Table, concatenate

MAX_BINS = 30_000  # shared between the videos
MIN_BINS_PER_VIDEO, MAX_BINS_PER_VIDEO = 10, 600
LEAST_CERTAIN_POSES = 16
SECTIONS_PER_VIDEO = 8  # each offers one uncertain pose at most, since neighbouring frames look alike

# How the rows of one track become one row.
_TRACK_COLUMNS: dict[str, np.ufunc] = {
    "source": np.fmin,
    "track": np.fmin,
    "firstFrame": np.fmin,
    "firstTime": np.fmin,
    "lastFrame": np.fmax,
    "lastTime": np.fmax,
    "frames": np.add,
    "confidence": np.add,
}


def mean_confidence(poses: Poses) -> np.ndarray:
    """(N,) over each pose's keypoints. One without a confidence counts as 1."""
    return np.nan_to_num(poses.confidence, nan=1).mean(1)


class ConfidenceOverTime:
    """The mean and the lowest confidence in equal bins of each video. A photo is one bin."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        per_video = np.clip(MAX_BINS // max(coverage.is_video.sum(), 1), MIN_BINS_PER_VIDEO, MAX_BINS_PER_VIDEO)
        self._bins_of_source = np.minimum(coverage.lengths(), per_video)
        self._first_bin = np.cumsum(self._bins_of_source) - self._bins_of_source
        self._poses = np.zeros(self._bins_of_source.sum())
        self._sums = {name: np.zeros_like(self._poses) for name in ("frame", "time", "mean")}
        self._lowest = np.ones_like(self._poses)

    def add(self, poses: Poses, source: np.ndarray) -> None:
        bins = self._first_bin[source] + self._coverage.section_of(source, poses.frame, self._bins_of_source[source])
        confidence = mean_confidence(poses)
        np.add.at(self._poses, bins, 1)
        np.add.at(self._sums["frame"], bins, poses.frame)
        np.add.at(self._sums["time"], bins, poses.time)
        np.add.at(self._sums["mean"], bins, confidence)
        np.minimum.at(self._lowest, bins, confidence)

    def table(self) -> Table:
        """A row for each bin that holds a pose."""
        used = np.flatnonzero(self._poses)
        source = np.repeat(np.arange(len(self._bins_of_source)), self._bins_of_source)
        means = {name: total[used] / self._poses[used] for name, total in self._sums.items()}
        return {
            "source": source[used],
            "number": used,
            "poseCount": self._poses[used],
            "lowest": self._lowest[used],
            **means,
        }


class Tracks:
    """The start, end, number of frames and mean confidence of each track in a video, and the names of all tracks."""

    def __init__(self, coverage: Coverage) -> None:
        self._is_video = coverage.is_video
        self._pieces: list[Table] = [dict.fromkeys(_TRACK_COLUMNS, np.empty(0))]
        self.names: dict[int, dict[int, str]] = {}  # by source, then by track

    def add(self, poses: Poses, source: np.ndarray) -> None:
        rows = {
            "source": source,
            "track": poses.track,
            "firstFrame": poses.frame,
            "firstTime": poses.time,
            "lastFrame": poses.frame,
            "lastTime": poses.time,
            "frames": np.ones(len(poses)),
            "confidence": mean_confidence(poses),
        }
        in_video = self._is_video[source]
        self._pieces.append(_merge_tracks({name: column[in_video] for name, column in rows.items()}))
        for row in np.flatnonzero(poses.track_name != ""):
            self.names.setdefault(int(source[row]), {})[int(poses.track[row])] = poses.track_name[row]

    def table(self) -> Table:
        tracks = _merge_tracks(concatenate(self._pieces))
        return tracks | {"confidence": tracks["confidence"] / tracks["frames"]}


class LeastCertain:
    """`poses` holds those of the lowest mean confidence, lowest first."""

    def __init__(self, coverage: Coverage, skeleton: Skeleton) -> None:
        self._coverage = coverage
        self.poses = Poses.empty(skeleton)

    def add(self, poses: Poses) -> None:
        measured = poses.select((poses.state != State.FILLED).any(1))
        candidates = Poses.concatenate([self.poses, measured])
        candidates = candidates.select(np.argsort(mean_confidence(candidates), kind="stable"))
        source = self._coverage.source_numbers(candidates.source)
        section = source * SECTIONS_PER_VIDEO + self._coverage.section_of(source, candidates.frame, SECTIONS_PER_VIDEO)
        lowest_of_each_section = np.sort(np.unique(section, return_index=True)[1])
        self.poses = candidates.select(lowest_of_each_section[:LEAST_CERTAIN_POSES])

    def table(self) -> Table:
        source = self._coverage.source_numbers(self.poses.source)
        return {"source": source, "frame": self.poses.frame, "track": self.poses.track}


def _merge_tracks(rows: Table) -> Table:
    order = np.lexsort((rows["track"], rows["source"]))
    starts = np.unique(np.column_stack([rows["source"], rows["track"]])[order], axis=0, return_index=True)[1]
    return {name: merge.reduceat(rows[name][order], starts) for name, merge in _TRACK_COLUMNS.items()}
