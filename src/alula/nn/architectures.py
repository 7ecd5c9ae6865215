"""The table of architectures. A builder takes the number of keypoints, then its own options by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, Literal

from torch import nn

from alula.core.errors import AlulaError
from alula.nn.compact import DinoPose, GatedResNet
from alula.nn.cspnext import CSPNeXt
from alula.nn.gated import GatedLSBlock
from alula.nn.hierarchical import HierarchicalNet
from alula.nn.hourglass import HourglassNet
from alula.nn.hrformer import HRFormer
from alula.nn.hrnet import HRNet, basic_block
from alula.nn.posenet import PoseNet, RMPGOption, deconvolutions, optional_rmpg
from alula.nn.resnet import ResNet
from alula.nn.vit import ViT


def hrnet(
    keypoints: int, width: int = 32, modules: Sequence[int] = (1, 4, 3), blocks: int = 4, rmpg: RMPGOption = None
) -> PoseNet:
    return PoseNet(HRNet(width, modules, blocks), width, keypoints, rmpg=optional_rmpg(width, rmpg))


def gated_hrnet(
    keypoints: int,
    width: int = 32,
    modules: Sequence[int] = (1, 4, 3),
    blocks: int = 4,
    stages: Sequence[int] = (2,),
    expansion: float = 8 / 3,
    conv_ratio: float = 1.0,
    lsconv: Literal["dynamic", "decomposed"] = "dynamic",
    gate: bool = True,
    rmpg: RMPGOption = None,
) -> PoseNet:
    """HRNet with a Gated LS-Block for each BasicBlock of the given stages."""
    if not stages or not set(stages) <= {2, 3, 4}:
        raise AlulaError(f"Gated blocks go in stages 2, 3 or 4, not {stages}")

    def block(stage: int, channels: int) -> nn.Module:
        if stage in stages:
            return GatedLSBlock(channels, expansion, conv_ratio, lsconv, gate)
        return basic_block(stage, channels)

    return PoseNet(HRNet(width, modules, blocks, block), width, keypoints, rmpg=optional_rmpg(width, rmpg))


def simple_baseline(depth: int, keypoints: int, width: int = 256, rmpg: RMPGOption = None) -> PoseNet:
    backbone = ResNet(depth)
    deconv = deconvolutions(backbone.widths[-1], 3, width)
    return PoseNet(backbone, width, keypoints, deconv=deconv, rmpg=optional_rmpg(width, rmpg))


def hourglass(keypoints: int, width: int = 256, rmpg: RMPGOption = None) -> PoseNet:
    return PoseNet(HourglassNet(width), width, keypoints, rmpg=optional_rmpg(width, rmpg))


def cspnext(keypoints: int, width: int = 48, rmpg: RMPGOption = None) -> PoseNet:
    deconv = deconvolutions(16 * width, 3)
    return PoseNet(CSPNeXt(width), 256, keypoints, deconv=deconv, rmpg=optional_rmpg(256, rmpg))


def hrformer(
    keypoints: int, width: int = 32, modules: Sequence[int] = (1, 4, 2), drop_path: float = 0.1, rmpg: RMPGOption = None
) -> PoseNet:
    return PoseNet(HRFormer(width, modules, drop_path), width, keypoints, rmpg=optional_rmpg(width, rmpg))


def vitpose(
    keypoints: int,
    input_size: tuple[int, int] = (256, 192),
    width: int = 768,
    depth: int = 12,
    heads: int = 12,
    drop_path: float = 0.3,
    simple: bool = False,
    rmpg: RMPGOption = None,
) -> PoseNet:
    """RMPG refines the transformer's own map here. `simple` has bilinear upsampling in place of deconvolutions."""
    backbone = ViT(input_size, 16, width, depth, heads, patch_padding=2, drop_path=drop_path)
    refine = optional_rmpg(width, rmpg)
    if simple:
        upsample = nn.Sequential(nn.ReLU(), nn.Upsample(scale_factor=4, mode="bilinear"))
        return PoseNet(backbone, width, keypoints, kernel=3, rmpg=refine, upsample=upsample)
    return PoseNet(backbone, 256, keypoints, rmpg=refine, deconv=deconvolutions(width, 2))


@dataclass(frozen=True)
class Architecture:
    """A network's builder, and what training must know about it."""

    builder: Callable[..., nn.Module]
    pretrained: str | None = None  # the hub id of public weights for its backbone
    input_side: int = 256  # pixels
    smallest_side: int | None = None  # where the input may shrink to suit small animals
    transformer: bool = False  # learns at gentler rates
    hierarchical: bool = False  # needs the skeleton's five parts
    holds_finder_backbone: bool = False  # its first stages are the finder's


_IMAGENET_RESNET = "timm/resnet{}.a1_in1k"

ARCHITECTURES: dict[str, Architecture] = {
    "gated-hrnet-w16": Architecture(partial(gated_hrnet, width=16, modules=(1, 3, 2))),
    "gated-hrnet-w32": Architecture(gated_hrnet),
    "hrnet-w16": Architecture(partial(hrnet, width=16, modules=(1, 3, 2))),
    "hrnet-w32": Architecture(hrnet),
    "hrnet-w48": Architecture(partial(hrnet, width=48)),
    **{
        f"resnet-{depth}": Architecture(partial(simple_baseline, depth), _IMAGENET_RESNET.format(depth))
        for depth in (18, 34, 50, 101, 152)
    },
    "hourglass-52": Architecture(hourglass),
    "cspnext-m": Architecture(cspnext),
    "hrformer-s": Architecture(hrformer),
    "vitpose-b": Architecture(vitpose, "google/vit-base-patch16-224", transformer=True),
    "rmpg-small": Architecture(HierarchicalNet, hierarchical=True),
    "rmpg-large": Architecture(partial(HierarchicalNet, blocks=6), hierarchical=True),
    "gated-resnet-18": Architecture(
        GatedResNet, _IMAGENET_RESNET.format(18), input_side=192, smallest_side=128, holds_finder_backbone=True
    ),
    "dinov2-s": Architecture(DinoPose, "facebook/dinov2-small", input_side=252, transformer=True),
    "dinov2-b": Architecture(partial(DinoPose, width=768), "facebook/dinov2-base", input_side=252, transformer=True),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise AlulaError(f"Unknown architecture {name!r}. Choose from: {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]


def build(name: str, keypoints: int, input_size: Sequence[int] | None = None, **options: Any) -> nn.Module:
    """Make a network with fresh weights. It needs the train extra.

    Args:
        name: An architecture, such as "gated-hrnet-w32".
        keypoints: How many heatmaps it gives.
        input_size: Height and width. Only networks with position embeddings depend on it.
        options: The architecture's own, such as `gate=False`.

    Returns:
        A PyTorch module: normalised (N, 3, H, W) images in, (N, keypoints, h, w) heatmaps out.
    """
    builder = find_architecture(name).builder
    known = list(signature(builder).parameters)[1:]
    if input_size is not None and "input_size" in known:
        options["input_size"] = tuple(input_size)
    try:
        signature(builder).bind(keypoints, **options)
    except TypeError as error:
        raise AlulaError(f"{name}: {error}. Its options are: {', '.join(known)}") from error
    return builder(keypoints, **options)
