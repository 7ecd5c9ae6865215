"""A calibrated camera, in OpenCV's lens models."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

MAX_CAMERAS = 16

_ANGLES = np.linspace(0, np.radians(88), 8192)  # off the axis, at which the lens is tabulated


@dataclass(frozen=True, eq=False)
class Camera:
    """Where a camera stands and how its lens draws. A world point X lies at `rotation @ X + translation` before it.

    Attributes:
        name: An input belongs to the camera whose name is in its file's or folder's name.
        matrix: (3, 3) focal lengths, skew and principal point, in pixels.
        rotation: (3, 3) from the world's axes to the camera's: x right, y down and z ahead.
        translation: (3,) in the calibration's unit.
        distortions: k1, k2, p1, p2, k3, k4, k5, k6, or the first few. For a fisheye, k1 to k4.
        size: The picture's width and height, if known.
        fisheye: Whether the lens follows OpenCV's fisheye model.
    """

    name: str
    matrix: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray
    distortions: np.ndarray = field(default_factory=lambda: np.zeros(5))
    size: tuple[int, int] | None = None
    fisheye: bool = False

    @property
    def position(self) -> np.ndarray:
        """(3,) in the world."""
        return np.asarray(-self.translation @ self.rotation)

    @property
    def focal_length(self) -> float:
        """In pixels."""
        return float(self.matrix[0, 0] + self.matrix[1, 1]) / 2

    def from_world(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) world points in the camera's axes."""
        return np.asarray(points @ self.rotation.T + self.translation)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) pixels of (..., 3) world points. NaN behind the camera."""
        x, y, depth = np.moveaxis(self.from_world(points), -1, 0)
        depth = np.where(depth > 0, depth, np.nan)
        x, y = x / depth, y / depth
        scale, (shift_x, shift_y) = self._radial_scale(x * x + y * y), self._tangential_shift(x, y)
        x, y = x * scale + shift_x, y * scale + shift_y
        (fx, skew, cx), (_, fy, cy) = self.matrix[:2]
        return np.stack([fx * x + skew * y + cx, fy * y + cy], axis=-1)

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) x / z and y / z of each pixel's ray. NaN past the radius where the lens model folds back."""
        (fx, skew, cx), (_, fy, cy) = self.matrix[:2]
        seen_y = (pixels[..., 1] - cy) / fy
        seen_x = (pixels[..., 0] - cx - skew * seen_y) / fx
        x, y = seen_x, seen_y
        if self.fisheye or self.distortions.any():
            for _ in range(4 if self._coefficients[2:4].any() and not self.fisheye else 1):
                shift_x, shift_y = self._tangential_shift(x, y)
                x, y = seen_x - shift_x, seen_y - shift_y
                scale = np.interp(np.sqrt(x * x + y * y), *self._inverse_lens, right=np.nan)
                x, y = x * scale, y * scale
        return np.stack([x, y], axis=-1)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return np.concatenate([self.distortions, np.zeros(8 - len(self.distortions))])

    @cached_property
    def _inverse_lens(self) -> tuple[np.ndarray, np.ndarray]:
        """Distorted radii, and the factors that undo them. OpenCV's own iteration falls short in wide lenses."""
        radii = np.tan(_ANGLES)
        scales = self._radial_scale(radii**2)
        rising = np.logical_and.accumulate(np.diff(radii * scales, prepend=-1) > 0)
        return (radii * scales)[rising], 1 / scales[rising]

    def _radial_scale(self, r2: np.ndarray) -> np.ndarray:
        if self.fisheye:
            radius = np.sqrt(r2).clip(1e-12)
            angle = np.arctan(radius)
            return np.asarray(angle / radius * np.polyval([*self._coefficients[3::-1], 1], angle**2))
        k1, k2, _, _, k3, k4, k5, k6 = self._coefficients
        return np.asarray((1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6))))

    def _tangential_shift(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        p1, p2 = self._coefficients[2:4]
        if self.fisheye or not (p1 or p2):
            return 0.0, 0.0
        return 2 * p1 * x * y + p2 * (3 * x * x + y * y), p1 * (x * x + 3 * y * y) + 2 * p2 * x * y
