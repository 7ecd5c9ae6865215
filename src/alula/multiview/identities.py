"""Following triangulated animals over time."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from alula.core.poses import NO_TRACK
from alula.core.statistics import extent_of_known, median_of_known

FORGET_AFTER_S = 1.0
"""For this long, an animal's last place says who it is. After that, only the cameras' own tracks do."""
NEARNESS = 1.5
"""The weight of being in the same place, where the tracks of all views together have 1."""
LEAST_SCORE = 0.3


class Identities:
    """Numbers animals by their tracks in each view and by their places, so one view's swap or break changes nothing."""

    def __init__(self) -> None:
        self.count = 0
        self._owners: dict[tuple[int, int], int] = {}  # by view and that view's track
        self._last_seen: dict[int, tuple[float, np.ndarray]] = {}

    def assign(self, times: np.ndarray, xyz: np.ndarray, view_tracks: np.ndarray) -> np.ndarray:
        """(N,) numbers for (N, K, 3) poses with their (C, N) tracks. Poses come in order of time, call after call."""
        centres, sizes = median_of_known(xyz, 1), extent_of_known(xyz) + 1e-12
        keys = [[key for key in enumerate(tracks) if key[1] != NO_TRACK] for tracks in view_tracks.T.tolist()]
        numbers = np.empty(len(times), int)
        for time, start, count in zip(*np.unique(times, return_index=True, return_counts=True), strict=True):
            rows = slice(start, start + count)
            numbers[rows] = self._assign_instant(time, centres[rows], sizes[rows], keys[rows])
        return numbers

    def _assign_instant(
        self, time: float, centres: np.ndarray, sizes: np.ndarray, keys: list[list[tuple[int, int]]]
    ) -> list[int]:
        recent = {number: seen for number, seen in self._last_seen.items() if time - seen[0] <= FORGET_AFTER_S}
        votes = [[self._owners.get(key) for key in own] for own in keys]
        known = list(dict.fromkeys([*recent, *(number for own in votes for number in own if number is not None)]))
        scores = np.array([[own.count(number) / max(len(own), 1) for number in known] for own in votes])
        if recent:
            distances = np.linalg.norm(centres[:, None] - [centre for _, centre in recent.values()], axis=-1)
            scores[:, : len(recent)] += NEARNESS * np.exp(-distances / sizes[:, None])
        rows, columns = linear_sum_assignment(np.where(scores >= LEAST_SCORE, scores, 0), maximize=True)
        found = {
            row: known[column] for row, column in zip(rows, columns, strict=True) if scores[row, column] >= LEAST_SCORE
        }
        for row, own in enumerate(keys):
            if row not in found:
                found[row], self.count = self.count, self.count + 1
            self._owners.update(dict.fromkeys(own, found[row]))
            recent[found[row]] = time, centres[row]
        self._last_seen = recent
        return [found[row] for row in range(len(keys))]
