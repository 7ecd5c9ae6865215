"""The maps that a network is taught to give. Points are in heatmap cells."""

import torch
from torch import Tensor

from alula.core.skeleton import Skeleton


def gaussians(points: Tensor, sigma: Tensor | float, like: Tensor, cut: float = float("inf")) -> Tensor:
    """(N, K, H, W) bumps of height 1 at (N, K, 2) points, the size of `like`, and zero past `cut` cells."""
    profiles = []
    for axis, length in enumerate((like.shape[3], like.shape[2])):
        offsets = torch.arange(length, device=like.device) - points[..., axis, None]
        profiles.append(torch.exp(-0.5 * (offsets / sigma) ** 2) * (offsets.abs() <= cut))
    return profiles[0][:, :, None] * profiles[1][..., None]


def part_bones(skeleton: Skeleton) -> list[list[tuple[int, int]]]:
    """The bones of each part. The last part, the torso, takes every bone that lies within no limb.

    A limb of one keypoint has no bone within it, and takes the bones that reach it.
    """
    edges = [(first, second) for first, second in skeleton.edge_indices.tolist()]
    limbs = [set(skeleton.indices(names).tolist()) for names in skeleton.parts.values()][:-1]
    bones = [[edge for edge in edges if len(limb & set(edge)) >= min(len(limb), 2)] for limb in limbs]
    return [*bones, [edge for edge in edges if not any(edge in limb for limb in bones)]]


def part_maps(
    points: Tensor, labelled: Tensor, bones: list[list[tuple[int, int]]], like: Tensor
) -> tuple[Tensor, Tensor]:
    """(N, parts, H, W) bumps at the middles of bones, a sixth as wide as they are long, and (N, parts) weights."""
    maps, weights = [], []
    for part in bones:
        first, second = torch.tensor(part, dtype=torch.long).reshape(-1, 2).unbind(1)
        known = labelled[:, first] & labelled[:, second]
        sigma = ((points[:, first] - points[:, second]).norm(dim=-1, keepdim=True) / 6).clamp(min=2)
        bumps = gaussians((points[:, first] + points[:, second]) / 2, sigma, like) * known[..., None, None]
        maps.append(bumps.amax(1) if part else torch.zeros_like(like[:, 0]))
        weights.append(known.any(1))
    return torch.stack(maps, 1), torch.stack(weights, 1)
