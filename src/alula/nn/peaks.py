"""Gaussian heatmaps to sub-cell positions. Each decoder maps (N, K, h, w) to xy (N, K, 2) and scores (N, K)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _highest(heatmaps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    score, index = heatmaps.flatten(2).max(-1)
    width = heatmaps.shape[-1]
    y = torch.div(index, width, rounding_mode="trunc")
    return index - y * width, y, score


def _at(heatmaps: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Each map's value at its own (x, y), or at the nearest cell inside."""
    height, width = heatmaps.shape[-2:]
    index = y.clamp(0, height - 1) * width + x.clamp(0, width - 1)
    return heatmaps.flatten(2).gather(2, index[..., None])[..., 0]


def decode_quarter(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """The highest cell, moved a quarter towards its higher neighbours. MMPose's margins apply."""
    height, width = heatmaps.shape[-2:]
    x, y, score = _highest(heatmaps)
    dx = (_at(heatmaps, x + 1, y) - _at(heatmaps, x - 1, y)).sign() * ((x > 1) & (x < width - 1) & (y > 0))
    dy = (_at(heatmaps, x, y + 1) - _at(heatmaps, x, y - 1)).sign() * ((y > 1) & (y < height - 1) & (x > 0))
    return torch.stack([x + dx.float() / 4, y + dy.float() / 4], -1), score


def decode_dark(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """One Newton step from the highest cell, on the logarithm of the blurred map (DARK, as MMPose's UDP codec)."""
    heatmaps = heatmaps.float()
    x, y, score = _highest(heatmaps)
    bell = torch.exp(-(torch.arange(-5, 6, device=heatmaps.device) ** 2) / 8)
    bell = bell / bell.sum()
    blurred = F.conv2d(heatmaps.flatten(0, 1)[:, None], bell.view(1, 1, 1, -1), padding=(0, 5))
    blurred = F.conv2d(blurred, bell.view(1, 1, -1, 1), padding=(5, 0)).reshape(heatmaps.shape)
    gain = score / blurred.flatten(2).amax(-1).clamp(min=1e-12)

    def log(right: int, down: int) -> Tensor:
        return (_at(blurred, x + right, y + down) * gain).clamp(1e-3, 50).log()

    centre, east, west, south, north = log(0, 0), log(1, 0), log(-1, 0), log(0, 1), log(0, -1)
    dx, dy = (east - west) / 2, (south - north) / 2
    dxx, dyy = east + west - 2 * centre, south + north - 2 * centre
    dxy = (log(1, 1) + log(-1, -1) - 2 * centre - dxx - dyy) / 2
    determinant = dxx * dyy - dxy * dxy
    determinant = torch.where(determinant.abs() < 1e-12, 1.0, determinant)
    step = torch.stack([dyy * dx - dxy * dy, dxx * dy - dxy * dx], -1) / determinant[..., None]
    return torch.stack([x, y], -1) - step, score
