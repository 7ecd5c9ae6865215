"""Our own networks: small enough for a laptop, on trunks with public pretrained weights."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from alula.nn.gated import GatedLSBlock
from alula.nn.layers import conv_bn
from alula.nn.resnet import ResNet
from alula.nn.rmpg import RMPG
from alula.nn.vit import ViT

DINO_PATCH = 14


class GatedResNet(nn.Module):
    """Three ResNet stages, a cheap fourth of Gated LS-Blocks and RMPG, and a top-down neck.

    The neck stops at an eighth of the input and the head predicts 2x2 cells for each of its own, since the finest
    maps cost the most.
    """

    def __init__(
        self,
        keypoints: int,
        input_size: tuple[int, int] | None = None,
        depth: int = 18,
        gated_blocks: int = 2,
        rmpg: Sequence[int] | None = (1,),
        width: int = 96,
        blocks: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.backbone = ResNet(depth, stages=3, blocks=blocks)
        self.context = nn.Sequential(
            conv_bn(256, 256, 3, 2, activation=nn.ReLU),
            *(GatedLSBlock(256, expansion=1.5, conv_ratio=0.5) for _ in range(gated_blocks)),
            *([RMPG(256, rmpg, "spatial")] if rmpg else []),
        )
        self.laterals = nn.ModuleList(conv_bn(channels, width, 1, activation=nn.ReLU) for channels in (256, 256, 128))
        self.merges = nn.ModuleList(conv_bn(width, width, 3, activation=nn.ReLU) for _ in range(2))
        self.head = nn.Conv2d(width, 4 * keypoints, 1)

    def forward(self, images: Tensor) -> Tensor:
        _, eighth, sixteenth = self.backbone(images)
        merged = self.laterals[0](self.context(sixteenth))
        for stage, lateral, merge in zip((sixteenth, eighth), self.laterals[1:], self.merges, strict=True):
            merged = merge(lateral(stage) + F.interpolate(merged, scale_factor=2.0))
        return F.pixel_shuffle(self.head(merged), 2)


class DinoPose(nn.Module):
    """A DINOv2 trunk, optionally RMPG, and a light decoder that gives 4x4 cells a patch."""

    def __init__(
        self,
        keypoints: int,
        input_size: tuple[int, int] = (252, 252),
        width: int = 384,
        rmpg: Sequence[int] | None = None,
        drop_path: float = 0.1,
    ) -> None:
        super().__init__()
        self.backbone = ViT(
            input_size, DINO_PATCH, width, 12, width // 64, class_token=True, layer_scale=True, drop_path=drop_path
        )
        self.refine = RMPG(width, rmpg, "channel") if rmpg else nn.Identity()
        self.neck = nn.Sequential(
            nn.ConvTranspose2d(width, 128, 4, 2, 1, bias=False),
            nn.BatchNorm2d(128),
            nn.ReLU(),
            conv_bn(128, 128, 3, activation=nn.ReLU),
        )
        self.head = nn.Conv2d(128, 4 * keypoints, 1)

    def forward(self, images: Tensor) -> Tensor:
        return F.pixel_shuffle(self.head(self.neck(self.refine(self.backbone(images)))), 2)
