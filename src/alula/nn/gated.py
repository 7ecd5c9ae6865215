"""The Gated LS-Block (Eq. 1 to 3 of the Gated-HRNet paper) and its two forms of large-small convolution.

Under `torch.jit.trace` the same function is spelled with plain convolutions and no splitting or joining of channels.
OpenVINO then keeps one memory layout throughout, which halves a block's time.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.nn.layers import ChannelNorm, conv_bn

_SHARING = 8  # channels that use one dynamic kernel


def _shifts(x: Tensor) -> Iterator[Tensor]:
    """The map as each of a 3x3 kernel's taps sees it, row by row."""
    height, width = int(x.shape[2]), int(x.shape[3])
    padded = F.pad(x, (1, 1, 1, 1))
    return (padded[..., row : row + height, column : column + width] for row in range(3) for column in range(3))


def _total(terms: Iterator[Tensor]) -> Tensor:
    return sum(terms, next(terms))


def _shared(x: Tensor, axis: int) -> Tensor:
    """From an entry for each kernel to one for each channel. Of G kernels, channel i uses number i mod G."""
    return torch.cat([x] * _SHARING, axis)


class LSConv(nn.Module):
    """LSNet's convolution: a 7x7 view of each pixel's surroundings chooses the 3x3 kernel that filters it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        if channels % _SHARING:
            raise AlulaError(f"LSConv needs a multiple of {_SHARING} channels, not {channels}")
        half, groups = channels // 2, channels // _SHARING
        self.perceive = nn.Sequential(
            conv_bn(channels, half, activation=nn.ReLU),
            conv_bn(half, half, 7, groups=half),
            conv_bn(half, half, activation=nn.ReLU),
        )
        self.kernels = nn.Conv2d(half, 9 * groups, 1)
        self.kernel_norm = nn.GroupNorm(groups, 9 * groups)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        aggregate = self._aggregate_traced if torch.jit.is_tracing() else self._aggregate
        return self.norm(aggregate(x, self.perceive(x))) + x

    def _aggregate(self, x: Tensor, view: Tensor) -> Tensor:
        kernels = self.kernel_norm(self.kernels(view)).to(x.dtype)  # kernel g is channels 9g to 9g + 8
        return _total(shift * _shared(kernels[:, tap::9], 1) for tap, shift in enumerate(_shifts(x)))

    def _aggregate_traced(self, x: Tensor, view: Tensor) -> Tensor:
        """Filters with the raw kernels, each tap made at full width, and applies the group norm to the result."""

        def kernel_means(maps: Tensor) -> Tensor:
            return maps.mean((2, 3)).unflatten(1, (-1, 9)).mean(2)[..., None, None]

        def static(taps: Tensor) -> Tensor:
            return F.conv2d(x, _shared(taps.view(-1, 1, 3, 3), 0), padding=1, groups=int(x.shape[1]))

        norm = self.kernel_norm
        mean = kernel_means(self.kernels(view.mean((2, 3), keepdim=True)))
        centred = self.kernels(view) - mean.repeat_interleave(9, 1)
        scale = torch.rsqrt(kernel_means(centred * centred) + norm.eps)
        weight = self.kernels.weight * norm.weight.view(-1, 1, 1, 1)
        bias = self.kernels.get_parameter("bias") * norm.weight
        raw = _total(
            shift * F.conv2d(view, _shared(weight[tap::9], 0), _shared(bias[tap::9], 0))
            for tap, shift in enumerate(_shifts(x))
        )
        return (raw - static(norm.weight) * _shared(mean, 1)) * _shared(scale, 1) + static(norm.bias)


class DecomposedConv(nn.Sequential):
    """LSConv as the paper's text has it: depth-wise 7x7, then dilated 1x7 and 7x1."""

    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.Conv2d(channels, channels, 7, padding=3, groups=channels),
            nn.Conv2d(channels, channels, (1, 7), padding=(0, 6), dilation=2, groups=channels),
            nn.Conv2d(channels, channels, (7, 1), padding=(6, 0), dilation=2, groups=channels),
        )


_MIXERS = {"dynamic": LSConv, "decomposed": DecomposedConv}


class GatedLSBlock(nn.Module):
    """A residual block, (N, channels, H, W) in and out. The defaults are those of the authors' code.

    Args:
        expansion: The hidden width over `channels`. The paper's text has 1.
        conv_ratio: The width that passes through the spatial convolution, over `channels`.
        lsconv: "dynamic" is LSNet's module; "decomposed" is the static one that the paper's text describes.
        gate: Without it, GELU acts on the content itself and there is no gate branch.
    """

    def __init__(
        self,
        channels: int,
        expansion: float = 8 / 3,
        conv_ratio: float = 1.0,
        lsconv: Literal["dynamic", "decomposed"] = "dynamic",
        gate: bool = True,
    ) -> None:
        super().__init__()
        hidden, mixed = int(expansion * channels), int(conv_ratio * channels)
        if not 0 < mixed <= hidden:
            raise AlulaError(f"conv_ratio {conv_ratio} must be above 0 and at most the expansion, {expansion:.3g}")
        if lsconv not in _MIXERS:
            raise AlulaError(f"lsconv is one of {', '.join(_MIXERS)}, not {lsconv!r}")
        self.gated = gate
        self.sizes = [hidden if gate else 0, hidden - mixed, mixed]
        self.norm = ChannelNorm(channels)
        self.expand = nn.Conv2d(channels, sum(self.sizes), 1)
        self.conv = _MIXERS[lsconv](mixed)
        self.project = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return self._forward_traced(x)
        gate, identity, mixed = self.expand(self.norm(x)).split(self.sizes, 1)
        content = torch.cat([identity, self.conv(mixed)], 1)
        return x + self.project(F.gelu(gate) * content if self.gated else F.gelu(content))

    def _forward_traced(self, x: Tensor) -> Tensor:
        """The identity channels and the mixed ones each have their own slices of the two 1x1 convolutions."""
        normal, (gates, identity, mixed) = self.norm(x), self.sizes

        def expanded(start: int, stop: int) -> Tensor:
            return F.conv2d(normal, self.expand.weight[start:stop], self.expand.get_parameter("bias")[start:stop])

        def branch(start: int, stop: int, mix: Callable[[Tensor], Tensor], bias: Tensor | None = None) -> Tensor:
            content = mix(expanded(gates + start, gates + stop))
            hidden = F.gelu(expanded(start, stop)) * content if self.gated else F.gelu(content)
            return F.conv2d(hidden, self.project.weight[:, start:stop], bias)

        if identity:
            x = branch(0, identity, lambda content: content) + x
        return branch(identity, identity + mixed, self.conv, self.project.bias) + x
