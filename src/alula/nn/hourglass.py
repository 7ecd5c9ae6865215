"""Hourglass-52 with one stack, as both papers use it."""

from collections.abc import Sequence

from torch import Tensor, nn

from alula.nn.layers import conv_bn, enlarge
from alula.nn.resnet import BasicBlock, residual_layer


class Hourglass(nn.Module):
    """Adds to a map what a recursion on its half-size copy finds. `widths` has an entry for each level."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        outer, inner = widths[:2]
        self.up1 = residual_layer(BasicBlock, outer, outer, 2)
        self.low1 = residual_layer(BasicBlock, outer, inner, 2, stride=2)
        self.low2 = Hourglass(widths[1:]) if len(widths) > 2 else residual_layer(BasicBlock, inner, inner, 4)
        self.low3 = nn.Sequential(BasicBlock(inner, inner), BasicBlock(inner, outer))

    def forward(self, x: Tensor) -> Tensor:
        return self.up1(x) + enlarge(self.low3(self.low2(self.low1(x))), x)


class HourglassNet(nn.Module):
    """Images to an (N, width, H/4, W/4) map."""

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        half = width // 2
        self.stem = nn.Sequential(conv_bn(3, half, 7, 2, activation=nn.ReLU), BasicBlock(half, width, 2))
        self.hourglass = Hourglass([half * factor for factor in (2, 2, 3, 3, 3, 4)])
        self.out = conv_bn(width, width, 3, activation=nn.ReLU)
        # The link to a second stack. It never runs, but MMPose's checkpoints and the published size include it.
        self.inters = residual_layer(BasicBlock, width, width, 1).requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        return self.out(self.hourglass(self.stem(images)))
