"""From a source's measured tracks to the rows of events, zones, tracks and the summary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from alula.analysis.anatomy import Anatomy, Build
from alula.analysis.census import Census
from alula.analysis.settings import EventSettings
from alula.analysis.spans import Spans
from alula.analysis.tables import Columns
from alula.analysis.track import MEASURES, STATES, TrackAnalysis
from alula.analysis.visits import Presence, TrackEnds, continuations, crossings, find_visits

LEAST_COVERAGE_FOR_ZERO = 0.5
"""With less of the time in view covered, finding nothing does not show that there was nothing."""


@dataclass(frozen=True)
class Animal:
    """A measured track."""

    track: int
    name: str
    start: float
    end: float
    frames: int
    build: Build
    pixel_size: float  # 1 in the world, and NaN without a scale
    analysis: TrackAnalysis


@dataclass(frozen=True)
class ZoneUse:
    """The visits to one zone by one animal, which may have had several tracks."""

    zone: str
    tracks: list[Animal]
    visits: Spans
    entries: np.ndarray
    exits: np.ndarray
    known: Spans  # when it was known to be inside or outside
    present: Spans


def chains(animals: Sequence[Animal], settings: EventSettings, kept_apart: set[int]) -> list[list[Animal]]:
    """The animals in order of their start, each with the tracks that continue it. None in `kept_apart` does."""
    ends = [
        TrackEnds(each.track, each.name, each.build.size, *each.analysis.sightings)
        for each in animals
        if each.analysis.sightings
    ]
    continued = {found: lost for found, lost in continuations(ends, settings).items() if found not in kept_apart}
    chain_of: dict[int, list[Animal]] = {}
    result = []
    for animal in sorted(animals, key=lambda each: each.analysis.sightings[0].time if each.analysis.sightings else 0):
        chain = chain_of[animal.track] = chain_of[continued[animal.track]] if animal.track in continued else []
        if not chain:
            result.append(chain)
        chain.append(animal)
    return result


def zone_use(zone: str, chain: list[Animal], watched: tuple[float, float], settings: EventSettings) -> ZoneUse:
    presence = Presence.union([animal.analysis.zones[zone] for animal in chain])
    visits, present = find_visits(presence, settings), Spans.union(animal.analysis.present for animal in chain)
    entries, exits = crossings(visits, presence, watched, settings)
    return ZoneUse(zone, chain, visits, entries, exits, presence.known, present)


def event_columns(animals: Sequence[Animal], uses: Sequence[ZoneUse]) -> Columns:
    """A source's events in order of start. Empty without any."""
    groups = [_visit_events(use) for use in uses if len(use.visits)]
    for animal in animals:
        own = [_state_events(kind, animal.analysis) for kind, spans in animal.analysis.states.items() if len(spans)]
        own += [_turn_events(animal.analysis)] if animal.analysis.turns else []
        groups += [group | {"track": animal.track, "track_name": animal.name} for group in own]
    if not groups:
        return {}
    edges = np.cumsum([0, *(len(group["start"]) for group in groups)])
    columns: Columns = {}
    for group, first, stop in zip(groups, edges[:-1], edges[1:], strict=True):
        for name, values in group.items():
            if name not in columns:
                is_text = np.asarray(values).dtype.kind in "UO"
                columns[name] = np.full(edges[-1], "", object) if is_text else np.full(edges[-1], np.nan)
            columns[name][first:stop] = values
    order = np.lexsort((columns["track"], columns["start"]))
    return {name: values[order] for name, values in (columns | {"duration": columns["end"] - columns["start"]}).items()}


def zone_row(uses: Sequence[ZoneUse], watched_from: float) -> Columns:
    """Totals of one animal's or several animals' use of one zone. Zeros are true: unknown totals are left out."""
    present = sum(use.present.seconds for use in uses)
    known = sum((use.known & use.present).seconds for use in uses)
    row = {"coverage": _share(known, present)}
    visits = Spans.union(use.visits for use in uses)
    if not len(visits) and known < LEAST_COVERAGE_FOR_ZERO * present:
        return row
    return row | {
        "visits": sum(len(use.visits) for use in uses),
        "entries": sum(np.count_nonzero(use.entries) for use in uses),
        "exits": sum(np.count_nonzero(use.exits) for use in uses),
        "latency": visits.start[0] - watched_from if len(visits) else np.nan,
        "seconds": sum(use.visits.seconds for use in uses),
        "occupied_seconds": visits.seconds,
    }


def track_row(animal: Animal, anatomy: Anatomy) -> Columns:
    build, analysis = animal.build, animal.analysis
    ends = [anatomy.skeleton.names[end] for end in build.ends] if build.ends else ["", ""]
    return {
        "track": animal.track,
        "track_name": animal.name,
        **{name: getattr(animal, name) for name in ("start", "end", "frames", "pixel_size")},
        **dict.fromkeys(("body_length_px", "body_length"), build.length),
        "body_from": ends[0],
        "body_to": ends[1],
        "body_length_coverage": build.coverage,
        **analysis.mean_speeds,
        **(time_budget([animal], anatomy) if len(analysis.present) else {"animal_seconds": 0}),
    }


