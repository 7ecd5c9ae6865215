"""A network with its normalising and decoding: the one graph that the CPU, the GPU and exports all run."""

import torch
from torch import Tensor, nn

from alula.core.crops import Preprocessing, cell_geometry
from alula.nn import peaks
from alula.nn.decoding import decode_softmax
from alula.nn.extent import decode_extent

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


class Unmirror(nn.Module):
    """The (N, K, h, w) maps of mirrored crops, as they would lie over the crops themselves."""

    flip_order: Tensor

    def __init__(self, spec: Preprocessing, flip_order: list[int]) -> None:
        super().__init__()
        self.shifted = spec.alignment == "mmpose"  # its cells sit at the left of their pixels, so a mirror moves them
        self.register_buffer("flip_order", torch.tensor(flip_order))

    def forward(self, mirrored: Tensor) -> Tensor:
        maps = mirrored.flip(3).index_select(1, self.flip_order)
        return torch.cat([maps[..., :1], maps[..., :-1]], 3) if self.shifted else maps


class HeatmapGraph(nn.Module):
    """(N, H, W, 3) RGB crops to (N, K, h, w) maps. With `unmirror`, the mean of those and the mirror image's."""

    def __init__(self, net: nn.Module, spec: Preprocessing, unmirror: Unmirror | None = None) -> None:
        super().__init__()
        self.net = net
        self.normalise = Normalise(spec.mean, spec.std)
        self.unmirror = unmirror

    def forward(self, crops: Tensor) -> Tensor:
        images = self.normalise(crops.permute(0, 3, 1, 2))
        if self.unmirror is None:
            return self.net(images).float()
        both, count = self.net(torch.cat([images, images.flip(3)])).float(), images.shape[0]
        return (both[:count] + self.unmirror(both[count:])) / 2


class Decoder(nn.Module):
    """(N, K, h, w) maps to (N, K, 2) keypoints in crop pixels and (N, K) confidences.

    With `extent`, four more maps also give the (N, 2, 2) corners of the animal's box and its (N,) presence.
    """

    def __init__(self, spec: Preprocessing, name: str, extent: bool = False) -> None:
        super().__init__()
        self.spec, self.extent = spec, extent
        self.decode = DECODERS[name]

    def forward(self, maps: Tensor) -> tuple[Tensor, ...]:
        parts = [self.decode(maps[:, :-4]), decode_extent(maps[:, -4:])] if self.extent else [self.decode(maps)]
        return tuple(output for cells, sureness in parts for output in (self._pixels(cells, maps), sureness))

    def _pixels(self, cells: Tensor, maps: Tensor) -> Tensor:
        stride, offset = cell_geometry(self.spec, int(maps.shape[3]), int(maps.shape[2]))
        return torch.stack([cells[..., axis] * stride[axis] + offset[axis] for axis in (0, 1)], -1)


class PoseGraph(nn.Sequential):
    """Crops to keypoints and confidences."""

    def __init__(self, heatmaps: HeatmapGraph, decoder: Decoder) -> None:
        super().__init__()
        self.heatmaps = heatmaps
        self.decoder = decoder


class PortableGraph(nn.Module):
    """What a model folder's ONNX file holds: crops to what the decoder gives, the maps, and the maps unmirrored.

    A runtime takes the part that it needs, so this one graph also serves the flip test and other averages of maps.
    """

    def __init__(self, net: nn.Module, decoder: Decoder, flip_order: list[int]) -> None:
        super().__init__()
        self.heatmaps = HeatmapGraph(net, decoder.spec)
        self.decoder = decoder
        self.unmirror = Unmirror(decoder.spec, flip_order)

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        maps = self.heatmaps(crops)
        # The copy keeps `maps` the one way into the decoder: the tracer renames a tensor at each idle `.float()`.
        return *self.decoder(maps.clone()), maps, self.unmirror(maps)
