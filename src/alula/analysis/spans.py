"""Sets of spans of time. Events are built from them, so a long track can be measured in windows and joined again."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_TOUCHING = 1e-5  # seconds; the tables round times to a microsecond


@dataclass(frozen=True, eq=False)
class Spans:
    """Spans of seconds, in order and apart. `|`, `&` and `-` are those of sets."""

    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, start: np.ndarray, end: np.ndarray) -> "Spans":
        """From spans in any order, which may touch or overlap."""
        if not len(start):
            return NO_SPANS
        order = np.argsort(start, kind="stable")
        start, end = start[order], np.maximum.accumulate(end[order])
        return cls(start, end)._joined(start[1:] - end[:-1] <= _TOUCHING)

    @classmethod
    def union(cls, parts: Iterable["Spans"]) -> "Spans":
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return filled[0] if filled else NO_SPANS
        return cls.of(np.concatenate([part.start for part in filled]), np.concatenate([part.end for part in filled]))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: np.ndarray) -> "Spans":
        return Spans(self.start[chosen], self.end[chosen])

    def __or__(self, other: "Spans") -> "Spans":
        return Spans.union([self, other])

    def __and__(self, other: "Spans") -> "Spans":
        if not len(self) or not len(other):
            return NO_SPANS
        first, stop = other._overlapping(self.start, self.end)
        counts = np.maximum(stop - first, 0)
        own = np.repeat(np.arange(len(self)), counts)
        others = np.arange(len(own)) + (first - np.cumsum(counts) + counts)[own]
        return Spans(np.maximum(self.start[own], other.start[others]), np.minimum(self.end[own], other.end[others]))

    def __sub__(self, other: "Spans") -> "Spans":
        if not len(self) or not len(other):
            return self
        return self & Spans(np.append(-np.inf, other.end), np.append(other.start, np.inf))

    @property
    def seconds(self) -> float:
        return float((self.end - self.start).sum())

    def overlaps(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """(N,) whether any of these spans reaches into each of N others."""
        first, stop = self._overlapping(start, end)
        return np.asarray(stop > first)

    def touching(self, other: "Spans") -> "Spans":
        """Those that overlap one of `other`. With a loose and a strict threshold, this is hysteresis."""
        return self[other.overlaps(self.start, self.end)] if len(self) else self

    def lasting(self, seconds: float) -> "Spans":
        return self[self.end - self.start >= seconds - _TOUCHING] if len(self) else self

    def widened(self, seconds: float) -> "Spans":
        """By so much at both ends."""
        return Spans.of(self.start - seconds, self.end + seconds)

    def bridged(self, seconds: float, unless: "Spans | None" = None) -> "Spans":
        """With gaps of up to `seconds` closed, but for those that hold any of `unless`."""
        if len(self) < 2:
            return self
        closed = self.start[1:] - self.end[:-1] <= seconds + _TOUCHING
        if unless is not None:
            closed &= ~unless.overlaps(self.end[:-1], self.start[1:])
        return self._joined(closed)

    def _joined(self, closed: np.ndarray) -> "Spans":
        breaks = np.ones(len(self) + 1, bool)
        breaks[1:-1] = ~closed
        return Spans(self.start[breaks[:-1]], self.end[breaks[1:]])

    def _overlapping(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.end.searchsorted(start + _TOUCHING, "right"), self.start.searchsorted(end - _TOUCHING)


NO_SPANS = Spans(np.empty(0), np.empty(0))


def two_states(
    on: Spans, known: Spans, shortest_on_s: float, shortest_off_s: float, max_gap_s: float
) -> tuple[Spans, Spans]:
    """Divide the `known` time into bouts that are on and bouts that are off, without flicker.

    Either kind goes on over a short gap in what is known.
    """
    on = on.bridged(shortest_off_s).lasting(shortest_on_s)
    off = known - on
    return on.bridged(max_gap_s, unless=off), off.bridged(max_gap_s, unless=on).lasting(shortest_off_s)
