"""Joining tracklets into tracks, across occlusions and crossings, by motion, size and colour."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from alula.core.boxes import box_iou
from alula.core.poses import FramePoses
from alula.detection.instances import Instance
from alula.tracking.assignment import cheapest_pairs
from alula.tracking.settings import USUAL_FPS, TrackingSettings, in_frames

_SETTLE_S = 0.4  # for which an animal that has touched another stays in doubt
_VELOCITY_OVER_S = 0.2
_COAST_S = 0.33  # for which a velocity is believed
_WANDER_S = 2.0  # in which an unseen animal may wander a body size
_SPEED_SLACK = 0.25  # of the distance that it would have travelled
_TOUCHING_IOU = 0.05
_CROWDED_COLOUR_WEIGHT = 0.2  # since a neighbour's colours may be among them
_COLOUR_MEMORY = 0.98  # the share that is kept from one frame to the next, at the usual rate
# Costs are in body sizes by which an animal misses the place where it was expected.
_MAX_COST, _ANY_COST = 4.0, 1e6
_COLOUR_COST = 1 / 30  # for each level of RGB
_TURN_S = 0.1  # a change of velocity costs the distance that it makes in this time
_GROWTH_COST = 0.5  # for each e-fold in size
_WAITING_COST = 1.0  # for a tracklet that has yet to start
_STAYING_COST = -0.15  # for staying with the same tracklet


class _Cues(NamedTuple):
    """What tells one animal from another in a frame."""

    frame: int
    tracklet: int
    centre: np.ndarray
    size: float
    quality: float
    alone: bool  # whether its box is clear of the others
    colours: np.ndarray  # (K, 3)
    confidence: np.ndarray  # (K,)


class _Appearance(NamedTuple):
    """The colours under the keypoints, summed over frames."""

    colour_sums: np.ndarray  # (K, 3)
    weights: np.ndarray  # (K, 1)

    @classmethod
    def of(cls, path: Sequence[_Cues]) -> "_Appearance":
        trust = np.array([1 if cues.alone else _CROWDED_COLOUR_WEIGHT for cues in path])
        weights = (trust[:, None] * np.array([cues.confidence for cues in path]) ** 2 + 1e-6)[..., None]
        return cls((np.array([cues.colours for cues in path]) * weights).sum(0), weights.sum(0))

    def difference(self, other: "_Appearance") -> float:
        """The mean difference in levels of RGB, over the keypoints that both show."""
        weights = np.minimum(self.weights / self.weights.max(), other.weights / other.weights.max()).ravel()
        differences = np.abs(self.colour_sums / self.weights - other.colour_sums / other.weights).mean(1)
        return float(differences @ weights / weights.sum())


class _Identity:
    def __init__(self, number: int, path: list[_Cues], fps: float) -> None:
        self.number, self.tracklet, self._fps = number, path[0].tracklet, fps
        self.touched_at = -np.inf  # the last frame in which it touched another animal
        self._appearance = _Appearance.of(path)
        self._velocity_frames = max(in_frames(_VELOCITY_OVER_S, fps), 2)
        self._recent: deque[_Cues] = deque(maxlen=self._velocity_frames)

    @property
    def seen_at(self) -> int:
        return self._recent[-1].frame

    def update(self, cues: _Cues) -> None:
        self.tracklet = cues.tracklet
        self._recent.append(cues)
        if cues.alone:
            kept, old, new = _COLOUR_MEMORY ** (USUAL_FPS / self._fps), self._appearance, _Appearance.of([cues])
            self._appearance = _Appearance(kept * old.colour_sums + new.colour_sums, kept * old.weights + new.weights)
        else:
            self.touched_at = cues.frame

    def cost(self, path: list[_Cues], appearance: _Appearance) -> float:
        """How unlikely it is that `path` continues this animal."""
        last, first = self._recent[-1], path[0]
        colour = self._appearance.difference(appearance) * _COLOUR_COST
        if first.tracklet == self.tracklet:
            return colour + _STAYING_COST
        gap = first.frame - last.frame
        before, after = _velocity(self._recent), _velocity(path[: self._velocity_frames])
        size_before = max(cues.size for cues in self._recent)
        size_after = max(cues.size for cues in path[: in_frames(_SETTLE_S, self._fps)])
        travel = (before + after) / 2 * min(gap, in_frames(_COAST_S, self._fps))
        miss = np.hypot(*(first.centre - last.centre - travel)) + _TURN_S * self._fps * np.hypot(*(after - before))
        wander = max(size_before, size_after) * (1 + gap / (_WANDER_S * self._fps))
        slack = wander + _SPEED_SLACK * gap * max(np.hypot(*before), np.hypot(*after))
        return float(colour + miss / slack + _GROWTH_COST * abs(np.log(size_before / size_after)))


def assign_identities(
    frames: Iterable[FramePoses], settings: TrackingSettings, fps: float, max_animals: int | None = None
) -> Iterator[FramePoses]:
    """The same frames, with tracks numbered from 0 in place of tracklets.

    With `max_animals`, no more numbers than that are used: a newcomer takes the likeliest free one, or is left out.
    """
    stream = ((frame, _cues_in(frame)) for frame in frames)
    window = deque(islice(stream, max(in_frames(settings.look_ahead_s, fps), 2)))
    memory, settle = in_frames(settings.forget_after_s, fps), in_frames(_SETTLE_S, fps)
    identities: list[_Identity] = []
    issued = 0

    def has_free_number() -> bool:
        return max_animals is None or issued < max_animals

    while window:
        current, animals = window[0]
        if max_animals is None:
            identities = [each for each in identities if current.frame - each.seen_at <= memory]
        present = {cues.tracklet for cues in animals}
        # An animal that has been on its own stays with its tracklet. After touching another, the two may have swapped.
        settled = (each for each in identities if current.frame - each.touched_at > settle)
        owners = {each.tracklet: each for each in settled if each.tracklet in present}
        if len(owners) < len(present):
            paths = _paths(cues for _, later in window for cues in later if cues.tracklet not in owners)
            free = [each for each in identities if each not in owners.values()]
            owners |= _continue(free, paths, _MAX_COST if has_free_number() else _ANY_COST)
            for number in sorted(present - owners.keys(), key=lambda each: -sum(cues.quality for cues in paths[each])):
                # A brief tracklet that is never clear of the others is more likely made of their parts.
                is_real = len(paths[number]) >= min(settle, len(window)) or any(cues.alone for cues in paths[number])
                if is_real and has_free_number():
                    owners[number] = _Identity(issued, paths[number], fps)
                    identities.append(owners[number])
                    issued += 1
        rows = [row for row, cues in enumerate(animals) if cues.tracklet in owners]
        for row in rows:
            owners[animals[row].tracklet].update(animals[row])
        tracks = np.array([owners[animals[row].tracklet].number for row in rows], int)
        yield FramePoses(current.frame, current.time, replace(current.poses.select(np.array(rows, int)), track=tracks))
        window.popleft()
        window.extend(islice(stream, 1))


def _cues_in(frame: FramePoses) -> list[_Cues]:
    poses, colours = frame.poses, frame.colours
    if colours is None:
        raise ValueError("identities need the colours under the keypoints")
    alone = (box_iou(poses.boxes, poses.boxes) > _TOUCHING_IOU).sum(1) <= 1
    instances = map(Instance, poses.boxes, poses.keypoints, poses.confidence, poses.track.tolist())
    return [
        _Cues(frame.frame, each.track, each.centre, each.size, each.quality, alone[row], colours[row], each.confidence)
        for row, each in enumerate(instances)
    ]


def _paths(coming: Iterable[_Cues]) -> dict[int, list[_Cues]]:
    """The coming frames of each tracklet."""
    paths: dict[int, list[_Cues]] = {}
    for cues in coming:
        paths.setdefault(cues.tracklet, []).append(cues)
    return paths


def _continue(free: list[_Identity], paths: dict[int, list[_Cues]], max_cost: float) -> dict[int, _Identity]:
    """The identity that each tracklet continues. Those about to start compete too, lest an earlier one take theirs."""
    now = min(path[0].frame for path in paths.values())
    offers = [(path, _Appearance.of(path), _WAITING_COST * (path[0].frame > now)) for path in paths.values()]
    costs = np.array([[each.cost(path, appearance) + wait for path, appearance, wait in offers] for each in free])
    numbers = list(paths)
    return {numbers[column]: free[row] for row, column in cheapest_pairs(costs, max_cost)}


def _velocity(path: Sequence[_Cues]) -> np.ndarray:
    """Pixels a frame."""
    return np.asarray((path[-1].centre - path[0].centre) / max(path[-1].frame - path[0].frame, 1))
