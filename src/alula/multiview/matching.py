"""Which pose in each view is the same animal."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from alula.core.camera import Camera
from alula.core.poses import NO_TRACK
from alula.multiview.epipolar import pose_errors
from alula.multiview.views import Sightings


class Matches(NamedTuple):
    """N animals that two or more of C views show, in order of time."""

    instant: np.ndarray  # (N,) the place among the sightings' times
    pixels: np.ndarray  # (C, N, K, 2)
    weights: np.ndarray  # (C, N, K)
    track: np.ndarray  # (C, N) each view's own track


def match_animals(
    cameras: Sequence[Camera], sightings: Sequence[Sightings], flip: np.ndarray, max_error_px: float
) -> Matches:
    """Group the poses of each instant, best fit first. Where geometry leaves a choice, other frames decide."""
    slopes = [camera.undistort(view.pixels) for camera, view in zip(cameras, sightings, strict=True)]
    # The poses of one instant are numbered through all the views.
    starts = np.cumsum([0, *(view.track.shape[1] for view in sightings)])
    view_of = np.repeat(np.arange(len(cameras)), np.diff(starts))
    conflicts = np.tile(view_of[:, None] == view_of, (len(slopes[0]), 1, 1))
    costs = np.full(conflicts.shape, np.inf)
    for a, b in combinations(range(len(cameras)), 2):
        errors = pose_errors(cameras[a], cameras[b], slopes[a], slopes[b], flip)
        block = np.s_[:, starts[a] : starts[a + 1], starts[b] : starts[b + 1]]
        usual = _mean_by_tracks(errors.clip(max=2 * max_error_px), sightings[a].track, sightings[b].track)
        costs[block] = np.where(errors <= max_error_px, errors + usual, np.inf)
        conflicts[block] = errors > 2 * max_error_px
    conflicts |= conflicts.swapaxes(1, 2)

    instants, members = [], []
    for instant, (cost, conflict) in enumerate(zip(costs, conflicts, strict=True)):
        first, second = np.nonzero(np.isfinite(cost))
        order = np.argsort(cost[first, second])
        for group in _join(zip(first[order].tolist(), second[order].tolist(), strict=True), conflict.tolist()):
            instants.append(instant)
            members.append(group)
    animal, pose = np.repeat(np.arange(len(members)), list(map(len, members))), [p for group in members for p in group]

    def gather(columns: list[np.ndarray], blank: float) -> np.ndarray:
        values = np.concatenate(columns, axis=1)
        gathered = np.full((len(cameras), len(members), *values.shape[2:]), blank, values.dtype)
        gathered[view_of[pose], animal] = values[np.array(instants, int)[animal], pose]
        return gathered

    return Matches(
        np.array(instants, int),
        gather([view.pixels for view in sightings], np.nan),
        gather([view.weights for view in sightings], 0),
        gather([view.track for view in sightings], NO_TRACK),
    )


def _join(links: Iterable[tuple[int, int]], conflict: list[list[bool]]) -> list[tuple[int, ...]]:
    """The groups that the links make in turn, leaving out each link that would put two conflicting poses in one."""
    group_of: dict[int, tuple[int, ...]] = {}
    for first, second in links:
        ours, theirs = group_of.get(first, (first,)), group_of.get(second, (second,))
        if ours is not theirs and not any(conflict[a][b] for a in ours for b in theirs):
            group_of.update(dict.fromkeys(ours + theirs, ours + theirs))
    return list(dict.fromkeys(group_of.values()))


def _mean_by_tracks(errors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(T, A, B) the mean of the errors between the same two tracks, or the error itself for a pose without a track."""
    known = np.isfinite(errors) & (first != NO_TRACK)[:, :, None] & (second != NO_TRACK)[:, None]
    keys = (first[:, :, None] * (second.max() + 1) + second[:, None])[known]
    pair = np.unique(keys, return_inverse=True)[1]
    means = errors.copy()
    means[known] = (np.bincount(pair, errors[known]) / np.bincount(pair))[pair]
    return means
