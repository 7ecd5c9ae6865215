"""HRNet: parallel branches at strides 4 to 32 that exchange their maps. Parameter names are MMPose's."""

from collections.abc import Callable, Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from alula.nn.layers import conv_bn, enlarge
from alula.nn.resnet import BasicBlock, Bottleneck, residual_layer


def basic_block(stage: int, channels: int) -> nn.Module:
    return BasicBlock(channels, channels)


def strided_step(inputs: int, outputs: int) -> nn.Sequential:
    return conv_bn(inputs, outputs, 3, 2)


class Exchange(nn.Module):
    """Runs each branch, then makes each of the first `outputs` maps the sum of all, brought to its shape."""

    def __init__(
        self,
        branches: Sequence[nn.Module],
        widths: Sequence[int],
        outputs: int,
        halve: Callable[[int, int], nn.Sequential],
        upsampling: str,
    ) -> None:
        super().__init__()

        def link(source: int, target: int) -> nn.Module:
            if source == target:
                return nn.Identity()
            if source > target:
                return conv_bn(widths[source], widths[target])
            steps = [halve(widths[source], widths[source]).append(nn.ReLU()) for _ in range(target - source - 1)]
            return nn.Sequential(*steps, halve(widths[source], widths[target]))

        self.upsampling = upsampling
        self.branches = nn.ModuleList(branches)
        self.fuse_layers = nn.ModuleList(
            nn.ModuleList(link(source, target) for source in range(len(widths))) for target in range(outputs)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = [branch(x) for branch, x in zip(self.branches, maps, strict=True)]
        fused = []
        for target, links in enumerate(self.fuse_layers):
            total = maps[target]
            for source, link in enumerate(links.children()):
                if source < target:
                    total = link(maps[source]) + total
                elif source > target:
                    total = enlarge(link(maps[source]), total, self.upsampling) + total
            fused.append(F.relu(total))
        return fused


class HRNet(nn.Module):
    """Images to the finest branch's last map, (N, width, H/4, W/4).

    Args:
        width: Channels of the finest branch. Each coarser one has twice as many.
        modules: Exchanges in stages 2, 3 and 4.
        blocks: Blocks in each branch before each exchange.
        block: Makes one from the stage's number and the branch's width.
        bottlenecks: Blocks in stage 1.
        halve: Makes the layer that takes a map one branch down, from its input and output widths.
        upsampling: How a map goes up.
    """

    def __init__(
        self,
        width: int = 32,
        modules: Sequence[int] = (1, 4, 3),
        blocks: int = 4,
        block: Callable[[int, int], nn.Module] = basic_block,
        bottlenecks: int = 4,
        halve: Callable[[int, int], nn.Sequential] = strided_step,
        upsampling: str = "nearest",
    ) -> None:
        super().__init__()
        self.width = width
        self.conv1, self.bn1 = conv_bn(3, 64, 3, 2)
        self.conv2, self.bn2 = conv_bn(64, 64, 3, 2)
        self.layer1 = residual_layer(Bottleneck, 64, 256, bottlenecks)
        for stage, count in zip((2, 3, 4), modules, strict=True):
            widths = [width * 2**branch for branch in range(stage)]
            kept = [conv_bn(256, each, 3, activation=nn.ReLU) if stage == 2 else nn.Identity() for each in widths[:-1]]
            added = nn.Sequential(conv_bn(256 if stage == 2 else widths[-2], widths[-1], 3, 2, activation=nn.ReLU))
            exchanges = nn.Sequential()
            for index in range(count):
                branches = [nn.Sequential(*(block(stage, each) for _ in range(blocks))) for each in widths]
                outputs = 1 if (stage, index) == (4, count - 1) else stage
                exchanges.append(Exchange(branches, widths, outputs, halve, upsampling))
            self.add_module(f"transition{stage - 1}", nn.Sequential(*kept, added))
            self.add_module(f"stage{stage}", exchanges)

    def forward(self, images: Tensor) -> Tensor:
        x = F.relu(self.bn1(self.conv1(images)), inplace=True)
        maps = [self.layer1(F.relu(self.bn2(self.conv2(x)), inplace=True))]
        for stage in (2, 3, 4):
            # The new branch grows from the coarsest one.
            transitions = self.get_submodule(f"transition{stage - 1}").children()
            maps = [layer(x) for layer, x in zip(transitions, [*maps, maps[-1]], strict=True)]
            maps = self.get_submodule(f"stage{stage}")(maps)
        return maps[0]
