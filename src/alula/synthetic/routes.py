"""Where a bird in a clip is, and which way it faces, at any time."""

from collections.abc import Callable

import numpy as np

from alula.synthetic.scene import view
from alula.synthetic.surfaces import smoothstep

Route = Callable[[float], tuple[np.ndarray, np.ndarray]]
"""Seconds to a (3,) position in pixels and the (3, 3) turn from the bird's axes to the camera's."""


def perch(rng: np.random.Generator, centre: np.ndarray) -> Route:
    turn = view(rng.uniform(-0.5, -0.2), 0.05)
    return lambda _: (np.append(centre, 0), turn)


def cruise(rng: np.random.Generator, centre: np.ndarray, reach: float, seconds: float) -> Route:
    """Level flight that a camera pans with, so that the bird gains only `2 * reach` pixels in the whole clip."""
    direction, oblique, phase = rng.choice([-1, 1]), rng.uniform(0.5, 0.8), rng.uniform(0, 2 * np.pi)

    def route(time: float) -> tuple[np.ndarray, np.ndarray]:
        sway = np.sin(1.3 * time + phase)
        position = centre + reach * np.array([direction * (2 * time / seconds - 1), 0.25 * sway])
        heading = np.pi / 2 * (direction - 1) - direction * (oblique + 0.1 * sway)
        return np.append(position, 0), view(heading, -0.3, 0.1 * sway, 0.05)

    return route


def wheel(rng: np.random.Generator, centre: np.ndarray, reach: np.ndarray, bird_size: float) -> Route:
    """Erratic circling within `reach` pixels of the centre, at about three of the bird's sizes a second."""
    radius = reach[0] * rng.uniform(0.7, 1)
    rate = rng.choice([-1, 1]) * min(rng.uniform(2.5, 4) * bird_size / radius, 1.6)
    start, *phases = rng.uniform(0, 2 * np.pi, 5)
    paces = np.array([2.5, 0.9, 2.4, 6.0]) * rng.uniform(0.7, 1.3, 4)
    darts = np.minimum([0.5 * bird_size, 0.15 * bird_size], [0.25 * reach[1], 0.1 * reach[1]])
    heights = np.array([reach[1] - darts.sum(), *darts])

    def route(time: float) -> tuple[np.ndarray, np.ndarray]:
        waves, slopes = np.sin(paces * time + phases), paces * np.cos(paces * time + phases)
        angle = start + rate * (time + 0.6 * waves[0] / paces[0])
        position = np.append(centre, 0) + np.array([radius * np.cos(angle), heights @ waves[1:], 0])
        position[2] = 0.5 * radius * np.sin(angle)
        heading = np.arctan2(0.5 * rate * np.cos(angle), -rate * np.sin(angle))
        climb = -0.6 * np.arctan2(heights @ slopes[1:], abs(rate) * radius)
        return position, view(heading, -0.4, 0.25 * waves[2], climb)

    return route


def visit(route: Route, moment: float, arrives: bool, drop: float) -> Route:
    """The same route, lifted by `drop` pixels, out of the frame, before or after `moment`."""

    def lifted(time: float) -> tuple[np.ndarray, np.ndarray]:
        position, turn = route(time)
        away = smoothstep(np.array(moment - time if arrives else time - moment), 0.3, 0.9)
        return position - np.array([0, drop * away, 0]), turn

    return lifted
