"""Flapping and gliding over a whole track, from its windows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from alula.analysis.motion import centroid, lengths, running_median, unit_vectors
from alula.analysis.spans import Spans
from alula.analysis.stroke import wingbeats_in_3d
from alula.analysis.window import Window
from alula.analysis.wingbeat import Bout, judged_spans, wingbeats
from alula.core.statistics import extent_of_known

_LAG_S = 1 / 15
_STEADY_S = 0.3  # over which the wings' spread and motion are judged


def flapping(window: Window) -> tuple[list[Bout], Spans]:
    """The bouts that reach into the core, uncut; and the core's time in which flapping could be told from none."""
    times, points, skeleton = window.times, window.image_points, window.anatomy.skeleton
    bouts = (wingbeats_in_3d if points.shape[-1] == 3 else wingbeats)(times, points, skeleton)
    (start, end), (begin, stop) = judged_spans(times, points[..., :2], skeleton, bouts).T, window.reach
    judged = Spans.of(start, end + window.interval) & Spans(np.array([begin]), np.array([stop]))
    return [bout for bout in bouts if bout.end > begin and bout.start < stop], judged


def cut_to(bout: Bout, begin: float, stop: float) -> Bout:
    start, end = max(bout.start, begin), min(bout.end, stop)
    return replace(bout, start=start, end=end, beats=bout.beats * (end - start) / (bout.end - bout.start))


def joined(first: Bout, second: Bout) -> Bout:
    """The bout whose two parts lie on either side of a window's edge."""
    weights = np.array([first.end - first.start, second.end - second.start]) / (second.end - first.start)

    def both(name: str) -> np.ndarray:
        return np.array([getattr(first, name), getattr(second, name)])

    means = {name: float(weights @ both(name)) for name in ("frequency", "explained", "frame_rate", "coverage")}
    return Bout(
        start=first.start,
        end=second.end,
        uncertainty=float(np.linalg.norm(weights * both("uncertainty"))),
        beats=first.beats + second.beats,
        note=first.note or second.note,
        **means,
    )


def bout_spans(bouts: Iterable[Bout]) -> Spans:
    return Spans.of(*np.reshape([(bout.start, bout.end) for bout in bouts], (-1, 2)).T)


def wing_posture(window: Window) -> dict[str, Spans]:
    """When the wings' spread is known, when they are spread, and when they are held still."""
    anatomy, points, size = window.anatomy, window.points, window.build.size
    head, trunk, tail = (centroid(points[:, part]) for part in (anatomy.head, anatomy.trunk, anatomy.tail))
    middle = np.where(np.isnan(trunk), (head + tail) / 2, trunk)
    # Folded wings lie along the line to the tail. The line to the head only stands in, as a long neck tilts it.
    axis = unit_vectors(np.where(np.isnan(tail), head, tail) - middle)
    tips = points[:, anatomy.wingtips]
    offsets = tips - middle[:, None]
    aside = offsets - np.einsum("tkd,td->tk", offsets, axis)[..., None] * axis[:, None]
    spread = np.fmax(np.fmax.reduce(lengths(aside), 1), extent_of_known(tips) / 2) / size

    # Two lags, since a fast beat can come full circle in one of them.
    relative, motion = tips - window.path[:, None], np.full(len(tips), np.nan)
    for lag in {1, window.samples(_LAG_S)}:
        motion[lag:] = np.fmax(motion[lag:], np.fmax.reduce(lengths(relative[lag:] - relative[:-lag]), 1) / size)
    spread, motion = (running_median(each[:, None], _STEADY_S / window.interval)[:, 0] for each in (spread, motion))
    is_spread = spread > window.settings.glide_spread
    return {
        "spread_known": window.spans(np.isfinite(spread)),
        "spread": window.spans(is_spread),
        "held": window.spans(motion < window.settings.glide_wing_motion),
    }
