"""Joining tracklets into tracks, across occlusions and crossings. A new number is a smaller error than a wrong one."""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from alula.core.poses import FramePoses
from alula.tracking.assignment import cheapest_pairs, lead_over_rivals
from alula.tracking.link_costs import NEWCOMER_COST, SETTLE_S, Identity
from alula.tracking.settings import TrackingSettings, in_frames
from alula.tracking.sightings import Sighting, appearance_of, sightings_in
from alula.tracking.time_lapse import MAX_MISSED_FRAMES, NEARBY_FRAMES, is_time_lapse

_ANY_COST = 1e6  # the most that a link may cost when no number is free
_FORCED_COST = 1e3  # in place of any higher one, so that even an unlike animal can then be linked
_WAITING_COST = 3.0  # for a tracklet that has yet to start
_LEAST_LEAD = 1.0  # log odds over its rivals that a link needs
_LONG_GAP_S, _LONG_GAP_LEAD = 0.75, 2.5  # the same after a long gap, where there are other animals
_BRIEF_COVER_S = 0.5  # for which one animal hides another as they cross
_HARDLY_MOVED = 1.0  # body sizes, from one frame to the next


class _Link(NamedTuple):
    identity: Identity
    lead: float  # log odds over the next best reading, in which the tracklet is another animal; NaN for a newcomer


def assign_identities(
    frames: Iterable[FramePoses], settings: TrackingSettings, fps: float, max_animals: int | None = None
) -> Iterator[FramePoses]:
    """The same frames, with tracks numbered from 0 in place of tracklets, and with each pose's `link_confidence`.

    With `max_animals`, no more numbers than that are used: a newcomer takes the likeliest free one, or is left out.
    """
    stream = ((frame, sightings_in(frame)) for frame in frames)
    window = deque(islice(stream, max(in_frames(settings.look_ahead_s, fps), NEARBY_FRAMES)))
    past: deque[list[Sighting]] = deque(maxlen=NEARBY_FRAMES)
    register = _Register(settings, fps, max_animals)
    while window:
        current, animals = window[0]
        links = register.link(_Outlook(past, [later for _, later in window], fps)) if animals else {}
        rows = np.array([row for row, animal in enumerate(animals) if animal.tracklet in links], int)
        chosen = [links[animals[row].tracklet] for row in rows]
        tracks, leads = np.array([link.identity.number for link in chosen], int), [link.lead for link in chosen]
        poses = replace(current.poses.select(rows), track=tracks, link_confidence=_probability(np.array(leads)))
        yield FramePoses(current.frame, current.time, poses)
        past.append(window.popleft()[1])
        window.extend(islice(stream, 1))


class _Outlook:
    """The animals of the current frame, with those before and after it."""

    def __init__(self, past: Iterable[list[Sighting]], coming: list[list[Sighting]], fps: float) -> None:
        self._past, self._coming, self.fps = past, coming, fps
        self.animals, self.frame, self.length = coming[0], coming[0][0].frame, len(coming)
        self.paths: dict[int, list[Sighting]] = {}  # the coming frames of each tracklet
        for sighting in chain.from_iterable(coming):
            self.paths.setdefault(sighting.tracklet, []).append(sighting)

    @cached_property
    def is_time_lapse(self) -> bool:
        return is_time_lapse(chain(self._past, self._coming[:NEARBY_FRAMES]), self.fps)

    def contenders(self, without: Container[int]) -> list[list[Sighting]]:
        """The paths of the tracklets that need an identity, now or while those of this frame last.

        The later ones compete too, lest an earlier one take their animal.
        """
        paths = [path for tracklet, path in self.paths.items() if tracklet not in without]
        end = max(path[-1].frame for path in paths if path[0].frame == self.frame)
        return [path for path in paths if path[0].frame <= end]

    def costs(self, identities: list[Identity], paths: list[list[Sighting]]) -> np.ndarray:
        """(I, P) of each link. An animal whose own tracklet goes on does not wait for a later one."""
        costs = np.full((len(identities), len(paths)), np.inf)
        for column, path in enumerate(paths):
            appearance, is_later = appearance_of(path), path[0].frame > self.frame
            for row, identity in enumerate(identities):
                if not (is_later and identity.last.tracklet in self.paths):
                    costs[row, column] = identity.cost(path, appearance, self.is_time_lapse) + _WAITING_COST * is_later
        return costs


