"""MobileNetV3-Large (Howard et al., 2019), with timm's parameter names."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Activation = Callable[[Tensor], Tensor]


class _Block(NamedTuple):
    kernel: int
    expanded: int
    outputs: int
    squeezed: int = 0  # channels in its squeeze and excitation, if it has one
    stride: int = 1


_STAGES = (
    (_Block(3, 64, 24, stride=2), _Block(3, 72, 24)),
    (_Block(5, 72, 40, 24, stride=2), _Block(5, 120, 40, 32), _Block(5, 120, 40, 32)),
    (_Block(3, 240, 80, stride=2), _Block(3, 200, 80), _Block(3, 184, 80), _Block(3, 184, 80)),
    (_Block(3, 480, 112, 120), _Block(3, 672, 112, 168)),
    (_Block(5, 672, 160, 168, stride=2), _Block(5, 960, 160, 240), _Block(5, 960, 160, 240)),
)
_STEM_WIDTH, _LAST_WIDTH, _RELU_STAGES = 16, 960, 2


class MobileNet(nn.Module):
    """Images to maps at strides 8, 16 and 32. `widths` lists their channels.

    It is meant for fine-tuning, also on a CPU. Batch norms keep their pretrained statistics. The layers before
    stride 8 and all depth-wise ones are fixed, since their gradients would take two thirds of the time.
    """

    widths = (40, 112, _LAST_WIDTH)

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = _conv(3, _STEM_WIDTH, 3, 2), nn.BatchNorm2d(_STEM_WIDTH)
        self.blocks = nn.ModuleList([nn.Sequential(_Separable(_STEM_WIDTH))])
        width = _STEM_WIDTH
        for number, stage in enumerate(_STAGES):
            blocks = nn.Sequential()
            for block in stage:
                blocks.append(_InvertedResidual(width, block, F.relu if number < _RELU_STAGES else F.hardswish))
                width = block.outputs
            self.blocks.append(blocks)
        self.blocks.append(nn.Sequential(_Widening(width, _LAST_WIDTH)))
        for fixed in (self.conv_stem, self.bn1, *self.blocks[:2], self.get_submodule("blocks.2.0")):
            fixed.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [F.hardswish(_normalised(self.conv_stem, self.bn1, images))]
        for stage in self.blocks:
            maps.append(stage(maps[-1]))
        return [maps[3], maps[5], maps[7]]


class _Separable(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw, self.bn1 = _conv(width, width, 3, groups=width), nn.BatchNorm2d(width)
        self.conv_pw, self.bn2 = _conv(width, width), nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        return x + _normalised(self.conv_pw, self.bn2, F.relu(_normalised(self.conv_dw, self.bn1, x)))


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, block: _Block, activation: Activation) -> None:
        super().__init__()
        wide, self._activation = block.expanded, activation
        self.conv_pw, self.bn1 = _conv(inputs, wide), nn.BatchNorm2d(wide)
        self.conv_dw, self.bn2 = _conv(wide, wide, block.kernel, block.stride, wide), nn.BatchNorm2d(wide)
        self.se = _Excitation(wide, block.squeezed) if block.squeezed else nn.Identity()
        self.conv_pwl, self.bn3 = _conv(wide, block.outputs), nn.BatchNorm2d(block.outputs)
        self._has_shortcut = inputs == block.outputs and block.stride == 1
        for fixed in (self.conv_dw, self.bn2):
            fixed.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        y = self._activation(_normalised(self.conv_pw, self.bn1, x))
        if self.conv_dw.stride[0] > 1 and y.requires_grad:  # in bf16, a CPU has no fast kernel for its gradient
            with torch.autocast(x.device.type, enabled=False):
                y = _normalised(self.conv_dw, self.bn2, y.float()).to(y.dtype)
        else:
            y = _normalised(self.conv_dw, self.bn2, y)
        y = _normalised(self.conv_pwl, self.bn3, self.se(self._activation(y)))
        return x + y if self._has_shortcut else y


class _Widening(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.bn1 = _conv(inputs, outputs), nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(_normalised(self.conv, self.bn1, x))


class _Excitation(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce, self.conv_expand = nn.Conv2d(width, squeezed, 1), nn.Conv2d(squeezed, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * F.hardsigmoid(self.conv_expand(F.relu(self.conv_reduce(x.mean((2, 3), keepdim=True)))))


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)


def _normalised(conv: nn.Conv2d, norm: nn.BatchNorm2d, x: Tensor) -> Tensor:
    """The convolution with its batch norm folded in, which spares training two passes over the map each way."""
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    return F.conv2d(x, weight, bias, conv.stride, conv.padding, groups=conv.groups)
