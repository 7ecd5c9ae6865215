"""Random changes to how crops look, made on the training device: from catalogue photos to field footage.

Each function takes and gives (N, 3, H, W) float images from 0 to 255.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from alula.training.recipe import Augmentation


def degrade(
    images: Tensor, settings: Augmentation, rng: np.random.Generator, animal: float | None = None
) -> tuple[Tensor, Tensor]:
    """A changed copy of the images, and an (N, H, W) mask of the pixels that were covered up.

    Blur suits an `animal` of so many pixels: by default one that fills the image.
    """
    images = _recolour(images, settings.colour) if settings.colour else images.clone()
    covered = torch.zeros_like(images[:, 0], dtype=torch.bool)
    if rows := _some(len(images), settings.occlusion, rng):
        covered[rows] = _bars(images[rows])
        # Another crop, upside down and shifted, looks like foliage more than a flat colour does.
        filler = images.roll((1, images.shape[2] // 2, images.shape[3] // 2), (0, 2, 3))[rows].flip(2)
        images[rows] = torch.where(covered[rows, None], filler, images[rows])
    for change in _FIELD_CONDITIONS:
        if rows := _some(len(images), settings.field, rng):
            images[rows] = change(images[rows], animal or max(images.shape[2:]), rng)
    if rows := _some(len(images), settings.occlusion / 2, rng):
        beyond = _beyond_an_edge(images[rows], rng)
        covered[rows] |= beyond
        images[rows] *= ~beyond[:, None]
    return images.clamp_(0, 255), covered


def _some(count: int, chance: float, rng: np.random.Generator) -> slice | None:
    """A run of rows. Batches are shuffled, so it is as good as a random pick, and needs no copy to the device."""
    length = int(count * chance + rng.random())
    start = int(rng.integers(count - length + 1))
    return slice(start, start + length) if length else None


def _uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return images.new_empty(len(images), channels, 1, 1).uniform_(low, high)


def _coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    """x and y from -0.5 to 0.5."""
    y, x = (torch.linspace(-0.5, 0.5, side, device=images.device) for side in images.shape[2:])
    return x[None, :], y[:, None]


def _recolour(images: Tensor, strength: float) -> Tensor:
    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey, images, 1 + strength * _uniform(images, -0.6, 0.5))
    images = torch.lerp(grey.mean((2, 3), keepdim=True), images, 1 + strength * _uniform(images, -0.4, 0.3))
    return images * (1 + strength * (_uniform(images, -0.35, 0.3) + _uniform(images, -0.15, 0.15, channels=3)))


def _bars(images: Tensor) -> Tensor:
    x, y = _coordinates(images)
    x, y, angle = x - _uniform(images, -0.3, 0.3), y - _uniform(images, -0.3, 0.3), _uniform(images, 0, math.pi)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    half_width = _uniform(images, 0.015, 0.14)
    return ((across.abs() < half_width) & (along.abs() * half_width < _uniform(images, 0.008, 0.03)))[:, 0]


def _beyond_an_edge(images: Tensor, rng: np.random.Generator) -> Tensor:
    axis = _coordinates(images)[rng.integers(2)] * float(rng.choice([-1, 1]))
    return (axis > _uniform(images, 0.05, 0.4)).expand(-1, 1, *images.shape[2:])[:, 0]


def _small(images: Tensor, animal: float, rng: np.random.Generator) -> Tensor:
    factor = 28 * 4 ** rng.random() / animal
    small = F.interpolate(images, scale_factor=min(factor, 1), mode="bilinear", antialias=True)
    return F.interpolate(small, images.shape[2:], mode="bilinear")


def _moving(images: Tensor, animal: float, rng: np.random.Generator) -> Tensor:
    length, angle = rng.uniform(0.015, 0.09) * animal, rng.uniform(0, math.pi)
    steps = np.linspace(-length / 2, length / 2, int(length / 2) + 2)
    shifts = [(round(step * math.sin(angle)), round(step * math.cos(angle))) for step in steps]
    return torch.stack([images.roll(shift, (2, 3)) for shift in shifts]).mean(0)


def _noisy(images: Tensor, animal: float, rng: np.random.Generator) -> Tensor:
    step = int(rng.integers(1, 3))
    grain = torch.randn_like(images[..., ::step, ::step])
    return images + F.interpolate(grain, images.shape[2:]) * _uniform(images, 3, 25)


def _grey(images: Tensor, animal: float, rng: np.random.Generator) -> Tensor:
    mix = _uniform(images, 0.1, 1, channels=3)  # infrared cameras weigh colours differently from the eye
    return (images * mix / mix.sum(1, keepdim=True)).sum(1, keepdim=True)


def _backlit(images: Tensor, animal: float, rng: np.random.Generator) -> Tensor:
    x, y = _coordinates(images)
    shade = 1 - _uniform(images, 0, 0.8) * torch.exp(-(x**2 + y**2) / 0.1)
    return 255 * (images.clamp(0, 255) / 255) ** _uniform(images, 1, 2.5) * shade + _uniform(images, 0, 40)


def _dark(images: Tensor, animal: float, rng: np.random.Generator) -> Tensor:
    dim = 255 * (images.clamp(0, 255) / 255) ** _uniform(images, 1, 1.8) * _uniform(images, -2.2, -0.6).exp()
    black = _uniform(images, -30, 60).clamp(min=0)  # many cameras' is not 0
    return (black + dim + torch.randn_like(dim) * _uniform(images, 0, 2)).round()


_FIELD_CONDITIONS: tuple[Callable[[Tensor, float, np.random.Generator], Tensor], ...] = (
    _backlit,
    _grey,
    _moving,
    _small,
    _noisy,
    _dark,
)
