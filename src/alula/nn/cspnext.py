"""CSPNeXt, the backbone of RTMDet and RTMPose."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alula.nn.layers import conv_bn

_conv = partial(conv_bn, activation=nn.SiLU)


class CSPBlock(nn.Module):
    """A 3x3 convolution, then a separable 5x5 one."""

    def __init__(self, channels: int, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.conv1 = _conv(channels, channels, 3)
        self.depthwise_conv = _conv(channels, channels, 5, groups=channels)
        self.pointwise_conv = _conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        y = self.pointwise_conv(self.depthwise_conv(self.conv1(x)))
        return x + y if self.residual else y


class CSPLayer(nn.Module):
    """Half the channels pass through the blocks and half around them; channel attention weighs the two."""

    def __init__(self, channels: int, blocks: int, residual: bool) -> None:
        super().__init__()
        half = channels // 2
        self.main_conv = _conv(channels, half)
        self.short_conv = _conv(channels, half)
        self.blocks = nn.Sequential(*(CSPBlock(half, residual) for _ in range(blocks)))
        self.attention = nn.Conv2d(channels, channels, 1)
        self.final_conv = _conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([self.blocks(self.main_conv(x)), self.short_conv(x)], 1)
        return self.final_conv(x * F.hardsigmoid(self.attention(F.adaptive_avg_pool2d(x, 1))))


class PyramidPooling(nn.Module):
    """A map beside its maxima over 5, 9 and 13 cells, each the 5-cell maximum of the one before."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = _conv(channels, channels // 2)
        self.conv2 = _conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.conv1(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, 1, 2))
        return self.conv2(torch.cat(maps, 1))


class CSPNeXt(nn.Sequential):
    """Images to an (N, 16 width, H/32, W/32) map. The default is size m."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        half = width // 2
        self.stem = nn.Sequential(_conv(3, half, 3, 2), _conv(half, half, 3), _conv(half, width, 3))
        for stage, blocks in enumerate((2, 4, 4, 2), 1):
            channels = width * 2**stage
            layers = nn.Sequential(_conv(channels // 2, channels, 3, 2))
            if stage == 4:
                layers.append(PyramidPooling(channels))
            self.add_module(f"stage{stage}", layers.append(CSPLayer(channels, blocks, residual=stage < 4)))
