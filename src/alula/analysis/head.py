"""Vigilance and gaze: whether the head is up or down, and its quick turns."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import percentile_filter

from alula.analysis.motion import centroid, lengths, running_median, unit_vectors
from alula.analysis.posture import head_vectors
from alula.analysis.spans import NO_SPANS, Spans
from alula.analysis.window import Window
from alula.core.statistics import median_of_known

_LEVEL_BAND = 0.03  # body lengths on either side of the level, within which the head keeps its state
_HOLD_S = 0.1  # before and after a turn, over which the head's direction is taken
_STEP_S = 1 / 30
_NOISE_S = 1.0  # over which the direction's noise is taken, as the lower third of its steps
_LONGEST_INTERVAL_S = 0.105  # at fewer frames a second, several turns can hide between two frames
_SCALE_S = 5.0  # over which the head's length in profile is taken
_MOST_DEPTH_GAIN = 3.0
_END_ON = 0.4  # of its usual length, under which a head in the picture has no direction


class HeadTurn(NamedTuple):
    start: float
    end: float
    size_deg: float
    direction: str
    measured_in: str


def is_side_view(window: Window) -> bool:
    view = window.settings.view
    return window.points.shape[-1] == 2 and (view == "side" or (view == "auto" and window.build.is_upright))


def head_height(window: Window) -> dict[str, Spans]:
    """When the head's height is known, when it is clearly down, and when it is not clearly up."""
    anatomy, points = window.anatomy, window.image_points  # up is the picture's, whichever way the camera has turned
    settings, level = window.settings, anatomy.middle(points)[:, 1]
    face, tail = (
        (level - centroid(points[:, part])[:, 1]) / window.build.size for part in (anatomy.face, anatomy.tail)
    )
    # A feeding bird often hides its face. Leaving those frames out would count it as more vigilant than it is.
    is_tipped = anatomy.is_bird & (tail > settings.tail_up_level)
    height = np.where(_shows_face(window), face - settings.head_down_level, np.where(is_tipped, -1, np.nan))
    return {
        "height_known": window.spans(np.isfinite(height)),
        "low": window.spans(height < -_LEVEL_BAND),
        "fairly_low": window.spans(height < _LEVEL_BAND),
    }


