"""A detector for one kind of animal at any size, in any scene."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from alula.core.crops import Preprocessing
from alula.nn.graph import Normalise
from alula.nn.layers import conv_bn, enlarge
from alula.nn.mobilenet import MobileNet

STRIDES = (8, 16, 32)
PRETRAINED = "timm/mobilenetv3_large_100.ra_in1k"
_WIDTH, _POOLED_WIDTH = 64, 96
_USUAL_SIZE = 4  # cells across an animal


class SceneDetector(nn.Module):
    """MobileNetV3 with a feature pyramid. Each cell of each level proposes a box.

    Images in, (N, cells, 5) out: the log-odds of an animal, and its box's centre x, y, width and height in pixels.
    """

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNet()
        *finer, coarsest = self.backbone.widths
        self.narrow = conv_bn(coarsest, _POOLED_WIDTH, activation=nn.ReLU)
        self.laterals = nn.ModuleList(conv_bn(each, _WIDTH, activation=nn.ReLU) for each in (*finer, 4 * _POOLED_WIDTH))
        self.merges = nn.ModuleList(_conv() for _ in STRIDES)
        self.downs = nn.ModuleList(_conv(stride=2) for _ in STRIDES[1:])
        self.towers = nn.ModuleList(nn.Sequential(*(_conv() for _ in range(depth))) for depth in (1, 2, 2))
        self.head = nn.Conv2d(_WIDTH, 5, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([-5.0, 0, 0, 0, 0]))

    def forward(self, images: Tensor) -> Tensor:
        eighth, sixteenth, coarsest = self.backbone(images)
        pooled = [self.narrow(coarsest)]
        for _ in range(3):  # so that a cell sees the whole of a large animal
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        stages = (eighth, sixteenth, torch.cat(pooled, 1))
        levels = [lateral(stage) for lateral, stage in zip(self.laterals, stages, strict=True)]
        levels[2] = self.merges[2](levels[2])
        for level in (1, 0):
            levels[level] = self.merges[level](levels[level] + enlarge(levels[level + 1], levels[level]))
        for level in (1, 2):
            levels[level] = levels[level] + self.downs[level - 1](levels[level - 1])
        maps = (self.head(tower(level)).float() for tower, level in zip(self.towers, levels, strict=True))
        return torch.cat([_proposals(each, stride) for each, stride in zip(maps, STRIDES, strict=True)], 1)


class SceneDetectorGraph(nn.Module):
    """A (1, H, W, 3) RGB image to boxes, as shares of it (centre x, y, width, height), and their scores."""

    def __init__(self, net: SceneDetector) -> None:
        super().__init__()
        self.net = net
        self.normalise = Normalise(Preprocessing().mean, Preprocessing().std)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, x, y, across, down = self.net(self.normalise(image.permute(0, 3, 1, 2)))[0].unbind(1)
        height, width = image.shape[1:3]
        return torch.stack([x / width, y / height, across / width, down / height], 1), logits.sigmoid()[:, None]


def _conv(stride: int = 1) -> nn.Module:
    return conv_bn(_WIDTH, _WIDTH, 3, stride, activation=nn.ReLU)


def _proposals(maps: Tensor, stride: int) -> Tensor:
    logits, right, down, width, height = maps.unbind(1)
    rows, columns = (torch.arange(side, device=maps.device) + 0.5 for side in maps.shape[2:])
    centre = [(columns + right) * stride, (rows[:, None] + down) * stride]
    size = [side.clamp(max=4).exp() * _USUAL_SIZE * stride for side in (width, height)]
    return torch.stack([logits, *centre, *size], -1).flatten(1, 2)
