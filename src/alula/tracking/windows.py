"""Running a step that needs a track's past and future on a video of any length."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from alula.core.poses import FramePoses, Poses

_WINDOW, _CONTEXT = 192, 12  # frames


def in_windows(frames: Iterable[FramePoses], step: Callable[[Poses, dict[int, float]], Poses]) -> Iterator[FramePoses]:
    """Each frame after `step`, with its poses in order of track.

    `step` gets the poses of some hundred frames, and those frames' times. Windows overlap, so that each frame is
    judged with its neighbours on both sides.
    """
    stream = iter(frames)
    window, start = list(islice(stream, _WINDOW + _CONTEXT)), 0
    while start < len(window):
        stop = start + _WINDOW
        poses = step(_joined(window), {each.frame: each.time for each in window})
        poses = poses.select(np.lexsort((poses.track, poses.frame)))
        for each in window[start:stop]:
            rows = slice(*np.searchsorted(poses.frame, [each.frame, each.frame + 1]))
            yield FramePoses(each.frame, each.time, poses.select(rows))
        window, start = window[stop - _CONTEXT :] + list(islice(stream, _WINDOW)), _CONTEXT


def _joined(window: list[FramePoses]) -> Poses:
    counts = [len(each.poses) for each in window]
    frame, time = np.repeat([each.frame for each in window], counts), np.repeat([each.time for each in window], counts)
    return replace(Poses.concatenate([each.poses for each in window]), frame=frame, time=time)
