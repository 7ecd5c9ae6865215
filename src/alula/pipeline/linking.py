"""Joining tracklets into identities, across occlusions and crossings, by motion, size and plumage."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from alula.core.boxes import box_iou
from alula.pipeline.moments import Moment, Sighting

MEMORY = 60  # frames for which a vanished animal keeps its number
_AHEAD = 40  # frames of a tracklet that are seen before it is given a number
_SETTLED = 12  # frames for which an animal that has touched another stays in doubt
_RECENT = 6  # sightings from which a velocity is taken
_COAST = 10  # frames over which a velocity is believed
# Costs are in body sizes by which an animal misses the place where it was expected.
_GATE = 4.0
_COLOUR = 1 / 30  # for each level of RGB
_TURN = 3.0  # for each body size a frame of change in velocity
_GROWTH = 0.5  # for each e-fold in size
_LATER = 1.0  # for a tracklet that has yet to start
_LOYALTY = -0.15  # for staying with the same tracklet

Trail = list[tuple[int, Sighting]]  # with their frames


class _Identity:
    def __init__(self, number: int, trail: Trail) -> None:
        self.number, self.tracklet, self.plumage = number, trail[0][1].track, _plumage(trail)
        self.recent: deque[tuple[int, Sighting]] = deque(maxlen=_RECENT)
        self.crowded = -MEMORY  # the last frame in which it touched another animal

    def update(self, frame: int, sighting: Sighting) -> None:
        self.tracklet = sighting.track
        self.recent.append((frame, sighting))
        if sighting.alone:
            self.plumage = 0.98 * self.plumage + _plumage([(frame, sighting)])
        else:
            self.crowded = frame

    def cost(self, trail: Trail, plumage: np.ndarray) -> float:
        """How unlikely it is that `trail` continues this animal."""
        (left, last), (back, first) = self.recent[-1], trail[0]
        weights = np.minimum(self.plumage[:, 3] / self.plumage[:, 3].max(), plumage[:, 3] / plumage[:, 3].max())
        unlike = np.abs(self.plumage[:, :3] / self.plumage[:, 3:] - plumage[:, :3] / plumage[:, 3:]).mean(1)
        colour = float(unlike @ weights / weights.sum()) * _COLOUR
        if first.track == self.tracklet:
            return colour + _LOYALTY
        gap, jump = back - left, first.centre - last.centre
        before, after = _velocity(list(self.recent)), _velocity(trail[:_RECENT])
        sizes = [max(sighting.size for _, sighting in each) for each in (self.recent, trail[:_SETTLED])]
        slack = max(sizes) * (1 + gap / MEMORY) + 0.25 * gap * max(np.hypot(*before), np.hypot(*after))
        miss = np.hypot(*(jump - (before + after) / 2 * min(gap, _COAST))) + _TURN * np.hypot(*(after - before))
        return float(colour + miss / slack + _GROWTH * abs(np.log(sizes[0] / sizes[1])))


def link(moments: Iterable[Moment], max_animals: int | None = None) -> Iterator[Moment]:
    """The same moments, with identities numbered from 0 in place of tracklet numbers.

    With `max_animals`, no more numbers than that are used: a newcomer takes the likeliest free one, or is left out.
    """
    stream = map(_mark_touching, moments)
    window = deque(islice(stream, _AHEAD))
    identities: list[_Identity] = []
    issued = 0
    while window:
        moment = window[0]
        now = moment.index
        if max_animals is None:
            identities = [each for each in identities if now - each.recent[-1][0] <= MEMORY]
        present = {sighting.track for sighting in moment.sightings}
        # An animal that has been on its own stays with its tracklet. After touching another, the two may have swapped.
        owners = {
            each.tracklet: each for each in identities if each.tracklet in present and now - each.crowded > _SETTLED
        }
        if len(owners) < len(present):
            trails = {number: trail for number, trail in _trails(window).items() if number not in owners}
            free = [each for each in identities if each not in owners.values()]
            owners |= _assign(free, trails, _GATE if max_animals is None or issued < max_animals else 1e6)
            for number in sorted(present - owners.keys(), key=lambda n: -sum(s.quality for _, s in trails[n])):
                if (max_animals is None or issued < max_animals) and _is_newcomer(trails[number], window):
                    owners[number] = _Identity(issued, trails[number])
                    identities.append(owners[number])
                    issued += 1
        kept = [sighting for sighting in moment.sightings if sighting.track in owners]
        for sighting in kept:
            owners[sighting.track].update(now, sighting)
        yield Moment(now, moment.time, [replace(sighting, track=owners[sighting.track].number) for sighting in kept])
        window.popleft()
        window.extend(islice(stream, 1))


def match(costs: np.ndarray, gate: float) -> list[tuple[int, int]]:
    """The rows and columns of the cheapest pairing, among pairs that cost less than `gate`."""
    if not costs.size:
        return []
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.fmin(costs, gate))
    return [(row, column) for row, column in zip(rows, columns, strict=True) if costs[row, column] < gate]


def _trails(window: Iterable[Moment]) -> dict[int, Trail]:
    """The coming sightings of each tracklet."""
    trails: dict[int, Trail] = {}
    for moment in window:
        for sighting in moment.sightings:
            trails.setdefault(sighting.track, []).append((moment.index, sighting))
    return trails


def _assign(free: list[_Identity], trails: dict[int, Trail], gate: float) -> dict[int, _Identity]:
    """The identity that each tracklet continues. Those about to start compete too, lest an earlier one take theirs."""
    now = min(trail[0][0] for trail in trails.values())
    offers = [(trail, _plumage(trail), _LATER * (trail[0][0] > now)) for trail in trails.values()]
    costs = np.array([[each.cost(trail, plumage) + wait for trail, plumage, wait in offers] for each in free])
    numbers = list(trails)
    return {numbers[column]: free[row] for row, column in match(costs, gate)}


def _is_newcomer(trail: Trail, window: deque[Moment]) -> bool:
    """A brief tracklet that is never clear of the others is more likely made of their parts."""
    return len(trail) >= min(_SETTLED, len(window)) or any(sighting.alone for _, sighting in trail)


def _mark_touching(moment: Moment) -> Moment:
    if len(moment.sightings) > 1:
        boxes = np.array([sighting.box for sighting in moment.sightings])
        for sighting, touching in zip(moment.sightings, (box_iou(boxes, boxes) > 0.05).sum(1), strict=True):
            sighting.alone = bool(touching <= 1)
    return moment


def _velocity(trail: Trail) -> np.ndarray:
    (start, first), (end, last) = trail[0], trail[-1]
    return (last.centre - first.centre) / max(end - start, 1)


def _plumage(trail: Trail) -> np.ndarray:
    """(K, 4) for each keypoint, the sum of its colours weighted by confidence, and the sum of the weights."""
    trust = np.array([1 if sighting.alone else 0.2 for _, sighting in trail])
    weights = (trust[:, None] * np.array([sighting.confidence for _, sighting in trail]) ** 2 + 1e-6)[..., None]
    return np.hstack([(np.array([sighting.colours for _, sighting in trail]) * weights).sum(0), weights.sum(0)])
