"""An orthographic z-buffer. Camera axes are x right, y down and z away, in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from alula.synthetic.surfaces import Sheets

SAMPLES = 2
"""Samples per pixel along each axis."""

_GRAIN = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)


@dataclass(frozen=True)
class Light:
    sun: tuple[float, float, float] = (-0.35, -0.65, -0.67)  # the unit vector towards it, in camera axes
    direct: float = 0.5
    ambient: float = 0.62
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Placement:
    """Where a model stands before the camera."""

    turn: np.ndarray  # (3, 3) the model's axes to the camera's
    scale: float  # pixels per model unit
    position: np.ndarray  # (3,)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points.reshape(-1, 3) @ (self.scale * self.turn.T) + self.position).reshape(points.shape)


class Canvas:
    """The samples that cover one box of an image."""

    def __init__(self, box: np.ndarray, size: tuple[int, int]) -> None:
        self.low = np.clip(np.floor(box[:2]), 0, size).astype(int)
        self.high = np.clip(np.ceil(box[2:]) + 1, 0, size).astype(int)
        width, height = (self.high - self.low) * SAMPLES
        self.colour = np.zeros((height, width, 4), np.uint8)
        self.depth = np.full((height, width), np.inf, np.float32)

    def draw(self, sheets: Sheets, place: Placement, light: Light, mottle: float) -> None:
        points = self._to_samples(place(sheets.points))
        thin = sheets.under is not None
        brightness = _shade(points, np.array(light.sun), light.direct, light.ambient, thin)
        points[..., 2] -= np.reshape(sheets.layer, (-1, 1, 1)) * place.scale * SAMPLES
        lit = brightness[..., None] * (255 * np.array(light.tint))
        top = lit * sheets.top
        under = top if sheets.under is None else lit * sheets.under
        _fill(points, top, under, *sheets.grain, mottle, _GRAIN, self.colour, self.depth)

    def depth_at(self, points: np.ndarray) -> np.ndarray:
        """(K,) the nearest surface's z under each point; infinite where nothing is drawn."""
        x, y = np.rint(self._to_samples(points)[:, :2]).astype(int).T
        inside = (x >= 0) & (y >= 0) & (x < self.depth.shape[1]) & (y < self.depth.shape[0])
        found = np.full(len(points), np.inf)
        found[inside] = self.depth[y[inside], x[inside]] / SAMPLES
        return found

    def paste(self, image: np.ndarray) -> None:
        """Blend the antialiased drawing into an RGB image."""
        if self.depth.size:
            small = cv2.resize(self.colour, (self.high - self.low).tolist(), interpolation=cv2.INTER_AREA)
            region = image[self.low[1] : self.high[1], self.low[0] : self.high[0]]
            clear = cv2.cvtColor(255 - small[..., 3], cv2.COLOR_GRAY2RGB)
            region[:] = cv2.add(cv2.multiply(region, clear, scale=1 / 255), cv2.cvtColor(small, cv2.COLOR_RGBA2RGB))

    def _to_samples(self, points: np.ndarray) -> np.ndarray:
        return (points - np.append(self.low - 0.5 + 0.5 / SAMPLES, 0)) * SAMPLES


@njit(cache=True, fastmath=True)
def _shade(points: np.ndarray, sun: np.ndarray, direct: float, ambient: float, thin: bool) -> np.ndarray:
    """(S, R, C) brightness of the side that faces the camera, under a sun and a sky."""
    count, rows, columns, _ = points.shape
    brightness = np.empty((count, rows, columns))
    for s in range(count):
        for r in range(rows):
            for c in range(columns):
                a, b = points[s, min(r + 1, rows - 1), c], points[s, max(r - 1, 0), c]
                ux, uy, uz = a[0] - b[0], a[1] - b[1], a[2] - b[2]
                a, b = points[s, r, min(c + 1, columns - 1)], points[s, r, max(c - 1, 0)]
                vx, vy, vz = a[0] - b[0], a[1] - b[1], a[2] - b[2]
                x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
                unit = (1.0 if z < 0 else -1.0) / (np.sqrt(x * x + y * y + z * z) + 1e-9)
                facing = (x * sun[0] + y * sun[1] + z * sun[2]) * unit
                sunlit = max(facing, -0.3 * facing if thin else 0.0)
                brightness[s, r, c] = ambient * (1 - 0.25 * y * unit) + direct * sunlit
    return brightness


@njit(cache=True, fastmath=True)
def _fill(
    points: np.ndarray,
    top: np.ndarray,
    under: np.ndarray,
    per_row: float,
    per_column: float,
    mottle: float,
    grain: np.ndarray,
    colour: np.ndarray,
    depth: np.ndarray,
) -> None:
    """Rasterise each grid cell as two triangles, with interpolated colour and a fine texture."""
    count, rows, columns, _ = points.shape
    for s in range(count):
        for cell in range(2 * (rows - 1) * (columns - 1)):
            half = cell % 2
            step = 1 - 2 * half
            r, c = cell // 2 // (columns - 1) + half, cell // 2 % (columns - 1) + half
            x0, y0, z0 = points[s, r, c, 0], points[s, r, c, 1], points[s, r, c, 2]
            x1, y1, z1 = points[s, r + step, c, 0], points[s, r + step, c, 1], points[s, r + step, c, 2]
            x2, y2, z2 = points[s, r, c + step, 0], points[s, r, c + step, 1], points[s, r, c + step, 2]
            area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
            if abs(area) < 1e-9:
                continue
            left, right = max(int(np.ceil(min(x0, x1, x2))), 0), min(int(max(x0, x1, x2)) + 1, depth.shape[1])
            for y in range(max(int(np.ceil(min(y0, y1, y2))), 0), min(int(max(y0, y1, y2)) + 1, depth.shape[0])):
                for x in range(left, right):
                    a = ((x - x0) * (y2 - y0) - (x2 - x0) * (y - y0)) / area
                    b = ((x1 - x0) * (y - y0) - (x - x0) * (y1 - y0)) / area
                    z = z0 + a * (z1 - z0) + b * (z2 - z0)
                    if a < -1e-6 or b < -1e-6 or a + b > 1 + 1e-6 or z >= depth[y, x]:
                        continue
                    depth[y, x] = z
                    u, v = (r + step * a) * per_row + 7 * s + 1, (c + step * b) * per_column + 3 * s + 1
                    i, j = int(u), int(v)
                    near = grain[i & 63, j & 63] * (j + 1 - v) + grain[i & 63, (j + 1) & 63] * (v - j)
                    far = grain[(i + 1) & 63, j & 63] * (j + 1 - v) + grain[(i + 1) & 63, (j + 1) & 63] * (v - j)
                    noise = mottle * (near + (far - near) * (u - i))
                    for k in range(3):
                        if area < 0:
                            value = (1 - a - b) * top[s, r, c, k] + a * top[s, r + step, c, k]
                            value += b * top[s, r, c + step, k]
                        else:
                            value = (1 - a - b) * under[s, r, c, k] + a * under[s, r + step, c, k]
                            value += b * under[s, r, c + step, k]
                        colour[y, x, k] = min(max(value + noise * (25 + 0.6 * min(value, 300 - value)), 0), 255)
                    colour[y, x, 3] = 255
