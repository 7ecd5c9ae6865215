"""What turns a backbone into a pose network."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.nn.rmpg import RMPG

# A `gp` list, or the arguments of `RMPG` by name.
RMPGOption = Sequence[int] | Mapping[str, Any] | None


def optional_rmpg(channels: int, option: RMPGOption) -> nn.Module:
    if option is None:
        return nn.Identity()
    try:
        return RMPG(channels, **option) if isinstance(option, Mapping) else RMPG(channels, option)
    except TypeError as error:
        raise AlulaError(f"rmpg is a list of counts, or gp, mode and context by name, not {option!r}") from error


def deconvolutions(inputs: int, count: int, width: int = 256) -> nn.Sequential:
    """SimpleBaseline's neck: each of `count` steps doubles the map's sides."""
    layers = nn.Sequential()
    for each in [inputs] + [width] * (count - 1):
        layers.extend([nn.ConvTranspose2d(each, width, 4, 2, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()])
    return layers


def heatmap_head(channels: int, keypoints: int, kernel: int = 1, groups: int = 1) -> nn.Conv2d:
    """A convolution that starts near zero, as the targets mostly are."""
    head = nn.Conv2d(channels, keypoints, kernel, padding=kernel // 2, groups=groups)
    nn.init.normal_(head.weight, std=0.001)
    nn.init.zeros_(head.get_parameter("bias"))
    return head


class PoseNet(nn.Module):
    """Normalised (N, 3, H, W) images to (N, K, H/4, W/4) heatmaps. Of a backbone's several maps it takes the last."""

    def __init__(self, backbone: nn.Module, channels: int, keypoints: int, kernel: int = 1, **neck: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = nn.ModuleDict(neck)
        self.head = heatmap_head(channels, keypoints, kernel)

    def forward(self, images: Tensor) -> Tensor:
        x = self.backbone(images)
        if isinstance(x, list):
            x = x[-1]
        for layer in self.neck.values():
            x = layer(x)
        return self.head(x)
