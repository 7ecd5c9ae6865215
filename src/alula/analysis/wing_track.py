"""The wings' motion about the body, from one bird's 2D keypoints."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from alula.analysis.motion import body_path, centroid
from alula.analysis.rhythm import FEWEST_SAMPLES, Rhythm, Swings
from alula.core.errors import AlulaError
from alula.core.poses import SEEN
from alula.core.skeleton import Skeleton
from alula.core.statistics import extent_of_known, mean_of_known, median_of_known, spread_evenly

SMALLEST_SWING = 0.02
"""Of the bird's extent. Less is noise."""

_BLOCK = 2048  # frames that are read at once, and that share one extent
_SAMPLE = 256  # frames from which the bird's build is judged
_BODY_POINTS = 6  # enough to tell that the whole bird sways


@dataclass(frozen=True)
class WingTrack:
    """The T frames in which a wing was seen, with the body's travel taken out. Lengths are pixels."""

    times: np.ndarray  # (T,)
    interval: float  # seconds from frame to frame, whether or not a wing was seen
    wings: np.ndarray  # (T, W, 2) the middles of the left/right pairs, then the wings' own points
    pairs: int
    body: np.ndarray  # (T, B, 2) a few of its points
    extent: np.ndarray  # (T,) the bird's usual one at about that time
    leverage: float  # how much farther from the body's centre the wings are than its own points
    spars: np.ndarray  # (S, 2) places in `wings` of an inner and the outermost point of one wing

    def heights(self, rows: slice | np.ndarray) -> "WingTrack":
        """These rows, with the wings' up and down motion alone."""
        wings = self.wings[rows] * np.array([0, 1], np.float32)
        return replace(self, times=self.times[rows], wings=wings, body=self.body[rows], extent=self.extent[rows])

    def restlessness(self, samples: int) -> np.ndarray:
        """(T,) the largest standard deviation of a wing's place over so many samples, in units of the extent."""
        variances = np.zeros(len(self.times))
        for point in self.wings[:, self.pairs :].swapaxes(0, 1):
            if len(seen := np.flatnonzero(np.isfinite(point[:, 0]))):
                places = point[seen].T.astype(float)
                variance = (uniform_filter1d(places**2, samples) - uniform_filter1d(places, samples) ** 2).sum(0)
                variances[seen] = np.maximum(variances[seen], variance)
        return np.asarray(np.sqrt(variances) / self.extent)

    def swings(self, rows: np.ndarray) -> Swings:
        """The wings in (B, L) windows, in units of the bird's extent. A short window repeats its last row."""
        return Swings(self.times[rows], self._windows(self.wings, rows), SMALLEST_SWING / 2)

    def sways(self, rows: np.ndarray) -> Swings:
        """The same of the body."""
        return Swings(self.times[rows], self._windows(self.body, rows), SMALLEST_SWING)

    def frame_rates(self, rows: np.ndarray) -> np.ndarray:
        """(B,) of the windows, without their gaps."""
        return 1 / _intervals(self.times[rows])

    def coverage(self, first: int, last: int) -> float:
        """The share of the frames between two rows in which a wing was seen."""
        return float(min((last - first) * self.interval / (self.times[last] - self.times[first]), 1))

    def turns(self, rows: np.ndarray, rhythm: Rhythm) -> np.ndarray:
        """(B,) whether the whole bird rocks or circles at this frequency, and merely carries its wings along."""
        if self.body.shape[1] < 2:
            return np.zeros(len(rows), bool)
        body = self.sways(rows)
        sways = np.where(body.counts > 0, body.rhythm(rhythm.frequency).swing, np.nan)
        carried = np.where((body.counts > 0).sum(1) > 1, 2 * median_of_known(sways), 0)
        in_the_middle = rhythm.swing[:, : self.pairs].max(1, initial=0)
        return np.asarray((rhythm.swing.max(1) < carried * self.leverage) & (in_the_middle < carried))

    def _windows(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        windows = points[rows]
        windows[:, 1:][rows[:, 1:] == rows[:, :-1]] = np.nan
        return np.asarray(np.divide(windows.transpose(0, 2, 3, 1), self.extent[rows[:, :1, None, None]], order="C"))


def wing_track(
    times: np.ndarray, keypoints: np.ndarray, skeleton: Skeleton, confidence: np.ndarray | None = None
) -> WingTrack | None:
    """None where wings are seen too seldom."""
    times, keypoints, is_wing = np.asarray(times, float), np.asarray(keypoints), skeleton.wing_mask
    if keypoints.shape != (len(times), len(skeleton), 2) or not (np.diff(times) > 0).all():
        raise AlulaError(f"expected T increasing times and (T, {len(skeleton)}, 2) keypoints, not {keypoints.shape}")
    is_unsure = np.broadcast_to(False if confidence is None else np.less(confidence, SEEN), keypoints.shape[:2])

    def seen(rows: slice | np.ndarray) -> np.ndarray:
        points = np.array(keypoints[rows], float)
        points[~np.isfinite(points[..., 0] + points[..., 1]) | is_unsure[rows]] = np.nan
        return points

    wing_points = keypoints[:, is_wing]
    shown = (np.isfinite(wing_points[..., 0] + wing_points[..., 1]) & ~is_unsure[:, is_wing]).any(1)
    if shown.sum() < FEWEST_SAMPLES:
        return None
    sample = seen(spread_evenly(np.flatnonzero(shown), _SAMPLE))
    reach = mean_of_known(np.linalg.norm(sample - centroid(sample[:, ~is_wing])[:, None], axis=-1), 0)
    leverage = np.fmax.reduce(reach[is_wing]) / max(median_of_known(reach[~is_wing]), 1e-9)
    body = spread_evenly(np.flatnonzero(~is_wing & (np.isfinite(sample[..., 0]).mean(0) > 0.25)), _BODY_POINTS)
    pairs = skeleton.pair_indices[is_wing[skeleton.pair_indices].all(1)]

    blocks, travelled = [], np.zeros(2)
    for start in range(0, len(times), _BLOCK):
        rows, kept = slice(start, start + _BLOCK + 1), np.flatnonzero(shown[start : start + _BLOCK])
        points = seen(rows)  # with the next block's first frame, where the path goes on
        path = travelled + body_path(times[rows], points[:, ~is_wing])
        travelled, points = path[-1], (points[kept] - path[kept, None]).astype(np.float32)
        extent = max(median_of_known(extent_of_known(points[spread_evenly(np.arange(len(kept)), _SAMPLE)])), 1e-9)
        # The middle of a pair is unharmed when the model swaps left and right.
        middles = (points[:, pairs[:, 0]] + points[:, pairs[:, 1]]) / 2
        blocks.append((np.hstack([middles, points[:, is_wing]]), points[:, body], np.full(len(kept), extent, "f4")))
    wings, bodies, extents = map(np.concatenate, zip(*blocks, strict=True))
    spars = len(pairs) + np.searchsorted(np.flatnonzero(is_wing), _spars(pairs, reach))
    interval, leverage = float(_intervals(times)), float(np.nan_to_num(leverage))
    return WingTrack(times[shown], interval, wings, len(pairs), bodies, extents, leverage, spars)


def _intervals(times: np.ndarray) -> np.ndarray:
    """The usual step along the last axis, without gaps and repeats. It is a mean, as containers round their times."""
    steps = np.diff(times)
    steps[steps == 0] = np.nan
    steps[steps >= 1.6 * median_of_known(steps)[..., None]] = np.nan
    return mean_of_known(steps)


def _spars(pairs: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(S, 2) on each side, the keypoint next to the outermost one, and that one."""
    known = np.flatnonzero(np.isfinite(reach[pairs]).any(1))
    order = known[np.argsort(mean_of_known(reach[pairs[known]]))]
    return pairs[order[-2:]].T if len(order) > 1 else np.empty((0, 2), int)
