"""One camera's poses, kept on disk and read at any times."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import ASSUMED_FPS, NO_TRACK, SEEN, PlacedBy, Poses, State, times_or_assumed

MAX_ANIMALS = 32
"""In one frame of one camera."""

_NEIGHBOURS = 1.5  # frame intervals; nothing is interpolated across a longer gap
_SAME_INSTANT = 0.02  # frame intervals


class Sightings(NamedTuple):
    """The A animals in one view at each of T times. Places without an animal are NaN."""

    pixels: np.ndarray  # (T, A, K, 2)
    weights: np.ndarray  # (T, A, K)
    track: np.ndarray  # (T, A)


class View:
    """One camera's seen keypoints. Only a few numbers for each pose stay in memory.

    Attributes:
        frames: Those with an animal, in order of time.
        times: Their seconds, at an assumed rate unless `timed`.
        interval: The usual seconds from one frame to the next.
        most_animals: In one frame.
    """

    def __init__(self, pieces: Iterable[Poses], scratch: Path, source: str) -> None:
        """Copy the poses into the file `scratch`. `source` names them in errors."""
        keys = []
        with scratch.open("wb") as file:
            for poses in pieces:
                poses = poses.select((poses.state == State.SEEN).any(1))
                by_person = np.isnan(poses.confidence) | (poses.placed_by == PlacedBy.PERSON)
                weights = np.where(by_person, 1, poses.confidence.clip(SEEN, 1))
                file.write(np.dstack([poses.seen_keypoints, weights]).astype(np.float32).tobytes())
                keys.append(np.column_stack([poses.frame, poses.time, poses.track]))
        if not sum(map(len, keys)):
            raise AlulaError(f"{source}: has no seen keypoint")
        frame, time, track = np.concatenate(keys).T
        self._scratch, self.timed = scratch, bool(np.isfinite(time).all())
        time = times_or_assumed(frame, time if self.timed else np.full_like(time, np.nan))
        self._rows = np.argsort(time, kind="stable")
        self.times, self._starts, self._counts = np.unique(time[self._rows], return_index=True, return_counts=True)
        self.frames, self.most_animals = frame[self._rows[self._starts]].astype(int), int(self._counts.max())
        if self.most_animals > MAX_ANIMALS:
            raise AlulaError(f"{source}: {self.most_animals} animals in a frame are past the limit of {MAX_ANIMALS}")
        if (np.diff(self.frames) <= 0).any():
            raise AlulaError(f"{source}: its times do not rise with its frame numbers")
        self._track = np.where((track == NO_TRACK) & (self.most_animals == 1), 0, track).astype(int)
        self.interval = 1 / ASSUMED_FPS
        if len(self.times) > 1:
            steps = np.diff(self.times) / np.diff(self.frames)
            self.interval = float(steps[steps < _NEIGHBOURS * np.median(steps)].mean())  # containers round their times

    def times_of(self, frames: np.ndarray) -> np.ndarray:
        """The times of any frames, also those without an animal and past the ends."""
        beyond = frames - frames.clip(self.frames[0], self.frames[-1])
        return np.asarray(np.interp(frames, self.frames, self.times) + beyond * self.interval)

    def at(self, times: np.ndarray, keypoints: np.ndarray | slice = slice(None)) -> Sightings:
        """The animals of the nearest frame, each moved along its track to the very time."""
        after = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        before = (after - 1).clip(0)
        is_later = self.times[after] - times < times - self.times[before]
        near, far = np.where(is_later, after, before), np.where(is_later, before, after)
        lag, gap = times - self.times[near], self.times[far] - self.times[near]
        values, track = self._read(near, np.abs(lag) <= (0.5 + _SAME_INSTANT) * self.interval, keypoints)
        between = (lag * gap > 0) & (np.abs(gap) <= _NEIGHBOURS * self.interval)
        between &= np.abs(lag) > _SAME_INSTANT * self.interval
        if between.any():
            others, other_track = self._read(far, between, keypoints)
            same = (track[:, :, None] == other_track[:, None]) & (track != NO_TRACK)[:, :, None]
            time, animal, other = np.nonzero(same)
            step = np.nan_to_num(others[time, other] - values[time, animal])
            values[time, animal] += step * (lag[time] / gap[time])[:, None, None]
        return Sightings(values[..., :2], values[..., 2], track)

    def _read(
        self, instants: np.ndarray, wanted: np.ndarray, keypoints: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray]:
        counts = self._counts[instants] * wanted
        time, animal = np.nonzero(np.arange(self.most_animals) < counts[:, None])
        rows = self._rows[self._starts[instants[time]] + animal]
        # Mapped anew each time, so that what was read does not stay in memory.
        stored = np.memmap(self._scratch, np.float32, "r").reshape(len(self._rows), -1, 3)[rows][:, keypoints]
        values = np.full((len(instants), counts.max(initial=1), *stored.shape[1:]), np.nan)
        track = np.full(values.shape[:2], NO_TRACK)
        values[time, animal], track[time, animal] = stored, self._track[rows]
        return values, track
