"""Making a video's timestamps rise, whatever its camera wrote."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

_MIN_INTERVAL = 2e-6  # seconds; tables round times to microseconds
_RESET_FRAMES = 3  # so many rising timestamps that lie in the past mean that the clock was reset
_MAX_HELD_FRAMES = 16


def rising(stamped: Iterable[tuple[float | None, T]], step: float) -> Iterator[tuple[float, T]]:
    """Each frame with a time that is later than the one before.

    Frames whose timestamps repeat or go back are spread evenly up to the next good one, so later frames keep their
    times. After a reset of the clock, as in joined recordings, time runs on. With nothing else to go by, frames are
    `step` seconds apart.
    """
    last: float | None = None
    offset = 0.0  # what the resets have added
    held: deque[tuple[float | None, T]] = deque()
    for stamp, frame in stamped:
        if last is None:
            last = stamp or 0.0
            yield last, frame
        elif stamp is not None and stamp + offset - last >= _MIN_INTERVAL * (len(held) + 1):
            yield from _spaced(held, last, (stamp + offset - last) / (len(held) + 1))
            held.clear()
            last = stamp + offset
            yield last, frame
        else:
            held.append((stamp, frame))
            stamps = [stamp for stamp, _ in held if stamp is not None]
            if len(stamps) == len(held) >= _RESET_FRAMES and all(b - a >= _MIN_INTERVAL for a, b in pairwise(stamps)):
                offset = last + step - stamps[0]
                for restarted in stamps:
                    last = restarted + offset
                    yield last, held.popleft()[1]
            elif not stamps or len(held) > _MAX_HELD_FRAMES:
                last += step
                yield last, held.popleft()[1]
    yield from _spaced(held, last or 0.0, step)


def _spaced(held: Iterable[tuple[float | None, T]], after: float, interval: float) -> Iterator[tuple[float, T]]:
    for place, (_, frame) in enumerate(held, 1):
        yield after + place * interval, frame
