"""The optimiser's parameter groups, and the schedule of its learning rate."""

import re
from collections import defaultdict

import torch
from torch import nn

from alula.training.recipe import Optimiser


def make_optimiser(module: nn.Module, settings: Optimiser) -> torch.optim.AdamW:
    learned = {name: value for name, value in module.named_parameters() if value.requires_grad}
    layers = {name: int(found[1]) + 1 for name in learned if (found := re.search(r"backbone\.blocks\.(\d+)", name))}
    last = max(layers.values(), default=0)
    groups = defaultdict(list)
    for name, value in learned.items():
        factor = 1.0
        if "backbone." in name:
            layer = 0 if re.search("_embed|cls_token", name) else layers.get(name, last)
            factor = settings.backbone_factor * settings.layer_decay ** (last - layer)
        groups[factor, value.ndim > 1 and not re.search("pos_embed|cls_token", name)].append(value)
    return torch.optim.AdamW(
        [
            {"params": values, "peak": settings.rate * factor, "weight_decay": settings.weight_decay * decays}
            for (factor, decays), values in groups.items()
        ],
        fused=True,
    )


def rate_factor(settings: Optimiser, step: int, progress: float) -> float:
    """The share of the peak rate to use at `step`, which is `progress` of the way through the run."""
    warm = min(1.0, max((step + 1) / max(settings.warmup, 1), 10 * progress))
    if settings.drops is None:
        return warm * (1 - progress)
    return warm * 0.1 ** sum(progress >= drop for drop in settings.drops)
