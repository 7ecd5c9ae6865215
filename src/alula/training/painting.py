"""Painting training samples from layers of images and cut-out animals: with OpenCV, or on a GPU that holds them all."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from torch import Tensor

from alula.core.crops import Preprocessing, cut_crop
from alula.core.labels import Labels
from alula.training.images import ImageStore
from alula.training.silhouettes import Silhouettes

NO_PICTURE = -1

_LEVELS = 5  # of a picture on the GPU, each half the size of the one before
_SHARE_OF_GPU_MEMORY = 1 / 3
_BYTES_PER_PIXEL = 4 * 4 / 3  # RGBA, and the smaller levels


class Layers(NamedTuple):
    """What N samples are painted from. Each has L layers, the lowest first."""

    picture: np.ndarray  # (N, L) places in `Pictures`, or NO_PICTURE
    transform: np.ndarray  # (N, L, 2, 3) from the sample's pixels to the picture's
    brightness: np.ndarray  # (N, L)

    @classmethod
    def single(cls, picture: np.ndarray, transform: np.ndarray) -> Self:
        """One layer for each sample, from (N,) pictures and (N, 2, 3) transforms."""
        return cls(picture[:, None], transform[:, None], np.ones((len(picture), 1)))

    @classmethod
    def stacked(cls, *parts: "Layers") -> Self:
        return cls(*(np.concatenate(column, axis=1) for column in zip(*parts, strict=True)))


class Pictures:
    """The labels' images, followed by a cutout of each of their animals."""

    def __init__(self, labels: Labels, images: ImageStore) -> None:
        self.images, self.silhouettes, self._labels = images, Silhouettes(labels), labels
        self.count = len(labels.images) + len(labels)

    def __getitem__(self, picture: int) -> np.ndarray:
        row = picture - len(self._labels.images)
        if row < 0:
            return self.images[picture]
        return self.silhouettes.cut_out(row, self.images[self._labels.image_index[row]])

    def cutouts(self, rows: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pictures and transforms that show these animals alone, where `transform` would show their images."""
        moved = transform.copy()
        moved[..., 2] -= self.silhouettes.corners[rows]
        return self.cutout_of(rows), moved

    def cutout_of(self, rows: np.ndarray) -> np.ndarray:
        return rows + len(self._labels.images)

    def pixels(self, pictures: np.ndarray) -> float:
        """About how many these have together."""
        some = pictures[:: len(pictures) // 64 + 1]
        return len(pictures) * float(np.mean([np.prod(self[picture].shape[:2]) for picture in some]))


class Painter:
    """Paints with OpenCV. `sketch` runs ahead in a thread, and `paint` takes what it gave, on the training device."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures

    def sketch(self, name: str, layers: Layers, spec: Preprocessing) -> dict[str, np.ndarray]:
        canvases = np.zeros((len(layers.picture), spec.height, spec.width, 3), np.uint8)
        tops = np.zeros(canvases.shape[:3], np.uint8)
        for sample, layer in np.argwhere(layers.picture != NO_PICTURE):
            picture = self._pictures[layers.picture[sample, layer]]
            paint = cut_crop(_with_opacity(picture) if layer else picture, layers.transform[sample, layer], spec)
            colour = cv2.convertScaleAbs(paint[..., :3], alpha=layers.brightness[sample, layer])
            if layer:
                clear = cv2.cvtColor(255 - paint[..., 3], cv2.COLOR_GRAY2RGB)
                colour = cv2.add(colour, cv2.multiply(canvases[sample], clear, scale=1 / 255))
                tops[sample][paint[..., 3] > 127] = layer
            canvases[sample] = colour
        return {name: canvases, f"{name}/top": tops}

    def paint(self, name: str, batch: Mapping[str, Tensor], spec: Preprocessing) -> tuple[Tensor, Tensor]:
        """(N, 3, H, W) images from 0 to 255, and (N, H, W) the layer that each pixel shows."""
        return batch[name].permute(0, 3, 1, 2).float(), batch[f"{name}/top"]


class DevicePainter(Painter):
    """Keeps the pictures on the device, since the CPU cannot cut crops as fast as a GPU learns from them."""

    def __init__(self, pictures: Pictures, used: np.ndarray, device: torch.device, compile: bool) -> None:
        super().__init__(pictures)
        with ThreadPoolExecutor() as pool:
            pyramids = list(pool.map(lambda picture: _pyramid(pictures[picture]), used))
        sizes = np.array([sizes for _, sizes in pyramids])
        areas = sizes.prod(-1)
        starts = areas.cumsum().reshape(areas.shape) - areas
        # For each picture and level: its first texel, width and height. NO_PICTURE finds the last row, of no size.
        self._places = np.zeros((pictures.count + 1, _LEVELS, 3), np.int64)
        self._places[used] = np.dstack([starts, sizes])
        self._texels = torch.empty(int(areas.sum()), dtype=torch.int32, device=device)
        for start, (texels, _) in zip(starts[:, 0], pyramids, strict=True):
            self._texels[start : start + len(texels)] = torch.from_numpy(texels)
        self._paint_over = torch.compile(_paint_over, dynamic=False) if compile else _paint_over

    def sketch(self, name: str, layers: Layers, spec: Preprocessing) -> dict[str, np.ndarray]:
        linear = layers.transform[..., :2]
        step = np.sqrt(np.abs(linear[..., 0, 0] * linear[..., 1, 1] - linear[..., 0, 1] * linear[..., 1, 0]))
        level = np.log2(step.clip(1)).astype(int).clip(0, _LEVELS - 1 if spec.antialias else 0)
        places, whole = self._places[layers.picture, level], self._places[layers.picture, 0]
        shrink = places[..., 1:] / whole[..., 1:].clip(1)
        transform = layers.transform * shrink[..., None]
        transform[..., 2] += (shrink - 1) / 2
        by_layer = {"places": places, "transform": transform.astype("f4"), "brightness": layers.brightness.astype("f4")}
        return {f"{name}/{key}": np.ascontiguousarray(value.swapaxes(0, 1)) for key, value in by_layer.items()}

    def paint(self, name: str, batch: Mapping[str, Tensor], spec: Preprocessing) -> tuple[Tensor, Tensor]:
        columns = [batch[f"{name}/{key}"] for key in ("places", "transform", "brightness")]
        canvas = columns[1].new_zeros(columns[1].shape[1], spec.height, spec.width, 3)
        top = torch.zeros_like(canvas[..., 0], dtype=torch.uint8)
        for number, layer in enumerate(zip(*columns, strict=True)):
            canvas, shown = self._paint_over(canvas, self._texels, *layer)
            top.masked_fill_(shown, number)
        return canvas.permute(0, 3, 1, 2), top


def choose_painter(pictures: Pictures, used: Sequence[np.ndarray], device: torch.device, compile: bool) -> Painter:
    """`used` lists every picture that a layer may name."""
    if device.type == "cuda":
        distinct = np.unique(np.concatenate(used)).astype(int)
        room = _SHARE_OF_GPU_MEMORY * torch.cuda.get_device_properties(device).total_memory
        if _BYTES_PER_PIXEL * pictures.pixels(distinct) < room:
            return DevicePainter(pictures, distinct, device, compile)
    return Painter(pictures)


def _with_opacity(picture: np.ndarray) -> np.ndarray:
    return picture if picture.shape[2] == 4 else cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA)


