"""A network's size and cost, counted as the papers count them."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.overrides import TorchFunctionMode

# MMEngine's rules, from an operation's output and arguments. Biases, sums and activations are free.
_COSTS: dict[Callable[..., Any], Callable[..., int]] = {
    F.conv2d: lambda out, x, weight, *_, **__: out.numel() * weight[0].numel(),
    F.conv_transpose2d: lambda out, x, weight, *_, **__: x.numel() * weight[0].numel(),
    F.linear: lambda out, x, *_, **__: out.numel() * x.shape[-1],
    F.batch_norm: lambda out, *_, **__: 2 * out.numel(),
    F.layer_norm: lambda out, *_, **__: 5 * out.numel(),
    F.group_norm: lambda out, *_, **__: 5 * out.numel(),
    F.interpolate: lambda out, *_, mode, **__: (4 if mode == "bilinear" else 1) * out.numel(),
    F.adaptive_avg_pool2d: lambda out, x, *_, **__: x.numel(),
    F.scaled_dot_product_attention: lambda out, query, key, *_, **__: 2 * out.numel() * key.shape[-2],
}


class _Counter(TorchFunctionMode):
    def __init__(self) -> None:
        self.totals = dict.fromkeys(_COSTS, 0)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = func(*args, **(kwargs or {}))
        if func in _COSTS:
            self.totals[func] += _COSTS[func](out, *args, **(kwargs or {}))
        return out


def count_parameters(net: nn.Module) -> int:
    return sum(parameter.numel() for parameter in net.parameters())


def count_gflops(net: nn.Module, input_size: tuple[int, int], attention: bool = True) -> float:
    """Billions of multiply-accumulates for one (height, width) image, which is what the papers call GFLOPs.

    `attention=False` leaves out attention's two products, as the published figure for ViTPose does.
    """
    images, training = next(net.parameters()).new_zeros(1, 3, *input_size), net.training
    with torch.no_grad(), _Counter() as counter:
        net.eval()(images)
    net.train(training)
    if not attention:
        del counter.totals[F.scaled_dot_product_attention]
    return sum(counter.totals.values()) / 1e9
