"""Whether an animal is moving, and how far it goes, in a way that the jitter of keypoints does not add to."""

import math

import numpy as np

from alula.analysis.motion import lengths, path_velocity, stretches
from alula.analysis.spans import Spans
from alula.analysis.window import Window
from alula.core.statistics import median_of_known

_LONG_S, _SHORT_S = 0.6, 0.2  # the long window ignores swaying, and the short one keeps a bout's ends sharp
_JITTERS = 5.0  # standard deviations of noise that a true step exceeds


def movement(window: Window) -> dict[str, Spans]:
    """When the body's speed is known, when it is over the threshold for moving, and when over half of that."""
    speeds = (path_velocity(window.times, window.smooth_path, window.shots, each) for each in (_LONG_S, _SHORT_S))
    speed = np.minimum(*map(lengths, speeds))
    noise = _JITTERS * window.jitter / max(_LONG_S, 2 * window.interval)
    threshold = np.fmax(window.settings.moving_speed * window.build.size, noise)
    return {
        "speed_known": window.spans(np.isfinite(speed)),
        "fast": window.spans(speed > threshold),
        "fairly_fast": window.spans(speed > threshold / 2),
    }


def distance_travelled(window: Window) -> tuple[float, float]:
    """The length of the core's path, and the seconds over which it could be followed.

    The path runs through waypoints a least step apart, so an animal that stays in place adds nothing, however long.
    """
    known = np.flatnonzero(np.isfinite(window.path[:, 0]))
    first, stop = np.searchsorted(known, [window.core.start, window.core.stop])
    rows = known[first : stop + 1]  # with the next window's first
    if len(rows) < 2:
        return 0.0, 0.0
    times, path = window.times[rows], window.smooth_path[rows]
    stretch = stretches(times, window.shots[rows], window.settings.max_loss_s + 1.5 * window.interval)
    step = max(float(np.fmax(window.settings.min_step * window.build.size, _JITTERS * window.jitter)), 1e-9)
    waypoints = _waypoints(path, stretch, step)
    legs, joined = lengths(np.diff(path[waypoints], axis=0)), np.diff(stretch[waypoints]) == 0
    # The path is a sum of steps, which drifts. The keypoints themselves must bear each leg out.
    direct = lengths(median_of_known(np.diff(window.body_points[rows[waypoints]], axis=0), 1))
    counts = joined & (legs >= step / 2) & ~(direct < step / 2)
    counts[1:] |= counts[:-1] & joined[1:] & (legs[1:] < step / 2)  # the remainder at a stretch's end
    return float(legs[counts].sum()), float(np.diff(times)[np.diff(stretch) == 0].sum())


def _waypoints(path: np.ndarray, stretch: np.ndarray, step: float) -> list[int]:
    """The rows at which the path is a step from the last such row, and each stretch's first and last."""
    is_end = (np.diff(stretch, prepend=-1) != 0) | (np.diff(stretch, append=-1) != 0)
    rows, last = [], path[0].tolist()
    for row, (position, kept) in enumerate(zip(path.tolist(), is_end.tolist(), strict=True)):
        if kept or math.dist(position, last) >= step:
            rows.append(row)
            last = position
    return rows
