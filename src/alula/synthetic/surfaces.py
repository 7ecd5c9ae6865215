"""Grids of points in 3D, from which birds and perches are built."""

from dataclasses import dataclass

import numpy as np

FORWARD, LEFT, UP = np.eye(3)
"""A bird's own right-handed axes."""


@dataclass(frozen=True)
class Sheets:
    """S two-sided grids of R x C points. Colours are RGB from 0 to 1 and broadcast against the points."""

    points: np.ndarray  # (S, R, C, 3)
    top: np.ndarray
    under: np.ndarray | None = None  # given for feathers, which also let light through
    layer: np.ndarray | float = 0.0  # (S,) pull towards the camera, which stacks feathers that share a surface
    grain: tuple[float, float] = (1.0, 1.0)  # cells of fine texture per row and per column


def rotation(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """The matrix that banks to the right, then raises the bill, then turns left. Radians."""
    (cy, cp, cr), (sy, sp, sr) = np.cos([yaw, pitch, roll]), np.sin([yaw, pitch, roll])
    turn = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return turn @ np.array([[cp, 0, -sp], [0, 1, 0], [sp, 0, cp]]) @ np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])


def smoothstep(value: np.ndarray, edge: float, width: float) -> np.ndarray:
    """Rises from 0 to 1 as `value` passes from `edge - width` to `edge + width`."""
    t = np.clip((value - edge) / (2 * width) + 0.5, 0, 1)
    return t * t * (3 - 2 * t)


def mix(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Blend two (..., 3) arrays by a (...) share of the second."""
    return first + (second - first) * share[..., None]


def tube(start: np.ndarray, end: np.ndarray, radii: np.ndarray, sides: int = 7) -> np.ndarray:
    """(1, len(radii), sides, 3) evenly spaced rings. Each starts and ends on the side nearest to UP."""
    x, y, z = axis = (end - start) / np.linalg.norm(end - start)
    left = np.array([-y, x + 1e-6, 0.0])
    left /= np.linalg.norm(left)
    up = np.array([-z * left[1], z * left[0], axis[0] * left[1] - axis[1] * left[0]])
    angle = np.arange(sides)[:, None] * 2 * np.pi / (sides - 1)
    centres = start + np.arange(len(radii))[:, None] / (len(radii) - 1) * (end - start)
    return (centres[:, None] + radii[:, None, None] * (np.cos(angle) * up + np.sin(angle) * left))[None]
