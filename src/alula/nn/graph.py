"""A network with its normalising and decoding: the one graph that the CPU, the GPU and exports all run."""

import torch
from torch import Tensor, nn

from alula.core.crops import Preprocessing, cell_geometry
from alula.nn import peaks
from alula.nn.decoding import decode_softmax

DECODERS = {"softmax": decode_softmax, **peaks.DECODERS}


class Normalise(nn.Module):
    """(N, 3, H, W) RGB from 0 to 255, to what a network expects."""

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        spread = torch.tensor(std).view(1, 3, 1, 1)
        self.register_buffer("scale", 1 / (255 * spread), persistent=False)
        self.register_buffer("shift", -torch.tensor(mean).view(1, 3, 1, 1) / spread, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return images.float() * self.scale + self.shift


class HeatmapGraph(nn.Module):
    """(N, H, W, 3) RGB crops to (N, K, h, w) maps. With `flip_order`, the mean of those and the mirror image's."""

    flip_order: Tensor | None

    def __init__(self, net: nn.Module, spec: Preprocessing, flip_order: list[int] | None = None) -> None:
        super().__init__()
        self.net = net
        self.spec = spec
        self.normalise = Normalise(spec.mean, spec.std)
        self.register_buffer("flip_order", None if flip_order is None else torch.tensor(flip_order), persistent=False)

    def forward(self, crops: Tensor) -> Tensor:
        images = self.normalise(crops.permute(0, 3, 1, 2))
        if self.flip_order is None:
            return self.net(images).float()
        maps, mirrored = self.net(torch.cat([images, images.flip(3)])).float().unflatten(0, (2, -1)).unbind()
        mirrored = mirrored.flip(3).index_select(1, self.flip_order)
        if self.spec.alignment == "mmpose":  # its cells sit at the left of their pixels, so a mirror moves them
            mirrored = torch.cat([mirrored[..., :1], mirrored[..., :-1]], 3)
        return (maps + mirrored) / 2


class PoseGraph(nn.Module):
    """(N, H, W, 3) RGB crops to (N, K, 2) keypoints in crop pixels and (N, K) confidences."""

    def __init__(self, heatmaps: HeatmapGraph, decoder: str) -> None:
        super().__init__()
        self.heatmaps = heatmaps
        self.decode = DECODERS[decoder]

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.heatmaps(crops)
        cells, confidence = self.decode(maps)
        stride, offset = cell_geometry(self.heatmaps.spec, int(maps.shape[3]), int(maps.shape[2]))
        return torch.stack([cells[..., axis] * stride[axis] + offset[axis] for axis in (0, 1)], -1), confidence
