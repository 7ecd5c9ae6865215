"""One animal's whole track: its bouts, events and totals, gathered from one window after another."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from alula.analysis import flight, head, travel
from alula.analysis.settings import EventSettings
from alula.analysis.spans import NO_SPANS, Spans, two_states
from alula.analysis.stroke import find_wings, stroke_amplitude
from alula.analysis.tables import Columns
from alula.analysis.visits import Presence, Sighting, presence, sightings
from alula.analysis.window import Window
from alula.analysis.wingbeat import Bout
from alula.formats.zones import Zone

STATES = {
    "flapping": "flapping",
    "gliding": "gliding",
    "moving": "speed",
    "resting": "speed",
    "head_up": "head_height",
    "head_down": "head_height",
}
"""Each kind of bout, with the measure that it rests on. The first four exclude each other, and so do the last two."""

MEASURES = ("speed", "flapping", "gliding", "head_height", "head_turn")
"""What has a coverage."""

_SPEEDS = ("speed_px", "image_speed_px", "speed_body_lengths", "speed")


@dataclass(frozen=True)
class TrackAnalysis:
    """What is kept of a track once its windows have passed. It grows with the events, not with the frames."""

    present: Spans
    states: dict[str, Spans]  # by kind
    covered: dict[str, Spans]  # by measure
    bouts: list[Columns]  # of flapping, as rows of their table
    turns: list[head.HeadTurn]
    zones: dict[str, Presence]
    distance: float  # in the scene's pixels or the world's unit; NaN if it could not be followed
    followed_seconds: float
    jumps: int
    mean_speeds: Columns
    sightings: tuple[Sighting, Sighting] | None  # the first and the last


class TrackMeasurer:
    """Takes a track's windows in order."""

    def __init__(self, zones: Mapping[str, Zone], settings: EventSettings, in_world: bool) -> None:
        self._zones, self._settings, self._in_world = zones, settings, in_world
        self._spans: dict[str, list[Spans]] = defaultdict(list)
        self._presences: dict[str, list[Presence]] = defaultdict(list)
        self._bouts: list[tuple[Bout, Columns]] = []
        self._turns: list[head.HeadTurn] = []
        self._sightings: list[Sighting] = []
        self._travel = np.zeros(3)  # distance, seconds and jumps
        self._speeds: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))  # sum and count

    def add_presence(self, window: Window) -> None:
        """All that can be taken from poses that may be of several animals."""
        self._spans["present"].append(window.spans(window.present))

    def add(self, window: Window, motion: Columns) -> None:
        self.add_presence(window)
        spans = travel.movement(window)
        if window.anatomy.wings.any():
            bouts, spans["flapping_known"] = flight.flapping(window)
            self._add_bouts(bouts, window)
        if window.anatomy.can_glide:
            spans |= flight.wing_posture(window)
        if head.is_side_view(window):
            spans |= head.head_height(window)
        turns, spans["turns_known"] = head.head_turns(window)
        self._turns += turns
        for name, part in spans.items():
            self._spans[name].append(part)
        for name, zone in self._zones.items():
            self._presences[name].append(presence(window, zone))
        self._travel += travel.distance_travelled(window)
        for name in motion.keys() & _SPEEDS:
            known = motion[name][np.isfinite(motion[name])]
            self._speeds[name] += known.sum(), len(known)
        if ends := sightings(window):
            self._sightings = [(self._sightings or ends)[0], ends[1]]

    def result(self) -> TrackAnalysis:
        spans = defaultdict(lambda: NO_SPANS, {name: Spans.union(parts) for name, parts in self._spans.items()})
        flapping = flight.bout_spans(bout for bout, _ in self._bouts)
        present = spans["present"].bridged(self._settings.max_gap_s) | flapping
        states, covered = _states(spans, flapping, self._settings, self._in_world)
        starts, ends = np.reshape([turn[:2] for turn in self._turns], (-1, 2)).T
        is_judged = covered["head_turn"].overlaps(starts, ends)
        distance, followed, jumps = self._travel.tolist()
        return TrackAnalysis(
            present,
            states={kind: each & present for kind, each in states.items()},
            covered={measure: each & present for measure, each in covered.items()},
            bouts=[_bout_row(bout, number) | stroke for number, (bout, stroke) in enumerate(self._bouts)],
            turns=list(compress(self._turns, is_judged)),
            zones={name: Presence.union(parts) for name, parts in self._presences.items()},
            distance=distance if followed else np.nan,
            followed_seconds=followed,
            jumps=int(jumps),
            mean_speeds={name: total / count for name, (total, count) in self._speeds.items() if count},
            sightings=(self._sightings[0], self._sightings[1]) if self._sightings else None,
        )

    def _add_bouts(self, bouts: list[Bout], window: Window) -> None:
        for whole in bouts:
            bout, stroke = flight.cut_to(whole, *window.reach), _stroke(window, whole)
            if self._bouts and self._bouts[-1][0].end == bout.start == window.reach[0]:
                earlier, earlier_stroke = self._bouts.pop()
                stroke = earlier_stroke if earlier.end - earlier.start > bout.end - bout.start else stroke
                bout = flight.joined(earlier, bout)
            self._bouts.append((bout, stroke))