def _pyramid(picture: np.ndarray) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    """The pixels of all levels in a row, each packed into one number, and each level's width and height."""
    levels = [_with_opacity(picture)]
    for _ in range(_LEVELS - 1):
        height, width = levels[-1].shape[:2]
        levels.append(cv2.resize(levels[-1], ((width + 1) // 2, (height + 1) // 2), interpolation=cv2.INTER_AREA))
    return np.concatenate([level.ravel() for level in levels]).view(np.int32), [level.shape[1::-1] for level in levels]


def _paint_over(
    canvas: Tensor, texels: Tensor, places: Tensor, transform: Tensor, brightness: Tensor
) -> tuple[Tensor, Tensor]:
    """The (N, H, W, 3) canvas with one more layer, sampled bilinearly, and (N, H, W) where that layer shows."""
    rows, columns = (torch.arange(side, device=canvas.device) for side in canvas.shape[1:3])
    along, down, origin = transform[..., None, None].unbind(2)
    x, y = (along * columns + down * rows[:, None] + origin).unbind(1)
    start, width, height = places[..., None, None].unbind(1)
    shifts = 8 * torch.arange(4, device=canvas.device, dtype=torch.int32)
    paint = canvas.new_zeros(())
    for column in (x.floor(), x.floor() + 1):
        for row in (y.floor(), y.floor() + 1):
            inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            texel = texels[(start + row.long() * width + column.long()) * inside]
            weight = (1 - (x - column).abs()) * (1 - (y - row).abs()) * inside
            paint = paint + ((texel[..., None] >> shifts) & 255) * weight[..., None]
    colour, opacity = (paint[..., :3] * brightness[:, None, None, None]).clamp(max=255), paint[..., 3] / 255
    return colour + canvas * (1 - opacity[..., None]), opacity > 0.5
