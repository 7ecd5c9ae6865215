"""One rendered bird that follows a script, so that the truth about its events is known."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alula.core.skeleton import Skeleton
from alula.synthetic import backdrops
from alula.synthetic.bird import Bird
from alula.synthetic.postures import Posture, flap
from alula.synthetic.raster import Light, Placement
from alula.synthetic.scene import Actor, Sighting, draw_scene, view
from alula.synthetic.species import random_species
from alula.synthetic.surfaces import FORWARD, rotation

SIZE = (640, 360)

_TURN_S, _STOOP_S = 0.07, 0.15
_UPRIGHT = {"pitch": 0.4, "neck": 1.0, "head_pitch": 0.0}
_FEEDING = {"pitch": -0.35, "neck": -0.8, "head_pitch": -1.0, "head_yaw": 0.0}


class TrueEvent(NamedTuple):
    kind: str
    start: float
    end: float
    size_deg: float = np.nan
    direction: str = ""


@dataclass
class Performance:
    """On the ground, a bird looks about, feeds and walks to and fro. In the air, it flaps and glides by turns.

    Attributes:
        events: What it does, with the kinds of `events.csv`.
        distance: How far it travels, in pixels.
    """

    seed: int
    flies: bool = False
    seconds: float = 12
    fps: float = 30
    from_above: bool = False
    events: list[TrueEvent] = field(default_factory=list, init=False)
    distance: float = field(default=0, init=False)

    def __post_init__(self) -> None:
        rng = self._rng = np.random.default_rng([self.seed, self.flies])
        kinds = ("gull", "crow", "hawk", "duck") if self.flies else ("songbird", "crow", "gull", "duck")
        self._bird = Bird(random_species(rng, kinds[self.seed % len(kinds)]))
        self._scale, self._facing = rng.uniform(*(24, 32) if self.flies else (40, 65)), rng.choice([-1, 1])
        elevation = rng.uniform(-0.9, -0.2) if self.flies else rng.uniform(0, 0.3)
        elevation = np.pi / 2 if self.from_above else elevation
        self._view = view(np.pi / 2 * (self._facing - 1) + rng.uniform(-0.5, 0.5), elevation)
        self._keys = [(0.0, {"x": SIZE[0] / 2 - 100, "head_yaw": 0.0, **_UPRIGHT})]
        self._wingbeat = rng.uniform(3, 6)
        self._script_flight() if self.flies else self._script_ground()
        self.events = [event._replace(end=min(event.end, self.seconds)) for event in self.events]
        self.events = [event for event in self.events if event.end > event.start]
        self.distance = float(np.abs(np.diff([self._value("x", time) for time in self.times])).sum())

    @cached_property
    def times(self) -> np.ndarray:
        return np.arange(round(self.seconds * self.fps)) / self.fps

    def frames(self, skeleton: Skeleton) -> Iterator[tuple[float, np.ndarray, Sighting]]:
        """Each frame's time, RGB image and truth."""
        backdrop = backdrops.landscape(np.random.default_rng(self.seed), SIZE)
        for time in self.times.tolist():
            image = backdrop.copy()
            yield time, image, draw_scene(image, [self._actor(time)], Light(), skeleton)

    def xyz(self, skeleton: Skeleton, time: float) -> np.ndarray:
        """(K, 3) all keypoints in pixels, hidden ones too, without drawing anything."""
        actor = self._actor(time)
        return actor.place(np.array([actor.figure.landmarks[name][0] for name in skeleton.names]))

    def _actor(self, time: float) -> Actor:
        place = Placement(self._view, self._scale, np.array([self._value("x", time), SIZE[1] * 0.55, 0]))
        return Actor(self._bird.pose(self._posture(time)), place, self._bird.plumage.mottle)

    def _value(self, name: str, time: float) -> float:
        return float(np.interp(time, [at for at, _ in self._keys], [values[name] for _, values in self._keys]))

    def _posture(self, time: float) -> Posture:
        if not self.flies:
            pitch, neck, yaw, nod = (self._value(name, time) for name in ("pitch", "neck", "head_yaw", "head_pitch"))
            return Posture(pitch=pitch, neck=neck, head_yaw=yaw, head_pitch=nod)
        bout = [event for event in self.events if event.start <= time][-1]
        # A quarter of a beat from the top, the wings pass through the level at which they glide.
        stroke = flap(0.25 + self._wingbeat * (time - bout.start), 0.7 * (bout.kind == "flapping"))
        return Posture(wings=(stroke, stroke), pitch=0.08, neck=0.2, head_pitch=-0.2, tail_fan=0.35, legs=0)

    def _go(self, seconds: float, **changes: float) -> tuple[float, float]:
        """Add a key frame. Returns the span that leads to it."""
        start, values = self._keys[-1]
        self._keys.append((start + seconds, values | changes))
        return start, start + seconds

    def _turn(self, seconds: float, **changes: float) -> float:
        """Move the head. Returns the time halfway."""
        before = self._keys[-1][1]
        after, (start, end) = before | changes, self._go(seconds, **changes)
        first, second = (rotation(each["head_yaw"], each["head_pitch"]) @ FORWARD for each in (before, after))
        direction = "left" if after["head_yaw"] > before["head_yaw"] else "right"
        if after["head_pitch"] != before["head_pitch"]:
            direction = "up" if after["head_pitch"] > before["head_pitch"] else "down"
        self.events.append(TrueEvent("head_turn", start, end, float(np.degrees(np.arccos(first @ second))), direction))
        return (start + end) / 2

    def _script_ground(self) -> None:
        rng, stopped, raised = self._rng, 0.0, 0.0
        while self._keys[-1][0] < self.seconds:
            for _ in range(rng.integers(2, 4)):
                self._go(rng.uniform(0.4, 0.9))
                yaw, size = self._keys[-1][1]["head_yaw"], np.radians(rng.uniform(30, 90))
                self._turn(_TURN_S, head_yaw=yaw - size * (np.sign(yaw) or rng.choice([-1, 1])))
            self._go(rng.uniform(0.4, 0.7))
            side = -np.sign(self._keys[-1][1]["x"] - SIZE[0] / 2)
            start, end = self._go(rng.uniform(0.7, 1.8), x=SIZE[0] / 2 + side * rng.uniform(60, 170))
            self.events += [TrueEvent("resting", stopped, start), TrueEvent("moving", start, end)]
            self._go(rng.uniform(0.4, 0.7))
            lowered = self._turn(_STOOP_S, **_FEEDING)
            self._go(rng.uniform(0.5, 1.5))
            self.events.append(TrueEvent("head_up", raised, lowered))
            stopped, raised = end, self._turn(_STOOP_S, **_UPRIGHT)
            self.events.append(TrueEvent("head_down", lowered, raised))
        self.events += [TrueEvent("resting", stopped, self.seconds), TrueEvent("head_up", raised, self.seconds)]

    def _script_flight(self) -> None:
        self._keys[0][1]["x"] = SIZE[0] / 2 - self._facing * 240
        self._go(self.seconds, x=SIZE[0] / 2 + self._facing * 240)
        time = 0.0
        while time < self.seconds:
            glide = time + self._rng.integers(4, 9) / self._wingbeat
            end = glide + self._rng.uniform(0.8, 2)
            self.events += [TrueEvent("flapping", time, glide), TrueEvent("gliding", glide, end)]
            time = end