def head_turns(window: Window) -> tuple[list[HeadTurn], Spans]:
    """The turns that start in the core, and the time in which one of the least size would have shown.

    A turn is a quick change between two held directions. It must stand out from the direction's noise around it.
    """
    settings, (vectors, lefts, measured_in) = window.settings, _head_directions(window)
    rows = np.flatnonzero(np.isfinite(vectors[:, 0]) & _shows_face(window))
    hold, lag = max(window.samples(_HOLD_S), 2), window.samples(_STEP_S)
    if len(rows) < 2 * hold + lag or window.interval > _LONGEST_INTERVAL_S:
        return [], NO_SPANS
    times, vectors = window.times[rows], vectors[rows]
    raw_steps = _angle(vectors[lag:], vectors[:-lag])
    noise = percentile_filter(raw_steps, 33, min(window.samples(_NOISE_S), len(raw_steps)), mode="reflect")
    is_clear = noise <= settings.min_turn_deg / 3
    steady = running_median(vectors, max(hold, 3))
    steps, elapsed = _angle(steady[lag:], steady[:-lag]), times[lag:] - times[:-lag]
    longest = settings.max_gap_s + 1.5 * lag * window.interval
    fast = np.maximum(settings.turn_speed_deg_s * lag * window.interval, 2 * noise)
    edges = np.flatnonzero(np.diff((steps > fast) & (elapsed <= longest), prepend=False, append=False))
    first, last = edges[::2], edges[1::2] - 1 + lag  # the last row of one hold, and the first of the next
    is_split = first[1:] - last[:-1] < hold - 1  # without a hold in between, two changes are one turn
    first, last = np.delete(first, np.flatnonzero(is_split) + 1), np.delete(last, np.flatnonzero(is_split))
    inner = (first >= hold - 1) & (last + hold <= len(rows))
    first, last = first[inner], last[inner]

    held = np.arange(hold)
    before, after = (median_of_known(vectors[each], 1) for each in (first[:, None] - held, last[:, None] + held))
    size = _angle(before, after)
    is_held = np.maximum(times[first] - times[first - hold + 1], times[last + hold - 1] - times[last]) <= (
        longest + hold * window.interval
    )
    in_core = (rows[first] >= window.core.start) & (rows[first] < window.core.stop)
    kept = (size >= settings.min_turn_deg) & is_clear[first] & is_held & in_core
    first, last = first[kept], last[kept]
    directions = _directions(before[kept], after[kept], None if lefts is None else lefts[rows[first]])
    starts, ends = times[first + lag // 2].tolist(), times[last - lag // 2].tolist()
    turns = [HeadTurn(*turn, measured_in) for turn in zip(starts, ends, size[kept].tolist(), directions, strict=True)]
    judged = np.zeros(len(window.rows), bool)
    judged[rows] = np.append(is_clear, is_clear[-lag:])[: len(rows)]
    return turns, window.spans(judged)


def _shows_face(window: Window) -> np.ndarray:
    return np.asarray(window.rows["face_confidence"] >= window.settings.face_confidence)


def _head_directions(window: Window) -> tuple[np.ndarray, np.ndarray | None, str]:
    """(T, D) unit vectors along the head; (T, 3) vectors to its left, where that is known; and what they are from."""
    points, skeleton, lifted = window.points, window.anatomy.skeleton, window.rows["lifted_head"]
    shortest = 1 / np.sin(np.radians(window.settings.min_turn_deg / 3))  # pixels, of which one is a third of a turn
    if is_side_view(window) and np.isfinite(lifted).any():
        lifted = np.where(lengths(lifted)[:, None] >= shortest, lifted, np.nan)
        forward = unit_vectors(_at_full_length(lifted, window.samples(_SCALE_S)))
        return forward, np.cross([0, -1, 0], forward), "lifted 3d"
    vectors = head_vectors(points, np.isfinite(points[..., 0]), skeleton)
    if points.shape[-1] == 3:
        pair = next((each for each in (skeleton.role("ears"), skeleton.role("eyes")) if len(each) == 2), None)
        lefts = np.full_like(vectors, np.nan) if pair is None else points[:, pair[0]] - points[:, pair[1]]
        return unit_vectors(vectors), lefts, "world"
    length = lengths(vectors)
    if (length > 0).any():
        vectors[length < max(_END_ON * np.median(length[length > 0]), shortest)] = np.nan
    return unit_vectors(vectors), None, "image"


def _at_full_length(lifted: np.ndarray, samples: int) -> np.ndarray:
    """(T, 3) lifted head vectors, with more depth where the head looks shorter than it does in profile.

    A lifted head leans towards the usual pose, in line with the body, which would halve every sideways turn.
    """
    if not (known := np.isfinite(lifted[:, 0])).any():
        return lifted
    shown, depth = lengths(lifted[known, :2]), np.abs(lifted[known, 2])
    full = percentile_filter(shown, 90, min(samples, len(shown)), mode="reflect")
    result = lifted.copy()
    result[known, 2] *= (np.sqrt((full**2 - shown**2).clip(0)) / np.maximum(depth, 1e-9)).clip(1, _MOST_DEPTH_GAIN)
    return result


def _directions(before: np.ndarray, after: np.ndarray, lefts: np.ndarray | None) -> list[str]:
    if lefts is None:
        clockwise = before[:, 0] * after[:, 1] > before[:, 1] * after[:, 0]  # y points down
        return list(np.where(clockwise, "clockwise", "anticlockwise").tolist())
    lefts = unit_vectors(lefts)
    leftward, upward = ((after * axis).sum(1) - (before * axis).sum(1) for axis in (lefts, np.cross(before, lefts)))
    sideways = np.abs(leftward) >= np.abs(upward)
    conditions = [sideways & (leftward > 0), sideways, upward > 0, upward <= 0]
    return list(np.select(conditions, ["left", "right", "up", "down"], "").tolist())


def _angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between vectors of about unit length."""
    return np.degrees(2 * np.arctan2(lengths(first - second), lengths(first + second)))
