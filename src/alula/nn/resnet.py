"""ResNet and its two residual blocks, with torchvision's parameter names."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from alula.nn.layers import conv_bn


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Identity() if inputs == outputs and stride == 1 else conv_bn(inputs, outputs, 1, stride)


class BasicBlock(nn.Module):
    """Two 3x3 convolutions and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_bn(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = conv_bn(outputs, outputs, 3)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = F.relu(self.bn1(self.conv1(x)), inplace=True)
        return F.relu(self.bn2(self.conv2(y)) + self.downsample(x), inplace=True)


class Bottleneck(nn.Module):
    """A 3x3 convolution at a quarter of the output's width, between two 1x1 ones, and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        narrow = outputs // 4
        self.conv1, self.bn1 = conv_bn(inputs, narrow)
        self.conv2, self.bn2 = conv_bn(narrow, narrow, 3, stride)
        self.conv3, self.bn3 = conv_bn(narrow, outputs)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = F.relu(self.bn1(self.conv1(x)), inplace=True)
        y = F.relu(self.bn2(self.conv2(y)), inplace=True)
        return F.relu(self.bn3(self.conv3(y)) + self.downsample(x), inplace=True)


def residual_layer(
    block: type[BasicBlock | Bottleneck], inputs: int, outputs: int, count: int, stride: int = 1
) -> nn.Sequential:
    """`count` blocks, of which the first changes the shape."""
    return nn.Sequential(block(inputs, outputs, stride), *(block(outputs, outputs) for _ in range(count - 1)))


_BLOCK_COUNTS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


class ResNet(nn.Module):
    """Images to a list of maps, one a stage, at strides 4, 8, 16 and 32. `widths` lists their channels.

    `blocks` gives each stage another number of blocks than its `depth` has.
    """

    def __init__(self, depth: int, stages: int = 4, blocks: Sequence[int] | None = None) -> None:
        super().__init__()
        block, first = (BasicBlock, 64) if depth < 50 else (Bottleneck, 256)
        self.widths = [first * 2**stage for stage in range(stages)]
        self.conv1, self.bn1 = conv_bn(3, 64, 7, 2)
        for stage, inputs in enumerate([64, *self.widths[:-1]]):
            layer = residual_layer(
                block, inputs, self.widths[stage], (blocks or _BLOCK_COUNTS[depth])[stage], 2 if stage else 1
            )
            self.add_module(f"layer{stage + 1}", layer)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(images)), inplace=True), 3, 2, 1)
        maps = []
        for stage in range(len(self.widths)):
            x = self.get_submodule(f"layer{stage + 1}")(x)
            maps.append(x)
        return maps