class _Register:
    """The animals that have numbers."""

    def __init__(self, settings: TrackingSettings, fps: float, max_animals: int | None) -> None:
        self._fps, self._max_animals, self._memory = fps, max_animals, in_frames(settings.forget_after_s, fps)
        self._identities: list[Identity] = []
        self._issued = 0

    def link(self, outlook: _Outlook) -> dict[int, _Link]:
        """The identity of each of the current frame's tracklets, but for those that are left out."""
        self._forget(outlook)
        links = self._keep_settled(outlook)
        if len(links) < len(outlook.animals):
            self._continue(outlook, links)
            self._admit_newcomers(outlook, links)
        for animal in outlook.animals:
            if link := links.get(animal.tracklet):
                if not np.isnan(link.lead) and link.identity.runs_into(animal):
                    step_lead = NEWCOMER_COST - link.identity.step_cost(animal)
                    links[animal.tracklet] = link._replace(lead=min(link.lead, step_lead))
                link.identity.update(animal)
        return links

    @property
    def _has_free_number(self) -> bool:
        return self._max_animals is None or self._issued < self._max_animals

    def _forget(self, outlook: _Outlook) -> None:
        def is_remembered(identity: Identity) -> bool:
            gap = outlook.frame - identity.last.frame
            return gap <= self._memory or (gap <= MAX_MISSED_FRAMES + 1 and outlook.is_time_lapse)

        if self._max_animals is None:
            self._identities = list(filter(is_remembered, self._identities))

    def _keep_settled(self, outlook: _Outlook) -> dict[int, _Link]:
        """An animal that has been on its own stays with its tracklet."""
        return {
            path[0].tracklet: _Link(identity, np.inf)
            for identity in self._identities
            if (path := outlook.paths.get(identity.last.tracklet))
            and path[0].frame == outlook.frame
            and identity.runs_into(path[0])
            and identity.is_settled(outlook.frame)
            and not identity.jumps_to(path[0])
            and not identity.is_replaced_in(path)
        }

    def _continue(self, outlook: _Outlook, links: dict[int, _Link]) -> None:
        """Add the links of the other tracklets, but for those that a rival makes doubtful."""
        taken = [link.identity for link in links.values()]
        free = [identity for identity in self._identities if identity not in taken]
        paths = outlook.contenders(without=links)
        costs = outlook.costs(free, paths)
        allowed = NEWCOMER_COST if self._has_free_number else _ANY_COST
        for row, column in cheapest_pairs(np.fmin(costs, _FORCED_COST), allowed):
            identity, path = free[row], paths[column]
            if path[0].frame > outlook.frame:
                continue
            # What was never seen at the same time may be another piece of the same animal's track, and so is no rival.
            among_rivals = costs.copy()
            among_rivals[[not identity.was_seen_with(other) for other in free], column] = np.inf
            among_rivals[row, [other[0].frame > path[-1].frame for other in paths]] = np.inf
            lead = lead_over_rivals(among_rivals, NEWCOMER_COST, row, column)
            if not self._has_free_number or lead >= _lead_needed(identity.last, path[0], outlook):
                links[path[0].tracklet] = _Link(identity, min(lead, NEWCOMER_COST - costs[row, column]))

    def _admit_newcomers(self, outlook: _Outlook, links: dict[int, _Link]) -> None:
        paths = [outlook.paths[animal.tracklet] for animal in outlook.animals if animal.tracklet not in links]
        lasting = min(in_frames(SETTLE_S, self._fps), outlook.length)
        for path in sorted(paths, key=lambda path: -sum(each.quality for each in path)):
            # A brief tracklet that is never clear of the others is more likely made of their parts.
            if (len(path) >= lasting or any(each.clear for each in path)) and self._has_free_number:
                self._identities.append(Identity(self._issued, path, self._fps))
                links[path[0].tracklet] = _Link(self._identities[-1], np.nan)
                self._issued += 1


def _lead_needed(last: Sighting, first: Sighting, outlook: _Outlook) -> float:
    """The lead over its rivals without which a link gives way to a new number."""
    gap = first.frame - last.frame
    gap_s = gap / outlook.fps
    hardly_moved = np.hypot(*(first.centre - last.centre)) < _HARDLY_MOVED * max(first.size, last.size)
    unbroken = gap == 1 and (first.tracklet == last.tracklet or hardly_moved)
    briefly_covered = gap_s < _BRIEF_COVER_S and not (last.clear and first.clear)
    if unbroken or briefly_covered:
        return -np.inf  # or animals in contact would get new numbers all the time
    if last.sole and first.sole:
        return -np.inf if outlook.is_time_lapse else _LEAST_LEAD
    # The longer an animal is out of sight among others, the more of them may have come that were never seen.
    return float(np.interp(gap_s, [0, _LONG_GAP_S], [_LEAST_LEAD, _LONG_GAP_LEAD]))


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
