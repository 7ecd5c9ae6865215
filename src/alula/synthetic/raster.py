"""An orthographic z-buffer. Camera axes are x right, y down and z away, in pixels."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from alula.synthetic.surfaces import Sheets

SAMPLES = 2
"""Samples per pixel along each axis."""

_GRAIN = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
_EDGE = 1e-6  # how far outside a triangle, as a share of it, a sample still counts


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
        brightness = _shade(points, light, thin=sheets.under is not None)
        points[..., 2] -= np.reshape(sheets.layer, (-1, 1, 1)) * place.scale * SAMPLES
        samples = _keep_nearest(_rasterise(points, self.depth.shape), self.depth)

        lit = brightness[..., None] * (255 * np.array(light.tint))
        sides = np.stack([lit * sheets.top, lit * (sheets.top if sheets.under is None else sheets.under)])
        corners = sides.reshape(-1, 3).take(samples.corners + brightness.size * samples.underside, axis=0)
        colour = np.einsum("cn,cnk->nk", samples.weights, corners)
        noise = mottle * _texture(samples, points.shape[:3], sheets.grain)[:, None]
        colour += noise * (25 + 0.6 * np.minimum(colour, 300 - colour))  # strongest in the middle tones
        self.colour.reshape(-1, 4)[samples.index] = np.column_stack([colour.clip(0, 255), np.full(len(colour), 255)])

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


@dataclass(frozen=True)
class _Fragments:
    """The N samples that T triangles cover, once for each triangle over them."""

    corners: np.ndarray  # (3, T) indices into the flattened points
    planes: np.ndarray  # (3, 3, T) the corners' weights, as factors of x, y and 1
    underside: np.ndarray  # (T,)
    triangle: np.ndarray  # (N,)
    index: np.ndarray  # (N,) into the flattened canvas
    z: np.ndarray  # (N,)


@dataclass(frozen=True)
class _Samples:
    """N samples that show, each with its place in its triangle."""

    index: np.ndarray  # (N,) into the flattened canvas
    corners: np.ndarray  # (3, N) indices into the flattened points
    weights: np.ndarray  # (3, N) of those corners
    underside: np.ndarray  # (N,)


def _shade(points: np.ndarray, light: Light, thin: bool) -> np.ndarray:
    """(S, R, C) brightness of the side that faces the camera, under a sun and a sky."""

    def slope(axis: int) -> np.ndarray:
        steps = np.arange(points.shape[axis])
        return points.take(steps + 1, axis, mode="clip") - points.take(steps - 1, axis, mode="clip")

    normals = np.cross(slope(1), slope(2))
    normals *= (np.where(normals[..., 2] < 0, 1, -1) / (np.linalg.norm(normals, axis=-1) + 1e-9))[..., None]
    facing = normals @ light.sun
    sunlit = np.maximum(facing, -0.3 * facing if thin else 0)
    return light.ambient * (1 - 0.25 * normals[..., 1]) + light.direct * sunlit


def _rasterise(points: np.ndarray, shape: tuple[int, ...]) -> _Fragments:
    """Cut each grid cell into two triangles, and each triangle into runs of samples along the canvas's rows."""
    height, width = shape
    corners = _triangles(*points.shape[:3])
    x, y, z = points.reshape(-1, 3).T[:, corners]
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    flat = np.abs(area) < 1e-9
    after, before = [1, 2, 0], [2, 0, 1]
    planes = np.stack([y[after] - y[before], x[before] - x[after], x[after] * y[before] - x[before] * y[after]])
    planes /= np.where(flat, 1, area)

    top, bottom = np.ceil(y.min(0)).clip(0), np.floor(y.max(0)).clip(max=height - 1)
    triangle, row = _runs(top, np.where(flat, -1, bottom))
    per_x, per_y, constant = planes.take(triangle, axis=2)
    at_zero = per_y * row + constant
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = -(at_zero + _EDGE) / per_x  # where each corner's weight turns negative
    left = np.ceil(np.where(per_x > 0, crossing, 0).max(0)).clip(0, width)
    right = np.floor(np.where(per_x < 0, crossing, width).min(0)).clip(-1, width - 1)
    run, column = _runs(left, right)

    depths = z.take(triangle, axis=1)
    fragment_z = (per_x * depths).sum(0)[run] * column + (at_zero * depths).sum(0)[run]
    index = (row * width)[run] + column
    return _Fragments(corners, planes, area > 0, triangle[run], index, fragment_z.astype(np.float32))


def _keep_nearest(fragments: _Fragments, depth: np.ndarray) -> _Samples:
    """The fragments that nothing hides, whose z is written into `depth`."""
    buffer = depth.reshape(-1)
    nearer = fragments.z < buffer[fragments.index]
    np.minimum.at(buffer, fragments.index, fragments.z)
    shown = np.flatnonzero(nearer & (fragments.z == buffer[fragments.index]))
    index, triangle = fragments.index[shown], fragments.triangle[shown]
    row, column = np.divmod(index, depth.shape[1])
    per_x, per_y, constant = fragments.planes.take(triangle, axis=2)
    weights = per_x * column + per_y * row + constant
    return _Samples(index, fragments.corners.take(triangle, axis=1), weights, fragments.underside[triangle])


def _texture(samples: _Samples, grid: tuple[int, ...], grain: tuple[float, float]) -> np.ndarray:
    """(N,) fine noise that sticks to the surface, and differs from sheet to sheet."""
    sheet, row, column = np.indices(grid).reshape(3, -1)
    at_points = (row * grain[0] + 7 * sheet + 1, column * grain[1] + 3 * sheet + 1)
    u, v = ((each.take(samples.corners) * samples.weights).sum(0) for each in at_points)
    i, j = u.astype(int), v.astype(int)

    def along_row(i: np.ndarray) -> np.ndarray:
        side = len(_GRAIN)
        return _GRAIN[i % side, j % side] * (j + 1 - v) + _GRAIN[i % side, (j + 1) % side] * (v - j)

    near, far = along_row(i), along_row(i + 1)
    return near + (far - near) * (u - i)


@cache
def _triangles(sheets: int, rows: int, columns: int) -> np.ndarray:
    """(3, T) corners, as indices into the flattened points. Both halves of a cell wind the same way."""
    first = np.arange(sheets * rows * columns).reshape(sheets, rows, columns)[:, :-1, :-1].ravel()
    last = first + columns + 1
    return np.hstack([[first, first + columns, first + 1], [last, last - columns, last - 1]])


def _runs(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number from each `first` to its `last`: which pair it came from, and the number."""
    counts = (last - first + 1).clip(0).astype(int)
    source = np.repeat(np.arange(len(counts)), counts)
    return source, np.arange(len(source)) + (first.astype(int) - counts.cumsum() + counts)[source]
