"""Measuring and rounding the inputs and weights of convolutions, so that they can run in int8."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alula.nn.gated import GatedLSBlock

# Weights get 7 bits. With 8, a CPU without VNNI overflows as it adds two products in 16.
_MOST_STEPS = 64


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


def round_inputs(net: nn.Module, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Make each layer named in `ranges` round its input to 8 bits, which a compiler turns into int8 kernels."""

    def rounder(low: float, high: float) -> Callable[[nn.Module, tuple[Tensor]], Tensor]:
        first, last = (-128, 127) if low < 0 else (0, 255)
        step = max(-low, high, 1e-6) / last
        return lambda _, inputs: torch.fake_quantize_per_tensor_affine(inputs[0], step, 0, first, last)

    for name, (low, high) in ranges.items():
        net.get_submodule(name).register_forward_pre_hook(rounder(low, high))


def round_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A convolution's weights as whole numbers of steps, and the (outputs, 1, 1, 1) size of a step.

    Neighbouring inputs are alike, so errors that cancel do the least harm. The closest calls are rounded the other
    way until they do: within each kernel, then within each output channel, as in SQuant (Guo et al., 2022).
    """
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-12) / (_MOST_STEPS - 1)
    exact = weights / step
    steps = exact.round()
    for axes in (2, 1):
        errors = (exact - steps).reshape(*weights.shape[:axes], -1)
        excess = errors.sum(-1, keepdims=True).round()
        ranks = (-np.sign(excess) * errors).argsort(-1).argsort(-1)
        steps += (np.sign(excess) * (ranks < np.abs(excess))).reshape(weights.shape)
    return steps.clip(-_MOST_STEPS, _MOST_STEPS), step
