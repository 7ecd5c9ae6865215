"""The Gated LS-Block (Eq. 1 to 3 of the Gated-HRNet paper) and its two forms of large-small convolution."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.nn.layers import ChannelNorm, conv_bn

_SHARING = 8  # channels that use one dynamic kernel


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
        # Of G kernels, channel i uses number i mod G, and kernel g is channels 9g to 9g + 8 of the generator.
        groups, height, width = self.kernel_norm.num_groups, int(x.shape[2]), int(x.shape[3])
        kernels = self.kernel_norm(self.kernels(self.perceive(x))).to(x.dtype).contiguous()
        padded = F.pad(x.contiguous(), (1, 1, 1, 1)).view(-1, _SHARING, groups, height + 2, width + 2)
        terms = (
            padded[..., tap // 3 : tap // 3 + height, tap % 3 : tap % 3 + width] * kernel
            for tap, kernel in enumerate(kernels.view(-1, 1, groups, 9, height, width).unbind(3))
        )
        return x + self.norm(sum(terms, next(terms)).flatten(1, 2))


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
        """The same function on slices of the weights, since OpenVINO would copy the maps to split and join them."""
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
