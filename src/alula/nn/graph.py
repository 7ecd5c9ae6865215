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


class FlipAverage(nn.Module):
    """The mean of (2N, K, h, w) maps: those of N crops, then those of their mirror images."""

    order: Tensor

    def __init__(self, spec: Preprocessing, flip_order: list[int]) -> None:
        super().__init__()
        self.shifted = spec.alignment == "mmpose"  # its cells sit at the left of their pixels, so a mirror moves them
        self.register_buffer("order", torch.tensor(flip_order), persistent=False)

    def forward(self, both: Tensor) -> Tensor:
        maps, mirrored = both.unflatten(0, (2, -1)).unbind()
        mirrored = mirrored.flip(3).index_select(1, self.order)
        if self.shifted:
            mirrored = torch.cat([mirrored[..., :1], mirrored[..., :-1]], 3)
        return (maps + mirrored) / 2


class HeatmapGraph(nn.Module):
    """(N, H, W, 3) RGB crops to (N, K, h, w) maps. With `average`, the mean of those and the mirror image's."""

    def __init__(self, net: nn.Module, spec: Preprocessing, average: FlipAverage | None = None) -> None:
        super().__init__()
        self.net = net
        self.normalise = Normalise(spec.mean, spec.std)
        self.average = average

    def forward(self, crops: Tensor) -> Tensor:
        images = self.normalise(crops.permute(0, 3, 1, 2))
        if self.average is None:
            return self.net(images).float()
        return self.average(self.net(torch.cat([images, images.flip(3)])).float())


class Decoder(nn.Module):
    """(N, K, h, w) maps to (N, K, 2) keypoints in crop pixels and (N, K) confidences."""

    def __init__(self, spec: Preprocessing, name: str) -> None:
        super().__init__()
        self.spec = spec
        self.decode = DECODERS[name]

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        cells, confidence = self.decode(maps)
        stride, offset = cell_geometry(self.spec, int(maps.shape[3]), int(maps.shape[2]))
        return torch.stack([cells[..., axis] * stride[axis] + offset[axis] for axis in (0, 1)], -1), confidence


class PoseGraph(nn.Sequential):
    """Crops to keypoints and confidences."""

    def __init__(self, heatmaps: HeatmapGraph, decoder: Decoder) -> None:
        super().__init__()
        self.heatmaps = heatmaps
        self.decoder = decoder
