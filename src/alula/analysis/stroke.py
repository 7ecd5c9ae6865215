"""The size of a wing's stroke, from points measured in 3D."""

from typing import NamedTuple

import numpy as np

from alula.analysis.motion import body_path, centroid
from alula.analysis.wingbeat import Bout, wingbeats
from alula.core.skeleton import Skeleton
from alula.core.statistics import mean_of_known, median_of_known, spread_evenly

_LEAST_SAMPLES, _MOST_SAMPLES = 5, 200  # of one beat
_LONGEST_GAP = 0.25  # of a beat; a longer one may hide the top or the bottom of the stroke


class Wing(NamedTuple):
    tip: int
    base: int | None  # None stands for the body's centre


def wingbeats_in_3d(times: np.ndarray, xyz: np.ndarray, skeleton: Skeleton) -> list[Bout]:
    """The bouts in (T, K, 3) points, seen from the side that shows most of the wings' motion."""
    return wingbeats(times, xyz @ wing_swings(times, xyz, skeleton)[1][:, 1:], skeleton)


def wing_swings(times: np.ndarray, xyz: np.ndarray, skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """(T, W, 3) how the wings' keypoints move about the body; and (3, 3) the axes of that motion, the widest last."""
    wings = skeleton.wing_mask
    relative = xyz[:, wings] - body_path(times, xyz[:, ~wings])[:, None]
    swings = relative - mean_of_known(relative, 0)
    # From the steps, which a bird's slow turning hardly adds to.
    steps = np.nan_to_num(np.diff(swings, axis=0)).reshape(-1, 3)
    return swings, np.linalg.eigh(steps.T @ steps)[1]


def find_wings(xyz: np.ndarray, skeleton: Skeleton) -> list[Wing]:
    """On each side the wing's farthest keypoint, and its shoulder or else the body's keypoint that it hangs from."""
    is_wing, edges = skeleton.wing_mask, skeleton.edge_indices
    reach = np.nan_to_num(median_of_known(np.linalg.norm(xyz - _body_centre(xyz, skeleton)[:, None], axis=-1), 0))
    sides = [side[is_wing[side]] for side in skeleton.pair_indices.T]
    can_be_base = ~is_wing | np.array(["shoulder" in name.lower() for name in skeleton.names])
    wings = []
    for side in sides if len(sides[0]) else [np.flatnonzero(is_wing)]:
        if not reach[side].any():
            continue
        tip = int(side[reach[side].argmax()])
        reached, base = np.array([tip]), None
        for _ in range(is_wing.sum()):
            reached = np.union1d(reached, edges[np.isin(edges, reached).any(1)])
            if len(bases := reached[can_be_base[reached] & np.isfinite(xyz[:, reached, 0]).any(0) & (reached != tip)]):
                base = int(bases[0])
                break
        wings.append(Wing(tip, base))
    return wings


def stroke_amplitude(
    times: np.ndarray, xyz: np.ndarray, skeleton: Skeleton, wings: list[Wing], bout: Bout
) -> tuple[float, float]:
    """The angle in degrees that a wing sweeps about its base, and the distance between its tip's two extremes.

    Each is the median over the bout's whole beats and both wings; NaN if no beat was seen often enough.
    """
    if bout.refused:
        return np.nan, np.nan
    period, strokes = 1 / bout.frequency, []
    for wing in wings:
        span = xyz[:, wing.tip] - (_body_centre(xyz, skeleton) if wing.base is None else xyz[:, wing.base])
        known = np.linalg.norm(span, axis=-1) > 0
        when, span = times[known], span[known]
        for start in bout.start + period * np.arange(int((bout.end - bout.start) / period)):
            rows = spread_evenly(np.arange(*np.searchsorted(when, [start, start + period])), _MOST_SAMPLES)
            if (
                len(rows) >= _LEAST_SAMPLES
                and np.diff([*when[rows], when[rows[0]] + period]).max() <= _LONGEST_GAP * period
            ):
                directions = span[rows] / np.linalg.norm(span[rows], axis=-1, keepdims=True)
                angle = np.degrees(np.arccos((directions @ directions.T).min().clip(-1, 1)))
                strokes.append((angle, np.linalg.norm(span[rows, None] - span[rows], axis=-1).max()))
    angle, distance = median_of_known(np.reshape(strokes, (-1, 2)), 0)
    return float(angle), float(distance)


def _body_centre(xyz: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    return centroid(xyz[:, ~skeleton.wing_mask])
