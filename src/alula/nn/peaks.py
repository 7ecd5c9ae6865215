"""Gaussian heatmaps to sub-cell positions. Each decoder maps (N, K, h, w) to xy (N, K, 2) and scores (N, K).

They repeat the peers' arithmetic at the margins too, so that imported models give the keypoints they were scored
with. A map with no positive value gives (-1, -1).
"""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

_EPSILON = torch.finfo(torch.float32).eps


class _Peak:
    """The highest cell of each map."""

    def __init__(self, heatmaps: Tensor) -> None:
        self.height, self.width = int(heatmaps.shape[2]), int(heatmaps.shape[3])
        self.score, index = heatmaps.flatten(2).max(-1)
        self.y = torch.div(index, self.width, rounding_mode="trunc")
        self.x = index - self.y * self.width

    def near(self, maps: Tensor, right: int, down: int) -> Tensor:
        """Each map's value at an offset from the peak, or at the nearest cell inside."""
        index = (self.y + down).clamp(0, self.height - 1) * self.width + (self.x + right).clamp(0, self.width - 1)
        return maps.flatten(2).gather(2, index[..., None])[..., 0]

    def moved(self, right: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
        xy = torch.stack([self.x.float() + right, self.y.float() + down], -1)
        return torch.where(self.score[..., None] > 0, xy, -1.0), self.score


def decode_quarter(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """The highest cell, moved a quarter towards its higher neighbours."""
    peak = _Peak(heatmaps)
    x, y, at = peak.x, peak.y, partial(peak.near, heatmaps.float())
    right = torch.where((x > 1) & (x < peak.width - 1) & (y > 0), at(1, 0) - at(-1, 0), 0.0)
    down = torch.where((y > 1) & (y < peak.height - 1) & (x > 0), at(0, 1) - at(0, -1), 0.0)
    return peak.moved(right.sign() / 4, down.sign() / 4)


def decode_dark(heatmaps: Tensor, sigma: float = 2.0, mirror: bool = False) -> tuple[Tensor, Tensor]:
    """DARK as the UDP codec has it: one Newton step from the highest cell, on the logarithm of the blurred map."""
    peak, blurred = _Peak(heatmaps), _blur(heatmaps, 5, sigma, mirror)

    def at(right: int, down: int) -> Tensor:
        return peak.near(blurred, right, down).clamp(1e-3, 50.0).log()

    centre, east, west, south, north = at(0, 0), at(1, 0), at(-1, 0), at(0, 1), at(0, -1)
    dxx, dyy = east + west - 2 * centre, south + north - 2 * centre
    dxy = (at(1, 1) + at(-1, -1) - 2 * centre - dxx - dyy) / 2
    return peak.moved(*_newton((east - west) / 2, (south - north) / 2, dxx + _EPSILON, dxy, dyy + _EPSILON))


def decode_dark_classic(heatmaps: Tensor, radius: int = 5) -> tuple[Tensor, Tensor]:
    """DARK as first published, with wider differences and no step within two cells of the edge."""
    peak = _Peak(heatmaps)
    blurred = _blur(heatmaps, radius, 0.3 * (radius - 1) + 0.8, mirror=False)  # OpenCV's sigma for this kernel

    def at(right: int, down: int) -> Tensor:
        return peak.near(blurred, right, down).clamp(min=1e-10).log()

    dxx, dyy = (at(2, 0) + at(-2, 0) - 2 * at(0, 0)) / 4, (at(0, 2) + at(0, -2) - 2 * at(0, 0)) / 4
    dxy = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / 4
    right, down = _newton((at(1, 0) - at(-1, 0)) / 2, (at(0, 1) - at(0, -1)) / 2, dxx, dxy, dyy)
    inside = (peak.x > 1) & (peak.x < peak.width - 2) & (peak.y > 1) & (peak.y < peak.height - 2)
    return peak.moved(torch.where(inside, right, 0.0), torch.where(inside, down, 0.0))


def _blur(heatmaps: Tensor, radius: int, sigma: float, mirror: bool) -> Tensor:
    """A Gaussian blur. MMPose pads with zeros and keeps each map's maximum; transformers mirrors the edges.

    It is a sum of shifts because OpenVINO would run a convolution in bfloat16, too coarse for second differences.
    """
    bell = [math.exp(-0.5 * (offset / sigma) ** 2) for offset in range(-radius, radius + 1)]
    maps = heatmaps.float()
    for axis in (2, 3):
        size = int(maps.shape[axis])
        if mirror:
            flipped = maps.flip(axis)
            padded = torch.cat([flipped, maps, flipped], axis).narrow(axis, size - radius, size + 2 * radius)
        else:
            padded = F.pad(maps, (0, 0, radius, radius) if axis == 2 else (radius, radius))
        shifts = (padded.narrow(axis, start, size) * (weight / sum(bell)) for start, weight in enumerate(bell))
        maps = sum(shifts, next(shifts))
    if mirror:
        return maps
    return maps * _ratio(heatmaps.amax((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True))


def _newton(dx: Tensor, dy: Tensor, dxx: Tensor, dxy: Tensor, dyy: Tensor) -> tuple[Tensor, Tensor]:
    determinant = dxx * dyy - dxy * dxy
    return _ratio(dxy * dy - dyy * dx, determinant), _ratio(dxy * dx - dxx * dy, determinant)


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    return torch.where(below == 0, 0.0, above / below)


# By the name in a model's card.
DECODERS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    "quarter": decode_quarter,
    "dark": decode_dark,
    "dark-transformers": partial(decode_dark, sigma=0.8, mirror=True),
    "dark-classic": decode_dark_classic,
    "dark-classic-17": partial(decode_dark_classic, radius=8),
}
