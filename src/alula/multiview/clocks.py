"""Finding how much later one camera started than another, from the animal's own motion.

Two views of a moving animal agree only when they show the same instant.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from alula.core.camera import Camera
from alula.core.statistics import mean_of_known, spread_evenly
from alula.multiview.epipolar import epipolar_errors
from alula.multiview.views import View

CLEAR_GAIN = 0.75
"""An offset is taken only if it brings the error under this share of that without one."""
FRACTION_GAIN = 0.95
"""The same for a part of a frame, against the nearest whole one."""

_FLOOR_PX = 0.3  # keeps a chance hit from outweighing the other points in a mean of logarithms
_SEARCH_INSTANTS, _SEARCH_KEYPOINTS, _FIT_INSTANTS = 40, 8, 160
_LEAST_OVERLAP = 0.2  # of the instants that the best-overlapping offset compares
_CANDIDATES = 3
_PARTS, _COARSE = 20, 4  # of a frame; and how many of them the first pass steps over


class Link(NamedTuple):
    offset: float  # seconds to add to the second view's times to get the first's
    error_px: float


def find_offsets(
    cameras: Sequence[Camera], views: Sequence[View], keypoints: int, most_s: float, given: Mapping[str, float]
) -> np.ndarray:
    """(C,) seconds to add to each view's times to get the first's. Those `given` by camera name are kept.

    Cameras are joined through the pairs that agree best, so a wrongly calibrated one misleads no other.
    """
    known = {
        index: given.get(camera.name, 0) for index, camera in enumerate(cameras) if camera.name in given or not index
    }
    if not most_s or len(known) == len(cameras):
        return np.array([known.get(index, 0.0) for index in range(len(cameras))])
    links = {}
    for a, b in combinations(range(len(cameras)), 2):
        link = _Pair(cameras[a], cameras[b], views[a], views[b]).link(keypoints, most_s)
        links[a, b], links[b, a] = link, link._replace(offset=-link.offset)
    while open_pairs := [(a, b) for a, b in links if a in known and b not in known]:
        a, b = min(open_pairs, key=lambda pair: links[pair].error_px)
        known[b] = known[a] + links[a, b].offset
    return np.array([known[index] for index in range(len(cameras))], float)


class _Pair(NamedTuple):
    first_camera: Camera
    second_camera: Camera
    first: View
    second: View

    def link(self, keypoints: int, most_s: float) -> Link:
        interval = self.second.interval
        candidates = [0.0, *self._search(spread_evenly(np.arange(keypoints), _SEARCH_KEYPOINTS), most_s)]
        whole = min(candidates, key=lambda offset: self._error(self._shared_times(offset), offset))
        times = self._shared_times(whole)
        offset, error = self._refine(times, whole)
        unshifted = self._error(self._shared_times(0), 0)
        # On the same instants, or a stretch in which the animal is merely easier to see could win.
        both = self._within(times, 0)
        before = self._error(both, 0)
        gain = self._error(both, offset) / before if np.isfinite(before) else 0
        needed = FRACTION_GAIN if abs(offset) < interval else CLEAR_GAIN
        if gain < needed and error < unshifted:
            return Link(offset, error)
        return Link(0.0, unshifted)

    def _refine(self, times: np.ndarray, whole: float) -> tuple[float, float]:
        """The best offset within a frame of `whole`, and its error."""

        @cache
        def error(parts: int) -> float:
            share = parts / _PARTS % 1
            # Between two frames their noise averages out, which must not pass for a better fit.
            averaging = ((1 + share**2 + (1 - share) ** 2) / 2) ** 0.4
            return self._error(times, whole + parts / _PARTS * self.second.interval) / averaging

        rough = min(range(-_PARTS, _PARTS + 1, _COARSE), key=error)
        best = min(range(rough - _COARSE + 1, rough + _COARSE), key=error)
        nearest_frame = round(best / _PARTS) * _PARTS
        best = best if error(best) < FRACTION_GAIN * error(nearest_frame) else nearest_frame
        return float(whole + best / _PARTS * self.second.interval), error(best)

    def _search(self, keypoints: np.ndarray, most_s: float) -> np.ndarray:
        """The few offsets of whole frames at which the views agree best."""
        interval, start, end = self.second.interval, self.second.times[0], self.second.times[-1]
        earliest, latest = max(self.first.times[0] - end, -most_s), min(self.first.times[-1] - start, most_s)
        offsets = np.arange(np.floor(earliest / interval), np.ceil(latest / interval) + 1) * interval
        times = spread_evenly(self._within(self.first.times, 0, most_s), _SEARCH_INSTANTS)
        if not len(times) or not len(offsets):
            return np.empty(0)
        misfits = np.stack([self._misfits(time[None], time - offsets, keypoints) for time in times])
        overlap = np.isfinite(misfits).sum(0)
        scores = np.where(overlap > max(_LEAST_OVERLAP * overlap.max(), 3), mean_of_known(misfits, 0), np.nan)
        return np.asarray(offsets[np.argsort(scores)[: min(_CANDIDATES, np.isfinite(scores).sum())]])

    def _within(self, times: np.ndarray, offset: float, margin: float = 0) -> np.ndarray:
        return times[
            (times - offset >= self.second.times[0] - margin) & (times - offset <= self.second.times[-1] + margin)
        ]

    def _shared_times(self, offset: float) -> np.ndarray:
        return spread_evenly(self._within(self.first.times, offset), _FIT_INSTANTS)

    def _error(self, times: np.ndarray, offset: float) -> float:
        """The geometric mean of the views' disagreement in pixels; infinite if they share nothing."""
        misfit = mean_of_known(self._misfits(times, times - offset, slice(None)))
        return float(np.exp(np.nan_to_num(misfit, nan=np.inf, posinf=np.inf)))

    def _misfits(self, first_times: np.ndarray, second_times: np.ndarray, keypoints: np.ndarray | slice) -> np.ndarray:
        """(T,) the mean log error between each of the first view's animals and its best partner in the second."""
        first_rays = self.first_camera.undistort(self.first.at(first_times, keypoints).pixels)
        second_rays = self.second_camera.undistort(self.second.at(second_times, keypoints).pixels)
        errors = epipolar_errors(self.first_camera, self.second_camera, first_rays, second_rays)
        return mean_of_known(np.fmin.reduce(mean_of_known(np.log(errors + _FLOOR_PX)), axis=2))
