"""Which frames of each source were read, and which of them hold animals: one pass over the frames table."""

from collections.abc import Sequence

import numpy as np

from alula.formats.run import Run
from alula.formats.run.rows import numbers, texts

MAX_EMPTY_FRAMES = 40_000

Table = dict[str, np.ndarray]
"""Columns of equal length, by the names that the page's scripts use. `source` is a position in `Run.sources`."""


def concatenate(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


class Coverage:
    """Each array has a row for each of the run's sources. Frames and times are NaN where nothing was read."""

    def __init__(self, run: Run) -> None:
        self._number_of = {source.name: number for number, source in enumerate(run.sources)}
        self.is_video = np.array([source.kind == "video" for source in run.sources], dtype=bool)
        self.first_frame, self.first_time, self.last_frame, self.last_time = np.full((4, len(run.sources)), np.nan)
        self.frames, self.occupied_frames, self.poses = np.zeros((3, len(run.sources)), dtype=int)
        video_frames = sum(source.frames for source in run.sources if source.kind == "video")
        self._empty_stride = video_frames // MAX_EMPTY_FRAMES + 1
        self._empty: list[Table] = [dict.fromkeys(("source", "frame", "time"), np.empty(0))]
        self._previous_key = np.full((1, 2), np.nan)  # a frame's rows can span two batches
        for batch in run.iter_frames():
            source = self.source_numbers(texts(batch["source"]))
            finished = source >= 0
            frame, time, track, box_x1 = numbers(batch.select(["frame", "time", "track", "x1"]))[finished].T
            self._add(source[finished], frame, time, has_animal=np.isfinite(track) | np.isfinite(box_x1))

    def source_numbers(self, names: np.ndarray) -> np.ndarray:
        """Each name's position in `Run.sources`; -1 for one that an interrupted run did not finish."""
        return np.array([self._number_of.get(name, -1) for name in names], dtype=int)

    def lengths(self) -> np.ndarray:
        """How many frames lie from each source's first to its last."""
        return np.nan_to_num(self.last_frame - self.first_frame).astype(int) + 1

    def section_of(self, source: np.ndarray, frame: np.ndarray, sections: np.ndarray | int) -> np.ndarray:
        """In which of its source's equal `sections` each frame lies."""
        offset = frame - np.nan_to_num(self.first_frame[source]).astype(int)
        return np.clip(offset * sections // self.lengths()[source], 0, sections - 1)

    def table(self) -> Table:
        return {
            "firstFrame": self.first_frame,
            "firstTime": self.first_time,
            "lastFrame": self.last_frame,
            "lastTime": self.last_time,
            "frames": self.frames,
            "occupiedFrames": self.occupied_frames,
            "poseCount": self.poses,
        }

    def empty_frames(self) -> Table:
        """The video frames without an animal, evenly thinned."""
        return concatenate(self._empty)

    def _add(self, source: np.ndarray, frame: np.ndarray, time: np.ndarray, has_animal: np.ndarray) -> None:
        keys = np.vstack([self._previous_key, np.column_stack([source, frame])])
        starts_frame, self._previous_key = (keys[1:] != keys[:-1]).any(1), keys[-1:]
        np.fmin.at(self.first_frame, source, frame)
        np.fmin.at(self.first_time, source, time)
        np.fmax.at(self.last_frame, source, frame)
        np.fmax.at(self.last_time, source, time)
        np.add.at(self.frames, source, starts_frame)
        np.add.at(self.occupied_frames, source, starts_frame & has_animal)
        np.add.at(self.poses, source, has_animal)
        empty = ~has_animal & self.is_video[source] & (frame % self._empty_stride == 0)
        self._empty.append({"source": source[empty], "frame": frame[empty], "time": time[empty]})
