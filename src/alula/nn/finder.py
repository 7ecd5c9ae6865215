"""A small detector for one kind of animal at one scale: a map of centres, with a box at each cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from alula.core.crops import Preprocessing
from alula.nn.graph import Normalise
from alula.nn.layers import conv_bn, enlarge
from alula.nn.resnet import ResNet

STRIDE = 4
MOST_ANIMALS = 100


class Finder(nn.Module):
    """Images to (N, 5, H/4, W/4): the log-odds of a centre, its offset from the cell and its box's size, in cells."""

    start: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet(18, stages=2)
        self.context = nn.Sequential(conv_bn(128, 96, 3, 2, activation=nn.ReLU), conv_bn(96, 96, 3, activation=nn.ReLU))
        self.lateral = conv_bn(128, 96, activation=nn.ReLU)
        self.merge = conv_bn(96, 64, 3, activation=nn.ReLU)
        self.head = nn.Conv2d(64, 5 * 4, 1)
        self.register_buffer("start", torch.tensor([-4.0, 0, 0, 4, 4]).view(1, 5, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        eighth = self.backbone(images)[-1]
        merged = self.merge(self.lateral(eighth) + enlarge(self.context(eighth), eighth))
        return F.pixel_shuffle(self.head(merged), 2).float() + self.start


class FinderGraph(nn.Module):
    """A (1, H, W, 3) RGB image to the boxes, as shares of it (centre x, y, width, height), and scores of its peaks."""

    def __init__(self, net: Finder) -> None:
        super().__init__()
        self.net = net
        self.normalise = Normalise(Preprocessing().mean, Preprocessing().std)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.net(self.normalise(image.permute(0, 3, 1, 2)))[0]
        height, width = maps.shape[1:]
        peaks = maps[:1].sigmoid() * (maps[:1] >= F.max_pool2d(maps[None, :1], 3, 1, 1)[0])
        scores, cells = peaks.flatten().topk(MOST_ANIMALS)
        x, y, across, down = maps[1:].flatten(1)[:, cells].unbind()
        x, y = cells % width + 0.5 + x, cells // width + 0.5 + y
        return torch.stack(
            [x / width, y / height, across.clamp(min=0.1) / width, down.clamp(min=0.1) / height], 1
        ), scores[:, None]