def time_budget(animals: Sequence[Animal], anatomy: Anatomy) -> Columns:
    """The totals of some tracks, with each one's coverage. Without any animal they are true zeros."""
    analyses = [animal.analysis for animal in animals]
    present = sum(each.present.seconds for each in analyses)
    covered = {measure: sum(each.covered[measure].seconds for each in analyses) for measure in MEASURES}
    inapplicable = {"flapping": not anatomy.wings.any(), "gliding": not anatomy.can_glide}

    def total(value: float, measure: str) -> float:
        is_known = value or covered[measure] >= LEAST_COVERAGE_FOR_ZERO * present
        return value if is_known and not inapplicable.get(measure) else np.nan

    bouts, turns = [bout for each in analyses for bout in each.bouts], sum(len(each.turns) for each in analyses)
    seconds = {kind: sum(each.states[kind].seconds for each in analyses) for kind in STATES}
    row: Columns = {
        "animal_seconds": present,
        "unclassified_seconds": present - sum(seconds[kind] for kind in ("flapping", "gliding", "moving", "resting")),
        **{f"{kind}_seconds": total(seconds[kind], measure) for kind, measure in STATES.items()},
        **{f"{name}_coverage": _share(covered[name], present) for name in MEASURES if not inapplicable.get(name)},
        "jumps": total(sum(each.jumps for each in analyses), "speed"),
        "bouts": total(len(bouts), "flapping"),
        "wingbeat_hz": _mean((bout["frequency_hz"], bout["end"] - bout["start"]) for bout in bouts),
        "head_turns": total(turns, "head_turn"),
        "head_turns_per_minute": 60 * _share(total(turns, "head_turn"), covered["head_turn"]),
    }
    for name, factors in {
        "distance_px": [1.0] * len(animals),
        "distance_body_lengths": [1 / animal.build.length for animal in animals],
        "distance": [animal.pixel_size for animal in animals],
    }.items():
        distances = np.multiply([each.distance for each in analyses], factors)
        row[name] = total(np.nansum(distances), "speed") if np.isfinite(distances).any() or not present else np.nan
        seconds_followed = np.dot(np.isfinite(distances), [each.followed_seconds for each in analyses])
        row[name.replace("distance", "travel_speed")] = _share(row[name], seconds_followed)
    return row


def census_row(census: Census, keypoints: int) -> Columns:
    """What a summary says of a photo or a video without times too."""
    return {
        "frames": census.frames,
        "frames_with_animal": census.frames_with_animal,
        "most_animals": census.most_animals,
        "nearest_neighbour_px": _share(census.neighbour_sum, census.neighbour_count),
        "keypoint_coverage": _share(census.seen_keypoints, census.poses * keypoints),
        "corrected_share": _share(census.corrected, census.reviewable) if census.reviewable else 0,
        "person_keypoint_share": _share(census.keypoints_by_person, census.seen_keypoints),
    }


def body_lengths_row(animals: Sequence[Animal], neighbour_px: float) -> Columns:
    """What a summary says in the animals' mean length."""
    seconds = [animal.analysis.present.seconds for animal in animals]
    measured = [np.isfinite(animal.build.length) for animal in animals]
    length = _mean(zip((animal.build.length for animal in animals), seconds, strict=True))
    return {
        "nearest_neighbour_body_lengths": neighbour_px / length,
        "body_length_coverage": _share(np.dot(measured, seconds), sum(seconds)),
    }


def _state_events(kind: str, analysis: TrackAnalysis) -> Columns:
    spans = analysis.states[kind]
    if kind != "flapping":
        return {"kind": kind, "start": spans.start, "end": spans.end}
    names = ("start", "end", "frequency_hz", "coverage", "note")
    return {"kind": kind, **{name: np.array([bout[name] for bout in analysis.bouts]) for name in names}}


def _turn_events(analysis: TrackAnalysis) -> Columns:
    turns = dict(zip(analysis.turns[0]._fields, map(np.array, zip(*analysis.turns, strict=True)), strict=True))
    # Across a gap, turns may have been missed.
    stretch = np.searchsorted(analysis.covered["head_turn"].start, turns["start"] + 1e-5)
    intervals = np.where(np.diff(stretch) == 0, np.diff(turns["start"]), np.nan)
    return {"kind": "head_turn", **turns, "interval": np.append(np.nan, intervals)}


def _visit_events(use: ZoneUse) -> Columns:
    visits, seen = use.visits, use.visits & use.known
    seconds_seen = np.bincount(np.searchsorted(visits.start, seen.start, "right") - 1, seen.end - seen.start)
    first_seen = [animal.analysis.present.start[0] for animal in use.tracks]
    animals = [use.tracks[place] for place in (np.searchsorted(first_seen, visits.start, "right") - 1).clip(0)]
    return {
        "track": np.array([animal.track for animal in animals]),
        "track_name": np.array([animal.name for animal in animals], object),
        "kind": "visit",
        "name": use.zone,
        "start": visits.start,
        "end": visits.end,
        "entry": use.entries,
        "exit": use.exits,
        "coverage": seconds_seen / (visits.end - visits.start),
    }


def _share(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def _mean(weighted: Iterable[tuple[float, float]]) -> float:
    """Of the known ones among (value, weight) pairs."""
    known = [(value, weight) for value, weight in weighted if np.isfinite(value)]
    return _share(sum(value * weight for value, weight in known), sum(weight for _, weight in known))
