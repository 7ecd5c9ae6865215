"""How far a network's maps are from the labels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from alula.nn.decoding import presence_logits
from alula.nn.extent import animal_logits, edge_profiles
from alula.training.targets import gaussians

PRESENCE_WEIGHT = 1.0
EXTENT_WEIGHT = 0.3


@dataclass
class Truth:
    """What is known about the (N, K) keypoints of a batch."""

    points: Tensor  # (N, K, 2) cells; arbitrary where not `placed`
    placed: Tensor  # has a position inside the crop
    visible: Tensor
    hidden: Tensor  # labelled as out of sight; neither flag is set where nothing is known
    removed: Tensor  # put out of sight by augmentation


def squared_error(maps: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return ((maps - targets).square() * weights[..., None, None]).mean()


def gaussian_loss(maps: Tensor, truth: Truth, sigma: float, rounded: bool) -> Tensor:
    """The papers' loss. Their targets peak at the nearest cell, unless the coding is the unbiased one."""
    points = (truth.points + 0.5).floor() if rounded else truth.points
    return squared_error(maps, gaussians(points, sigma, maps, cut=3 * sigma), truth.placed)


def softmax_loss(
    maps: Tensor, truth: Truth, sigma: float, teacher: Tensor | None = None, teacher_weight: float = 0.0
) -> Tensor:
    """Cross-entropy for where each keypoint is, plus that for whether it is in sight.

    A `teacher`'s maps are mixed with the labels, and stand in for them where there are none.
    """
    targets = _normalised(gaussians(truth.points, sigma, maps))
    weights, in_sight, known = truth.placed.float(), truth.visible.float(), truth.visible | truth.hidden
    if teacher is not None:
        shape = teacher.flatten(2).softmax(-1).view_as(teacher)
        shape = _normalised(F.interpolate(shape, maps.shape[2:], mode="bilinear", antialias=True))
        belief = presence_logits(teacher).sigmoid()
        targets = torch.lerp(shape, targets, (weights * (1 - teacher_weight))[..., None, None])
        weights = torch.maximum(weights, belief)
        in_sight, known = torch.lerp(belief, in_sight, known * (1 - teacher_weight)), torch.ones_like(known)
    place = -(targets.flatten(2) * maps.flatten(2).log_softmax(-1)).sum(-1)
    presence = F.binary_cross_entropy_with_logits(presence_logits(maps), in_sight * ~truth.removed, reduction="none")
    return _mean(place, weights) + PRESENCE_WEIGHT * _mean(presence, known | truth.removed)


def extent_loss(maps: Tensor, corners: Tensor, has_animal: Tensor, sigma: float) -> Tensor:
    """Cross-entropy for each edge of the box with (N, 2, 2) `corners` in cells, and for whether an animal is there.

    An edge that lies past the crop is taught at the crop's own edge.
    """
    edges = []
    for profiles, places in zip(edge_profiles(maps), corners.unbind(-1), strict=True):
        cells = torch.arange(profiles.shape[-1], device=maps.device)
        targets = (-0.5 * ((cells - places.clamp(0, len(cells) - 1)[..., None]) / sigma) ** 2).softmax(-1)
        edges.append(-(targets * (profiles + 1e-12).log()).sum(-1))
    presence = F.binary_cross_entropy_with_logits(animal_logits(maps), has_animal.float())
    return EXTENT_WEIGHT * _mean(torch.cat(edges, 1).mean(1), has_animal) + PRESENCE_WEIGHT * presence


def _normalised(maps: Tensor) -> Tensor:
    return maps / maps.sum((2, 3), keepdim=True).clamp(min=1e-12)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
