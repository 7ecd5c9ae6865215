"""Joining tracklets into identities, across occlusions and crossings, by motion, size and colour."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from alula.pipeline.moments import Moment, Sighting

MEMORY = 60  # frames for which a vanished animal keeps its number
_AHEAD = 12  # frames of a tracklet that are seen before it is given a number
_RECENT = 6  # sightings from which a velocity is taken
_COAST = 10  # frames over which a velocity is believed
_GATE = 3.0
_COLOUR = 40.0  # levels of RGB that cost as much as one body size

Trail = list[tuple[int, Sighting]]  # with their frames


@dataclass(eq=False)
class _Identity:
    number: int
    tracklet: int
    colour: np.ndarray
    recent: deque[tuple[int, Sighting]] = field(default_factory=lambda: deque(maxlen=_RECENT))


def link(moments: Iterable[Moment], max_animals: int | None = None) -> Iterator[Moment]:
    """The same moments, with identities numbered from 0 in place of tracklet numbers.

    With `max_animals`, no more numbers than that are used: a newcomer takes the likeliest free one, or is left out.
    """
    stream = iter(moments)
    window = deque(islice(stream, _AHEAD))
    identities: list[_Identity] = []
    issued = 0
    while window:
        moment = window[0]
        waiting = {sighting.track: sighting for sighting in moment.sightings}
        pairs = [(each, waiting.pop(each.tracklet)) for each in identities if each.tracklet in waiting]
        if waiting:
            if max_animals is None:
                identities = [each for each in identities if moment.index - each.recent[-1][0] <= MEMORY]
            free = [each for each in identities if all(each is not busy for busy, _ in pairs)]
            trails = _trails(window, {each.tracklet for each in identities})
            spare = len(trails) if max_animals is None else max_animals - issued
            heirs = _assign(free, trails, spare)
            for tracklet in sorted(waiting, key=lambda number: -sum(s.quality for _, s in trails[number])):
                if tracklet not in heirs and (max_animals is None or issued < max_animals):
                    heirs[tracklet] = _Identity(issued, tracklet, _mean_colour(trails[tracklet]))
                    identities.append(heirs[tracklet])
                    issued += 1
                if tracklet in heirs:
                    heirs[tracklet].tracklet = tracklet
                    pairs.append((heirs[tracklet], waiting[tracklet]))
        for identity, sighting in pairs:
            identity.recent.append((moment.index, sighting))
            identity.colour = identity.colour + 0.05 * (sighting.colour - identity.colour)
        yield Moment(moment.index, moment.time, [replace(s, track=identity.number) for identity, s in pairs])
        window.popleft()
        window.extend(islice(stream, 1))


def match(costs: np.ndarray, gate: float) -> list[tuple[int, int]]:
    """The rows and columns of the cheapest pairing, among pairs that cost less than `gate`."""
    if not costs.size:
        return []
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.fmin(costs, gate))
    return [(row, column) for row, column in zip(rows, columns, strict=True) if costs[row, column] < gate]


def _trails(window: Iterable[Moment], numbered: set[int]) -> dict[int, Trail]:
    """The coming sightings of each tracklet that has no identity."""
    trails: dict[int, Trail] = {}
    for moment in window:
        for sighting in moment.sightings:
            if sighting.track not in numbered:
                trails.setdefault(sighting.track, []).append((moment.index, sighting))
    return trails


def _assign(free: list[_Identity], trails: dict[int, Trail], spare: int) -> dict[int, _Identity]:
    """The identity that each tracklet continues. Those about to start compete too, lest an earlier one take theirs."""
    costs = np.reshape([_cost(each, trail) for each in free for trail in trails.values()], (len(free), len(trails)))
    numbers = list(trails)
    return {numbers[column]: free[row] for row, column in match(costs, _GATE if spare > 0 else 1e6)}


def _cost(identity: _Identity, trail: Trail) -> float:
    (left, last), (back, first) = identity.recent[-1], trail[0]
    gap, jump = back - left, first.centre - last.centre
    before, after = _velocity(list(identity.recent)), _velocity(trail[:_RECENT])
    size = max(last.size, first.size)
    travel = (before + after) / 2 * min(gap, _COAST)
    slack = size * (1 + gap / MEMORY) + 0.25 * gap * max(np.hypot(*before), np.hypot(*after))
    motion = np.hypot(*(jump - travel)) / slack + np.hypot(*(after - before)) / (0.2 * slack)
    colour = np.linalg.norm(identity.colour - _mean_colour(trail)) / _COLOUR
    return float(motion + colour + abs(np.log(last.size / first.size)))


def _velocity(trail: Trail) -> np.ndarray:
    (start, first), (end, last) = trail[0], trail[-1]
    return (last.centre - first.centre) / max(end - start, 1)


def _mean_colour(trail: Trail) -> np.ndarray:
    return np.asarray(np.mean([sighting.colour for _, sighting in trail], axis=0))
