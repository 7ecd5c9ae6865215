"""Cameras with known lenses and places, to film known points with."""

import numpy as np
from numpy.typing import ArrayLike

from alula.core.camera import Camera

_HEIGHTS = np.radians([15, 40, 5, 55, 25])


def ring_of_cameras(count: int, distance: float, centre: ArrayLike = (0, 0, 0), step: float = 80) -> list[Camera]:
    """Upright cameras `cam1`, `cam2` and so on that look at `centre`, `step` degrees apart. The world has z up.

    Each has its own height and its own lens, with barrel distortion.
    """
    cameras = []
    for index in range(count):
        around, height = np.radians(step * index), _HEIGHTS[index % len(_HEIGHTS)]
        ahead = -np.array([np.cos(around) * np.cos(height), np.sin(around) * np.cos(height), np.sin(height)])
        right = np.array([-np.sin(around), np.cos(around), 0])
        rotation, focal = np.stack([right, np.cross(ahead, right), ahead]), 1000.0 + 40 * index
        cameras.append(
            Camera(
                f"cam{index + 1}",
                np.array([[focal, 0, 635 + 3 * index], [0, focal, 515 - 2 * index], [0, 0, 1]]),
                rotation,
                -rotation @ (np.asarray(centre) - distance * ahead),
                np.array([-0.3 + 0.02 * index, 0.1, 0.001, -0.001, 0]),
                (1280, 1024),
            )
        )
    return cameras
