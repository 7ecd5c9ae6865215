"""The order in which training draws its animals."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np


class Order:
    """An endless shuffled sequence of rows that can be entered anywhere, so that a resumed run draws the same."""

    def __init__(self, files: np.ndarray, shares: Sequence[float] | None, seed: int) -> None:
        self._groups = [np.flatnonzero(files == file) for file in range(len(shares) if shares else files.max() + 1)]
        weights = np.array(shares or [len(group) for group in self._groups], float)
        weights *= [len(group) > 0 for group in self._groups]  # the others share the turn of a file without rows
        self._counts = np.ceil(weights / weights.sum() * len(files) - 1e-9).astype(int)
        self._seed = seed
        self._epoch = lru_cache(4)(self._shuffle)

    def rows(self, start: int, count: int) -> np.ndarray:
        places = (divmod(position, int(self._counts.sum())) for position in range(start, start + count))
        return np.array([self._epoch(epoch)[place] for epoch, place in places])

    def _shuffle(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, epoch])
        drawn = [
            np.resize(rng.permutation(rows), count) for rows, count in zip(self._groups, self._counts, strict=True)
        ]
        return rng.permutation(np.concatenate(drawn))
