"""Four maps after a network's keypoint maps: the left, top, right and bottom edge of the animal that is meant.

Each is a softmax, of which only the coordinate across its edge counts. Their level says whether an animal is there.
"""

import torch
from torch import Tensor

from alula.nn.decoding import SMOOTHING, presence_logits


def edge_profiles(maps: Tensor) -> tuple[Tensor, Tensor]:
    """From (N, 4, H, W) logits, the (N, 2, W) chances of the left and right edge, and (N, 2, H) of the other two."""
    mass = maps.flatten(2).softmax(-1).reshape_as(maps)
    return mass[:, 0::2].sum(2), mass[:, 1::2].sum(3)


def animal_logits(maps: Tensor) -> Tensor:
    """(N,) log-odds that the crop shows an animal."""
    return presence_logits(maps).mean(1)


def decode_extent(maps: Tensor) -> tuple[Tensor, Tensor]:
    """(N, 2, 2) the box's corners in cells, and (N,) the chance that an animal is there."""
    return torch.stack([_mode(profile) for profile in edge_profiles(maps)], -1), animal_logits(maps).sigmoid()


def _mode(profiles: Tensor) -> Tensor:
    """The mean around the highest cell, which a second animal's edge does not pull aside."""
    length = int(profiles.shape[2])
    cells = torch.arange(length, dtype=profiles.dtype, device=profiles.device)
    peak = profiles.argmax(-1, keepdim=True).to(profiles.dtype)
    near = profiles * ((cells - peak).pow(2) * (-0.5 / max(1.5 * SMOOTHING * length, 1.0) ** 2)).exp()
    return (near * cells).sum(-1) / (near.sum(-1) + 1e-12)
