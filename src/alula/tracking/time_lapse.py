"""Telling a time lapse, in which where an animal was says little about where it will be."""

from collections.abc import Iterable

import numpy as np

from alula.tracking.sightings import Sighting

NEARBY_FRAMES = 10
"""How many frames on either side are judged."""

MAX_MISSED_FRAMES = 4
"""In so many frames of a time lapse in a row an animal may be missed, however long they are apart."""

_MAX_FPS = 2.0  # in half a second, a bird can be anywhere
_JUMP = 0.2  # body sizes off the line from an animal's previous place to its next
_JUDGED_ANIMALS = 8  # of a frame, since each is tried on every pair of an earlier and a later one
_MIN_JUMPS = 3  # one animal lost and another found make two


def is_time_lapse(frames: Iterable[list[Sighting]], fps: float) -> bool:
    """Whether these frames are far apart in time, or, whatever rate the file states, the animals jump in most."""
    if fps <= _MAX_FPS:
        return True
    shown = [animals for animals in frames if animals]
    jumps = [
        _jumps(before, now, after)
        for before, now, after in zip(shown, shown[1:], shown[2:], strict=False)
        if max(now[0].frame - before[0].frame, after[0].frame - now[0].frame) <= MAX_MISSED_FRAMES + 1
    ]
    return sum(jumps) >= _MIN_JUMPS and sum(jumps) > len(jumps) / 2


def _jumps(before: list[Sighting], now: list[Sighting], after: list[Sighting]) -> bool:
    """Whether half or more of the animals lie on no steady course from any earlier one to any later one."""
    now = now[:_JUDGED_ANIMALS]
    starts, places, ends = (np.array([each.centre for each in animals]) for animals in (before, now, after))
    share = (now[0].frame - before[0].frame) / (after[0].frame - before[0].frame)
    on_course = ((1 - share) * starts[:, None] + share * ends).reshape(-1, 2)
    misses = np.linalg.norm(places[:, None] - on_course, axis=-1).min(1) / [each.size for each in now]
    return bool(np.mean(misses > _JUMP) >= 0.5)
