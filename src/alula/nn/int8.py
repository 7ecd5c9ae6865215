"""Measuring the inputs of convolutions, so that they can run in int8."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from alula.nn.gated import GatedLSBlock


def measure_ranges(graph: nn.Module, net: nn.Module, batches: Iterable[np.ndarray]) -> dict[str, tuple[float, float]]:
    """The range of the input to each dense convolution of `net`, as the mean of its extremes over `batches`."""
    extremes: dict[str, list[list[float]]] = {}

    def watch(name: str, layer: nn.Module) -> Any:
        return layer.register_forward_pre_hook(
            lambda _, inputs: extremes.setdefault(name, []).append([float(end) for end in inputs[0].aminmax()])
        )

    # Depth-wise layers and gated blocks gain nothing from int8, and the head's output is what is decoded.
    gated = tuple(f"{name}." for name, block in net.named_modules() if isinstance(block, GatedLSBlock))
    hooks = [
        watch(name, layer)
        for name, layer in net.named_modules()
        if isinstance(layer, nn.Conv2d) and layer.groups == 1 and name != "head" and not name.startswith(gated)
    ]
    with torch.no_grad():
        for batch in batches:
            graph(torch.from_numpy(batch))
    for hook in hooks:
        hook.remove()
    means = {name: np.mean(seen, axis=0).round(4).tolist() for name, seen in extremes.items()}
    return {name: (low, high) for name, (low, high) in means.items()}
