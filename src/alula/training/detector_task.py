"""Teaching a detector on collages: a photo with smaller ones on it, or four side by side, and a cut-out flock."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from alula.core.boxes import box_sizes, boxes_around
from alula.core.labels import Labels
from alula.nn.detector import SceneDetector
from alula.training.degrade import degrade
from alula.training.detector_loss import cell_centres, detector_loss
from alula.training.images import ImageStore
from alula.training.loop import Batch, Forward, Task
from alula.training.order import Order
from alula.training.outputs import Outputs
from alula.training.painting import NO_PICTURE, Layers, Painter, Pictures, choose_painter
from alula.training.pasting import Paster, Placing
from alula.training.recipe import Recipe

_INSETS, _FLOCK = 3, 10  # layers of each kind, at most
_BOXES_PER_PHOTO, _BOXES_PER_COLLAGE = 24, 40
_INSET_CHANCE, _INSET_SIZES = 0.3, (0.2, 0.6)  # of the collage's side
_MOSAIC_CHANCE, _MOSAIC_SIZES = 0.5, (0.4, 0.7)  # of the collage's side, for a photo's shorter one
_QUADRANTS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])
_BARE_ZOOM = 5  # at most, into a photo without animals: close up, it is as plain as sky or water
_STRETCH = 0.17  # the spread of the logarithm of a photo's shape
_FLOCK_SIZES = (0.06, 0.55)  # of the collage's side
_FLOCK_SPREADS = (0.5, 5)  # in its animals' sizes
_SILHOUETTE_CHANCE = 0.2
_SMALLEST, _USUAL_ANIMAL = 10, 90  # pixels
_LEAST_IN_VIEW, _LEAST_UNCOVERED = 0.25, 0.4  # of its box, for an animal to be asked for
_GONE_BELOW = 0.05  # of its box: it is as good as not there


class _Collage(NamedTuple):
    """Layers, and (N, M) animals on them."""

    layers: Layers
    boxes: np.ndarray
    layer: np.ndarray
    exists: np.ndarray
    is_crowd: np.ndarray


class DetectorTask(Task):
    """Whatever is not labelled is background, except within a crowd's box."""

    def __init__(self, net: SceneDetector, recipe: Recipe, labels: Labels, file_of_image: np.ndarray) -> None:
        assert recipe.preprocessing is not None
        self._recipe, self._spec, self._labels = recipe, recipe.preprocessing, labels
        self.module, self.input_size = Outputs(net, self._spec), (self._spec.height, self._spec.width)
        self.count, self._order = len(labels.images), Order(file_of_image, recipe.shares, recipe.seed)
        self._size = np.array([self._spec.width, self._spec.height], float)
        self._pictures = Pictures(labels, ImageStore(labels, range(self.count)))
        self._image_sizes = self._pictures.images.sizes(np.arange(self.count))
        self._paster = Paster(labels, self._pictures, recipe.augmentation.spin or 0)
        self._rows = np.full((self.count, _BOXES_PER_PHOTO), -1)
        for image, rows in enumerate(labels.rows_by_image()):
            self._rows[image, : len(rows)] = rows[:_BOXES_PER_PHOTO]
        self._is_crowd = labels.is_crowd()
        self._painter = Painter(self._pictures)
        self._cells, self._loss = cell_centres(*self.input_size), detector_loss

    def prepare(self, device: torch.device) -> None:
        used = [np.arange(self.count), self._pictures.cutout_of(self._paster.donors)]
        self._painter = choose_painter(self._pictures, used, device, self._recipe.compile)
        self._cells = self._cells.to(device)
        if self._recipe.compile:
            self._loss = torch.compile(detector_loss, dynamic=False)

    def batch(self, start: int, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        photos = self._order.rows(start * (1 + _INSETS), count * (1 + _INSETS)).reshape(count, -1)
        parts = [self._lay_photos(photos, rng)]
        if len(self._paster.donors):
            parts.append(self._lay_flocks(count, rng))
        layers = Layers.stacked(*(part.layers for part in parts))
        boxes, layer, exists, is_crowd = (np.concatenate(column, 1) for column in list(zip(*parts, strict=True))[1:])
        clipped = (boxes + 0.5).clip(0, np.tile(self._size, 2))
        in_view = box_sizes(clipped).prod(-1) / box_sizes(boxes).prod(-1).clip(1e-6)
        exists &= in_view > _GONE_BELOW
        unclear = is_crowd | (in_view < _LEAST_IN_VIEW) | (box_sizes(clipped).max(-1) < _SMALLEST)
        kept = np.arange(count)[:, None], np.argsort(~exists, axis=1, kind="stable")[:, :_BOXES_PER_COLLAGE]
        columns = {"boxes": clipped.astype(np.float32), "layer": layer, "exists": exists, "unclear": unclear}
        truth = {name: column[kept] for name, column in columns.items()}
        return truth | self._painter.sketch("collage", layers, self._spec)

    def _lay_photos(self, photos: np.ndarray, rng: np.random.Generator) -> _Collage:
        """The first of a sample's photos covers it and some others lie on that one, or all four meet at a corner."""
        count, shape, rows = len(photos), photos.shape, self._rows[photos]
        sizes = self._image_sizes[photos]
        stretch = np.exp(rng.normal(0, _STRETCH, (*shape, 1)) * [0.5, -0.5])
        # Some photos are squeezed to the collage's shape, as many data sets' are.
        stretch = np.where(rng.random((*shape, 1)) < 0.25, self._size / sizes, stretch)
        is_bare = rows[:, 0, 0] < 0
        zoom = np.where(is_bare, _BARE_ZOOM, self._recipe.augmentation.scale[1]) ** (rng.random(count) ** 2)
        scales = (
            stretch * _log_uniform(rng, _INSET_SIZES, (*shape, 1)) / (sizes * stretch / self._size).max(-1)[..., None]
        )
        scales[:, 0] = stretch[:, 0] * (zoom / (sizes * stretch / self._size)[:, 0].min(-1))[:, None]
        spare = np.abs(sizes * scales - self._size)
        centres = (self._size - 1) / 2 + spare * rng.uniform(-0.5, 0.5, (*shape, 2))
        is_mosaic = rng.random(count) < _MOSAIC_CHANCE
        to_cover = stretch / (sizes * stretch / self._size).min(-1)[..., None]
        scales[is_mosaic] = (to_cover * _log_uniform(rng, _MOSAIC_SIZES, (*shape, 1)))[is_mosaic]
        corner = self._size * rng.uniform(0.4, 0.6, (count, 1, 2))
        centres[is_mosaic] = (corner + _QUADRANTS * sizes * scales / 2)[is_mosaic]
        scales[..., 0] *= rng.choice([-1, 1], shape)
        settings = self._recipe.augmentation
        angles = (
            np.radians(settings.rotation) * rng.uniform(-1, 1, shape) * (rng.random(shape) < settings.rotation_chance)
        )
        placing = Placing((sizes - 1) / 2, centres, scales, angles)

        insets = rng.integers(1, _INSETS + 1, count) * (rng.random(count) < _INSET_CHANCE)
        shown = (np.arange(shape[1]) <= insets[:, None]) | is_mosaic[:, None]
        extremes = self._pictures.silhouettes.extremes[rows]
        boxes = boxes_around(placing.place(extremes.reshape(*shape, -1, 2)).reshape(extremes.shape))
        return _Collage(
            Layers(np.where(shown, photos, NO_PICTURE), placing.transform(), np.ones(shape)),
            boxes.reshape(count, -1, 4),
            np.tile(np.arange(shape[1]).repeat(_BOXES_PER_PHOTO), (count, 1)),
            ((rows >= 0) & shown[..., None]).reshape(count, -1),
            self._is_crowd[rows].reshape(count, -1),
        )

    def _lay_flocks(self, count: int, rng: np.random.Generator) -> _Collage:
        shape = (count, _FLOCK)
        rows = self._paster.alike(rng.choice(self._paster.donors, count), _FLOCK, rng)
        side = self._size.min() * _log_uniform(rng, _FLOCK_SIZES, (count, 1))
        spread = np.minimum(side * _log_uniform(rng, _FLOCK_SPREADS, (count, 1)), self._size.min() / 3)
        # On the ground or on a perch, a flock is wider than it is high.
        spread = np.stack([spread, spread * rng.uniform(0.15, 1, (count, 1))], -1)
        centres = self._size * rng.uniform(0.2, 0.8, (count, 1, 2)) + spread * rng.standard_normal((*shape, 2))
        sides = side * rng.lognormal(0, 0.2, shape)
        layers, boxes = self._paster.paste(rows, centres, sides, rng)
        has_flock = rng.random((count, 1)) < (self._recipe.augmentation.neighbours or 0)
        members = rng.integers(1, _FLOCK + 1, (count, 1)) * has_flock
        # No animal lies right on top of another.
        gaps = np.linalg.norm(centres[:, :, None] - centres[:, None], axis=-1) / sides[..., None]
        shown = (np.arange(_FLOCK) < members) & ~np.tril(gaps < 0.28, -1).any(-1)
        layers.picture[~shown] = NO_PICTURE
        layers.brightness[:] *= np.where(
            rng.random((count, 1)) < _SILHOUETTE_CHANCE, rng.uniform(0.05, 0.6, (count, 1)), 1
        )
        return _Collage(
            layers, boxes, np.tile(1 + _INSETS + np.arange(_FLOCK), (count, 1)), shown, np.zeros(shape, bool)
        )

    def loss(self, forward: Forward, batch: Batch, rng: np.random.Generator) -> Tensor:
        images, top = self._painter.paint("collage", batch, self._spec)
        images, _ = degrade(images, self._recipe.augmentation, rng, _USUAL_ANIMAL)
        proposals = forward(images)["heatmaps"]
        with torch.autocast(images.device.type, enabled=False):
            uncovered = _uncovered(batch["boxes"], batch["layer"], top)
            exists = batch["exists"] & (uncovered > _GONE_BELOW)
            wanted = exists & ~batch["unclear"] & (uncovered > _LEAST_UNCOVERED)
            return self._loss(proposals, self._cells, batch["boxes"], wanted, exists & ~wanted)


def _uncovered(boxes: Tensor, layer: Tensor, top: Tensor) -> Tensor:
    """(N, M) the share of the middle of each box that no higher layer covers."""
    steps = torch.linspace(0.15, 0.85, 5, device=boxes.device)
    x, y = torch.lerp(boxes[..., :2, None], boxes[..., 2:, None], steps).long().unbind(2)
    height, width = top.shape[1:]
    pixels = y.clamp(max=height - 1)[..., None] * width + x.clamp(max=width - 1)[..., None, :]
    return (top.flatten(1).gather(1, pixels.flatten(1)).view_as(pixels) <= layer[..., None, None]).float().mean((2, 3))


def _log_uniform(rng: np.random.Generator, ends: tuple[float, float], shape: tuple[int, ...]) -> np.ndarray:
    return np.exp(rng.uniform(np.log(ends[0]), np.log(ends[1]), shape))
