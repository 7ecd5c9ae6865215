"""Visits to zones, which neither a short loss of the animal nor jitter on a border splits."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alula.analysis.motion import lengths, path_velocity
from alula.analysis.settings import EventSettings
from alula.analysis.spans import Spans
from alula.analysis.window import Window
from alula.formats.zones import Zone

_JITTERS = 3.0  # standard deviations of noise that the border's margin is at least


class Presence(NamedTuple):
    """When an animal was where, as to one zone. Between `inside` and `away` lies the border's outer margin."""

    known: Spans
    inside: Spans
    deep: Spans
    away: Spans

    @classmethod
    def union(cls, parts: Sequence["Presence"]) -> "Presence":
        return cls(*map(Spans.union, zip(*parts, strict=True)))


class Sighting(NamedTuple):
    """Where a track begins or ends."""

    time: float
    position: np.ndarray
    shot: int
    speed: float  # NaN if unknown


class TrackEnds(NamedTuple):
    track: int
    name: str
    size: float
    first: Sighting
    last: Sighting


def sightings(window: Window) -> list[Sighting]:
    """The first and the last place of the animal in the core, if it has any."""
    placed = np.flatnonzero(np.isfinite(window.centre[window.core, 0])) + window.core.start
    if not len(placed):
        return []
    speeds = lengths(path_velocity(window.times, window.centre, window.shots))
    return [Sighting(window.times[r], window.centre[r].copy(), window.shots[r], speeds[r]) for r in placed[[0, -1]]]


def depth_in(polygon: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(N,) how far each of (N, 2) positions lies inside a polygon of (C, 2) corners. Negative outside; NaN stays."""
    nearest, inside = np.full(len(positions), np.inf), np.zeros(len(positions), bool)
    for corner, following in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        side, offsets = following - corner, positions - corner
        if side.any():
            along = (offsets @ side / (side @ side)).clip(0, 1)
            nearest = np.minimum(nearest, lengths(offsets - along[:, None] * side))
            is_level = (corner[1] > positions[:, 1]) != (following[1] > positions[:, 1])
            inside ^= is_level & ((offsets[:, 0] * side[1] < offsets[:, 1] * side[0]) == (side[1] > 0))
    return np.where(inside, nearest, -nearest)


def presence(window: Window, zone: Zone) -> Presence:
    keypoint = zone.keypoint or window.settings.zone_keypoint
    positions = window.centre
    if keypoint:
        positions = window.smoothed(window.points[:, window.anatomy.skeleton.indices([keypoint])[0]])
    depth = depth_in(np.array(zone.polygon), window.anchored(positions))
    margin = np.fmax(window.settings.border_margin * window.build.size, _JITTERS * window.jitter)
    return Presence(*map(window.spans, (np.isfinite(depth), depth >= 0, depth > margin, depth < -margin)))


def find_visits(presence: Presence, settings: EventSettings) -> Spans:
    """A visit ends only when the animal is clearly outside, or is lost for long."""
    stays = presence.inside.touching(presence.deep) | presence.inside.lasting(settings.min_visit_s)
    long_losses = Spans(presence.known.end[:-1], presence.known.start[1:])
    long_losses = long_losses[long_losses.end - long_losses.start > settings.max_loss_s + 1e-5]
    return stays.bridged(np.inf, unless=presence.away | long_losses)


def crossings(
    visits: Spans, presence: Presence, watched: tuple[float, float], settings: EventSettings
) -> tuple[np.ndarray, np.ndarray]:
    """(V,) how each visit began and ended. "" where it may have been going on at the footage's start or end."""
    outside, loss = presence.known - visits, settings.max_loss_s + 1e-3
    came, went = outside.overlaps(visits.start - loss, visits.start), outside.overlaps(visits.end, visits.end + loss)
    entries = np.select([came, visits.start - watched[0] > loss], ["crossed", "appeared"], "")
    return entries, np.select([went, watched[1] - visits.end > loss], ["crossed", "vanished"], "")


def continuations(tracks: Sequence[TrackEnds], settings: EventSettings) -> dict[int, int]:
    """For each track that is beyond doubt a lost animal found again, the track that it continues.

    It starts soon after and close to where the other ended, and no third track could be taken for either.
    """
    by_start = sorted(tracks, key=lambda each: each.first.time)
    starts = np.array([each.first.time for each in by_start])
    candidates: list[tuple[TrackEnds, TrackEnds]] = []
    for lost in tracks:
        first, stop = np.searchsorted(starts, [lost.last.time, lost.last.time + settings.max_loss_s], "right")
        candidates += [
            (lost, found)
            for found in by_start[first:stop]
            if found.first.shot == lost.last.shot
            and lengths(found.first.position - lost.last.position) < settings.rejoin_distance * lost.size
        ]
    # One animal in three short tracks makes the first a candidate for the third too, which is no rivalry.
    pairs = {(lost.track, found.track) for lost, found in candidates}
    followers: dict[int, set[int]] = {}
    for lost_track, found_track in pairs:
        followers.setdefault(lost_track, set()).add(found_track)
    direct = [
        (lost, found)
        for lost, found in candidates
        if not any((between, found.track) in pairs for between in followers[lost.track])
    ]
    lost_counts, found_counts = (Counter(pair[side].track for pair in direct) for side in (0, 1))
    return {
        found.track: lost.track
        for lost, found in direct
        if lost_counts[lost.track] == found_counts[found.track] == 1
        and not _took_turns(lost, found, settings)
        and (lost.name == found.name or not (lost.name and found.name))
    }


def _took_turns(lost: TrackEnds, found: TrackEnds, settings: EventSettings) -> bool:
    """Whether one was seen to leave or the other to arrive, as at a busy feeder."""
    is_fast = np.fmax(lost.last.speed, found.first.speed) > settings.flight_speed * lost.size
    return bool(is_fast and found.first.time - lost.last.time > settings.max_gap_s)
