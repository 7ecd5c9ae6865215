"""How a bird holds itself when perched, gliding or flapping."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stroke:
    """An open wing. Angles are in radians."""

    elevation: float  # of the arm above the horizontal
    bend: float  # of the hand above the arm
    flex: float  # 0 at full stretch, 1 with the wrist drawn in and the hand swept back
    twist: float  # of the leading edge upwards, at the tip


@dataclass(frozen=True)
class Posture:
    """Angles are in radians, positive upwards and to the bird's left."""

    wings: tuple[Stroke, Stroke] | None = None  # left and right; None when folded
    pitch: float = 0.0
    neck: float = 0.0  # above the horizontal
    head_yaw: float = 0.0
    head_pitch: float = 0.0
    tail_lift: float = 0.0
    tail_fan: float = 0.05  # half the angle between the outer feathers
    legs: float = 1.0  # 0 tucked under the tail, 1 standing


def flap(phase: float, amplitude: float = 0.7, flex: float = 0.1) -> Stroke:
    """The wing at a phase of its beat, in cycles from the top. The hand trails the arm and folds on the way up."""
    angle = 2 * np.pi * phase
    return Stroke(
        elevation=0.18 + amplitude * np.cos(angle),
        bend=-0.2 + 0.55 * amplitude * np.sin(angle + 0.3),
        flex=flex + 0.2 * amplitude * (1 - np.sin(angle)) ** 2 / 2,
        twist=-0.35 * amplitude * np.sin(angle),
    )


def random_perched(rng: np.random.Generator) -> Posture:
    pitch = rng.uniform(0.1, 0.95)
    return Posture(
        pitch=pitch,
        neck=min(pitch + rng.uniform(0.2, 0.8), 1.45),
        head_yaw=rng.normal(0, 0.6),
        head_pitch=rng.normal(0, 0.2),
        tail_lift=rng.normal(0.05, 0.15),
        tail_fan=rng.uniform(0.02, 0.1),
    )


def random_flying(rng: np.random.Generator) -> Posture:
    """Gliding, flapping, or braking with the body upright and the legs down."""
    mode = rng.choice(["glide", "flap", "brake"], p=[0.27, 0.55, 0.18])
    phase, flex = rng.random(), 0.55 * rng.random() ** 1.5
    amplitude = rng.uniform(0, 0.25) if mode == "glide" else rng.uniform(0.5, 1.15)
    left, right = (flap(phase + rng.normal(0, 0.015), amplitude, flex + rng.normal(0, 0.04)) for _ in range(2))
    pitch = rng.uniform(0.3, 1.0) if mode == "brake" else rng.normal(0.05, 0.1)
    return Posture(
        wings=(left, right),
        pitch=pitch,
        neck=pitch + rng.uniform(-0.1, 0.35),
        head_yaw=rng.normal(0, 0.3),
        head_pitch=rng.normal(-0.25, 0.22),
        tail_lift=rng.normal(-0.05, 0.12),
        tail_fan=rng.uniform(0.3, 0.95) if mode == "brake" else 0.04 + 0.6 * rng.random() ** 2,
        legs=rng.uniform(0.5, 1) if mode == "brake" else 0.4 * rng.random() ** 4,
    )
