"""Whether an animal is moving, and how far it goes, in a way that the jitter of keypoints does not add to."""

import math

import numpy as np

from alula.analysis.motion import lengths, path_velocity, stretches
from alula.analysis.spans import Spans
from alula.analysis.window import Window
from alula.core.statistics import median_of_known

_LONG_S, _SHORT_S = 0.6, 0.2  # the long window ignores swaying, and the short one keeps a bout's ends sharp
_JITTERS = 5.0  # standard deviations of noise that a true step exceeds
_JUMP_LENGTHS, _JUMP_S, _JUMP_RATIO = 2.0, 0.125, 5.0


def movement(window: Window) -> dict[str, Spans]:
    """When the speed is known, over the threshold for moving, over half of that, and fast enough for flight."""
    speeds = (path_velocity(window.times, window.smooth_path, window.shots, each) for each in (_LONG_S, _SHORT_S))
    speed = np.minimum(*map(lengths, speeds))
    noise = _JITTERS * window.jitter / max(_LONG_S, 2 * window.interval)
    threshold = np.fmax(window.settings.moving_speed * window.build.size, noise)
    return {
        "speed_known": window.spans(np.isfinite(speed)),
        "fast": window.spans(speed > threshold),
        "fairly_fast": window.spans(speed > threshold / 2),
        "racing": window.spans(window.anatomy.can_glide & (speed > window.settings.flight_speed * window.build.size)),
    }


def distance_travelled(window: Window) -> tuple[float, float, int]:
    """The length of the core's path, the seconds over which it could be followed, and the jumps that were left out.

    The path runs through waypoints a least step apart, so an animal that stays in place adds nothing, however long.
    """
    known = np.flatnonzero(np.isfinite(window.path[:, 0]))
    first, stop = np.searchsorted(known, [window.core.start, window.core.stop])
    rows = known[first : stop + 1]  # with the next window's first
    if len(rows) < 2:
        return 0.0, 0.0, 0
    times, path = window.times[rows], window.smooth_path[rows]
    stretch = stretches(times, window.shots[rows], window.settings.max_loss_s + 1.5 * window.interval)
    jumps = _jumps(times, path, window.build.size) & (np.diff(stretch) == 0)
    stretch += np.append(0, np.cumsum(jumps))
    step = max(float(np.fmax(window.settings.min_step * window.build.size, _JITTERS * window.jitter)), 1e-9)
    waypoints = _waypoints(path, stretch, step)
    legs, joined = lengths(np.diff(path[waypoints], axis=0)), np.diff(stretch[waypoints]) == 0
    # The path is a sum of steps, which drifts. The keypoints themselves must bear each leg out.
    direct = lengths(median_of_known(np.diff(window.body_points[rows[waypoints]], axis=0), 1))
    counts = joined & (legs >= step / 2) & ~(direct < step / 2)
    counts[1:] |= counts[:-1] & joined[1:] & (legs[1:] < step / 2)  # the remainder at a stretch's end
    return float(legs[counts].sum()), float(np.diff(times)[np.diff(stretch) == 0].sum()), int(jumps.sum())


def _jumps(times: np.ndarray, path: np.ndarray, size: float) -> np.ndarray:
    """(T - 1,) the steps with which a track leaps to another animal: long, sudden, and unlike those around them."""
    steps, seconds = lengths(np.diff(path, axis=0)), np.diff(times)
    speeds = np.pad(steps / seconds, 1, mode="edge")
    is_sudden = (seconds <= _JUMP_S) & (speeds[1:-1] > _JUMP_RATIO * np.minimum(speeds[:-2], speeds[2:]))
    return np.asarray(is_sudden & (steps > _JUMP_LENGTHS * size))


def _waypoints(path: np.ndarray, stretch: np.ndarray, step: float) -> list[int]:
    """The rows at which the path is a step from the last such row, and each stretch's first and last."""
    is_end = (np.diff(stretch, prepend=-1) != 0) | (np.diff(stretch, append=-1) != 0)
    rows, last = [], tuple(path[0])
    positions = zip(*path.T.tolist(), strict=True)  # tuples made one at a time spare the garbage collector
    for row, (position, kept) in enumerate(zip(positions, is_end.tolist(), strict=True)):
        if kept or math.dist(position, last) >= step:
            rows.append(row)
            last = position
    return rows
