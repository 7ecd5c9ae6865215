"""From tracked frames to rows of the table: smoothing, filling short gaps and lifting, a window at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from alula.core.poses import SEEN, Poses, State
from alula.pipeline.moments import Moment, Sighting

MAX_GAP = 5  # frames
_WINDOW, _CONTEXT = 192, 12  # frames
_REACH = 2  # frames on either side that smoothing uses
_JITTER = 0.04  # of the animal's size: departures well past this are motion

Lifter = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # keypoints, confidence, times


@dataclass
class Result:
    """The N animals of one frame, as they are written."""

    index: int
    time: float
    tracks: np.ndarray  # (N,)
    boxes: np.ndarray  # (N, 4)
    keypoints: np.ndarray  # (N, K, 2)
    confidence: np.ndarray  # (N, K)
    state: np.ndarray  # (N, K) of `State`
    xyz: np.ndarray  # (N, K, 3)


def refine(moments: Iterable[Moment], keypoints: int, lift: Lifter, smooth: bool) -> Iterator[Result]:
    """A result for each moment. Windows overlap, so that each frame is judged with its neighbours on both sides."""
    stream = iter(moments)
    window, start = list(islice(stream, _WINDOW + _CONTEXT)), 0
    while start < len(window):
        stop = start + _WINDOW
        yield from _refine_window(window, keypoints, lift, smooth)[start:stop]
        window, start = window[stop - _CONTEXT :] + list(islice(stream, _WINDOW)), _CONTEXT


def smooth_track(keypoints: np.ndarray, confidence: np.ndarray, times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(N, K, 2) keypoints of consecutive frames, moved onto a local parabola where they depart from it only a little.

    A wingbeat of a few frames departs from it a lot, and so keeps its amplitude.
    """
    if len(times) <= 2 * _REACH:
        return keypoints
    near = (np.arange(len(times)) - _REACH).clip(0, len(times) - 2 * _REACH - 1)[:, None] + np.arange(2 * _REACH + 1)
    offsets = times[near] - times[:, None]
    powers = (offsets / np.abs(offsets).max(1, keepdims=True))[..., None] ** np.arange(3)
    coefficients = np.linalg.pinv(powers)
    around = keypoints[near]
    misfit = np.einsum("nij,njkd->nikd", powers @ coefficients, around) - around
    departure = np.sqrt((misfit**2).sum(-1).mean(1)) / (_JITTER * sizes[:, None])
    trust = np.exp(-(departure**4)) * (confidence[near] >= SEEN).all(1)
    change = np.einsum("nj,njkd->nkd", coefficients[:, 0], around) - keypoints
    return keypoints + np.nan_to_num(trust[..., None] * change)


def _refine_window(window: list[Moment], count: int, lift: Lifter, smooth: bool) -> list[Result]:
    tracks: dict[int, dict[int, Sighting]] = defaultdict(dict)
    for place, moment in enumerate(window):
        for sighting in moment.sightings:
            tracks[sighting.track][place] = sighting
    times = np.array([moment.time for moment in window])
    rows: list[list[tuple[np.ndarray | int, ...]]] = [[] for _ in window]
    for track in sorted(tracks):
        for place, columns in _refine_track(tracks[track], times, lift, smooth):
            rows[place].append((track, *columns))
    shapes = ((), (4,), (count, 2), (count,), (count,), (count, 3))
    return [
        Result(moment.index, moment.time, *(_column(found, i, shape) for i, shape in enumerate(shapes)))
        for moment, found in zip(window, rows, strict=True)
    ]


def _column(rows: list[tuple[np.ndarray | int, ...]], column: int, shape: tuple[int, ...]) -> np.ndarray:
    return np.array([row[column] for row in rows]).reshape(-1, *shape)


def _refine_track(
    sightings: dict[int, Sighting], times: np.ndarray, lift: Lifter, smooth: bool
) -> Iterator[tuple[int, tuple[np.ndarray, ...]]]:
    """Each place in the window that gets a row, with its box, keypoints, confidence, state and 3D."""
    places = np.array(list(sightings))
    boxes, keypoints, confidence, sizes = (
        np.array([getattr(sighting, name) for sighting in sightings.values()])
        for name in ("box", "keypoints", "confidence", "size")
    )
    if smooth:
        for run in np.split(np.arange(len(places)), np.flatnonzero(np.diff(places) > 1) + 1):
            keypoints[run] = smooth_track(keypoints[run], confidence[run], times[places[run]], sizes[run])
    xyz = lift(keypoints, confidence, times[places])
    state = Poses(keypoints, confidence, boxes, None).state  # type: ignore
    yield from zip(places, zip(boxes, keypoints, confidence, state, xyz, strict=True), strict=True)
    for row, (before, after) in enumerate(pairwise(places) if smooth else ()):
        for place in range(before + 1, after) if after - before <= MAX_GAP + 1 else ():
            share = (times[place] - times[before]) / (times[after] - times[before])
            box, points, depth = (each[row] + share * (each[row + 1] - each[row]) for each in (boxes, keypoints, xyz))
            filled = np.where(np.isfinite(points).all(-1), State.FILLED, State.NONE)
            yield place, (box, points, np.zeros(len(points)), filled, depth)
