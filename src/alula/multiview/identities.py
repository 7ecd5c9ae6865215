"""Following triangulated animals over time."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from alula.core.poses import NO_TRACK
from alula.core.statistics import extent_of_known, mean_of_known

FORGET_AFTER_S = 1.0
"""For this long, an animal's last place says who it is. After that, only the cameras' own tracks do."""
NEARNESS = 3.0
"""The weight of being just where an animal was heading, where the tracks of all views together have 1."""
HALF_NEAR = 0.1
"""The distance, in the animal's size, at which that weight is halved."""
LEAST_SCORE = 0.3


class _Seen(NamedTuple):
    time: float
    xyz: np.ndarray  # (K, 3)
    step: np.ndarray | float = 0  # of the whole body, from the sighting before
    step_s: float = np.inf

    def expected_at(self, time: float) -> np.ndarray:
        """At most one more step on, since a single step is too noisy to carry far."""
        return np.asarray(self.xyz + self.step * min((time - self.time) / self.step_s, 1))

    def moved_to(self, time: float, xyz: np.ndarray) -> "_Seen":
        return _Seen(time, xyz, np.nan_to_num(mean_of_known(xyz - self.xyz, 0)), time - self.time)


class Identities:
    """Numbers animals by their tracks in each view and by their places, so one view's swap or break changes nothing."""

    def __init__(self) -> None:
        self.count = 0
        self._owners: dict[tuple[int, int], int] = {}  # by view and that view's track
        self._last_seen: dict[int, _Seen] = {}

    def assign(self, times: np.ndarray, xyz: np.ndarray, view_tracks: np.ndarray) -> np.ndarray:
        """(N,) numbers for (N, K, 3) poses with their (C, N) tracks. Poses come in order of time, call after call."""
        sizes = extent_of_known(xyz) + 1e-12
        keys = [[key for key in enumerate(tracks) if key[1] != NO_TRACK] for tracks in view_tracks.T.tolist()]
        numbers = np.empty(len(times), int)
        for time, start, count in zip(*np.unique(times, return_index=True, return_counts=True), strict=True):
            rows = slice(start, start + count)
            numbers[rows] = self._assign_instant(time, xyz[rows], sizes[rows], keys[rows])
        return numbers

    def _assign_instant(
        self, time: float, xyz: np.ndarray, sizes: np.ndarray, keys: list[list[tuple[int, int]]]
    ) -> list[int]:
        recent = {number: seen for number, seen in self._last_seen.items() if time - seen.time <= FORGET_AFTER_S}
        votes = [[self._owners.get(key) for key in own] for own in keys]
        known = list(dict.fromkeys([*recent, *(number for own in votes for number in own if number is not None)]))
        scores = np.array([[own.count(number) / max(len(own), 1) for number in known] for own in votes])
        if recent:
            gaps = np.linalg.norm(xyz[:, None] - [seen.expected_at(time) for seen in recent.values()], axis=-1)
            nearness = NEARNESS / (1 + mean_of_known(gaps) / (HALF_NEAR * sizes[:, None]))
            scores[:, : len(recent)] += np.nan_to_num(nearness)
        rows, columns = linear_sum_assignment(np.where(scores >= LEAST_SCORE, scores, 0), maximize=True)
        found = {
            row: known[column] for row, column in zip(rows, columns, strict=True) if scores[row, column] >= LEAST_SCORE
        }
        for row, own in enumerate(keys):
            if row not in found:
                found[row], self.count = self.count, self.count + 1
            self._owners.update(dict.fromkeys(own, found[row]))
            last = recent.get(found[row])
            recent[found[row]] = last.moved_to(time, xyz[row]) if last else _Seen(time, xyz[row])
        self._last_seen = recent
        return [found[row] for row in range(len(keys))]
