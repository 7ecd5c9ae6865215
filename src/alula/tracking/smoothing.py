"""Removing jitter from tracks, and filling their short gaps."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.poses import SEEN, PlacedBy, Poses, times_or_assumed

# These count frames, since what can be smoothed or bridged depends on how densely a movement was sampled.
MAX_GAP = 5
_REACH = 2  # on either side of a frame
_JITTER = 0.04  # of the animal's size: departures well past this are motion


def smooth_tracks(poses: Poses) -> Poses:
    """The poses of one video, in order of frame, with less jitter."""
    keypoints, times = poses.keypoints.copy(), times_or_assumed(poses.frame, poses.time)
    sizes = np.maximum(box_sizes(poses.boxes).max(1), 1.0)
    for track in np.unique(poses.track):
        rows = np.flatnonzero(poses.track == track)
        for run in np.split(rows, np.flatnonzero(np.diff(poses.frame[rows]) > 1) + 1):
            keypoints[run] = smooth_keypoints(keypoints[run], poses.confidence[run], times[run], sizes[run])
    return replace(poses, keypoints=keypoints)


def smooth_keypoints(keypoints: np.ndarray, confidence: np.ndarray, times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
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


def fill_gaps(poses: Poses, frame_times: dict[int, float]) -> Poses:
    """The poses of one video, followed by interpolated ones for each track's absences of up to `MAX_GAP` frames.

    `frame_times` has the time of every frame that was read.
    """
    gaps = [
        (before, after, frame)
        for track in np.unique(poses.track)
        for before, after in pairwise(np.flatnonzero(poses.track == track))
        if poses.frame[after] - poses.frame[before] <= MAX_GAP + 1
        for frame in range(poses.frame[before] + 1, poses.frame[after])
        if frame in frame_times
    ]
    if not gaps:
        return poses
    rows_before, rows_after, frames = np.array(gaps).T
    first, last = poses.select(rows_before), poses.select(rows_after)
    times = np.array([frame_times[frame] for frame in frames])
    start, end = times_or_assumed(first.frame, first.time), times_or_assumed(last.frame, last.time)
    share = (times_or_assumed(frames, times) - start) / (end - start)
    filled = Poses(
        first.keypoints + share[:, None, None] * (last.keypoints - first.keypoints),
        np.zeros_like(first.confidence),
        first.boxes + share[:, None] * (last.boxes - first.boxes),
        poses.skeleton,
        source=first.source,
        frame=frames,
        time=times,
        track=first.track,
        link_confidence=last.link_confidence,  # these poses are right only if the link across the gap is
        placed_by=np.full_like(first.placed_by, PlacedBy.INTERPOLATION),
        xyz=first.xyz + share[:, None, None] * (last.xyz - first.xyz),
    )
    return Poses.concatenate([poses, filled])