def _states(
    spans: Mapping[str, Spans], flapping: Spans, settings: EventSettings, in_world: bool
) -> tuple[dict[str, Spans], dict[str, Spans]]:
    """The bouts of each kind, and the time that each measure covers."""
    gap, shortest = settings.max_gap_s, settings.min_bout_s
    moving = spans["fairly_fast"].touching(spans["fast"])
    moving, still = two_states(moving, spans["speed_known"], settings.min_move_s, shortest, gap)
    judged = spans["flapping_known"]
    spread = spans["spread"].bridged(gap)
    # Seen edge-on, spread wings look folded. Between two bouts, a bird that never stops is still in the air.
    aloft = spread | flapping.bridged(settings.near_flight_s, unless=still)
    gliding = ((spans["held"].bridged(gap) & aloft & judged.widened(shortest)) - flapping - still).lasting(shortest)
    flying = flapping | gliding
    off_ground = flying | (flying.widened(settings.near_flight_s) - still) | spread.lasting(shortest)
    off_ground |= spans["racing"].widened(gap)
    # A bird that stays in place with its wings spread may be hovering.
    resting = still - flying - spread.lasting(shortest)
    down = spans["fairly_low"].touching(spans["low"])
    down, up = two_states(down, spans["height_known"], settings.min_head_bout_s, settings.min_head_bout_s, gap)
    states = {
        "flapping": flapping,
        "gliding": gliding,
        "moving": (moving - flying).lasting(settings.min_move_s),
        "resting": resting.lasting(shortest),
        "head_up": (up - off_ground).lasting(settings.min_head_bout_s),
        "head_down": (down - off_ground).lasting(settings.min_head_bout_s),
    }
    covered = {
        "speed": spans["speed_known"].bridged(gap),
        "flapping": judged | flying,
        "gliding": (spans["spread_known"].bridged(gap) & judged) | gliding,
        "head_height": spans["height_known"].bridged(gap) - off_ground,
        "head_turn": spans["turns_known"].bridged(gap) - (NO_SPANS if in_world else off_ground),
    }
    return states, covered


def _bout_row(bout: Bout, number: int) -> Columns:
    return {
        "bout": number,
        **{name: getattr(bout, name) for name in ("start", "end", "beats", "explained", "frame_rate", "coverage")},
        "frequency_hz": bout.frequency,
        "uncertainty_hz": bout.uncertainty,
        "alias_hz": bout.frame_rate - bout.frequency,
        "note": bout.note,
    }


def _stroke(window: Window, bout: Bout) -> Columns:
    """The size of the wings' stroke, which only points in the world give."""
    xyz, skeleton = window.points, window.anatomy.skeleton
    if xyz.shape[-1] == 2:
        return {}
    wings = find_wings(xyz, skeleton)
    angle, distance = stroke_amplitude(window.times, xyz, skeleton, wings, bout)
    bases = dict.fromkeys("body centre" if wing.base is None else skeleton.names[wing.base] for wing in wings)
    return {"amplitude_deg": angle, "amplitude": distance, "wing_base": ", ".join(bases)}
