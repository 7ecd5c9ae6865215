"""What a pose network is shown: where each crop is cut, what is pasted into it, and the truth about it."""

from typing import NamedTuple

import numpy as np

from alula.core.boxes import boxes_around, boxes_from
from alula.core.crops import Preprocessing, crop_transforms, to_crop
from alula.core.labels import Labels
from alula.training.augment import background_box, half_body_boxes, random_transforms
from alula.training.order import Order
from alula.training.painting import Layers, Pictures
from alula.training.pasting import Paster
from alula.training.recipe import Recipe
from alula.training.samples import boxes_by_image
from alula.training.sources import Background

_FROM_EMPTY_IMAGES = 0.6  # of the crops without an animal, if there are such images
_NEW_GROUND = 0.2  # of the crowded crops have their own animal pasted too, lest pasted come to mean "not meant"
_GROUND_SIZES = (0.12, 1.0)  # of an empty image's shorter side


class Samples(NamedTuple):
    alone: Layers  # each crop as its photo has it
    layers: Layers
    truth: dict[str, np.ndarray]  # `points` and `box` in crop pixels, `visibility`, and whether it is `empty`


class PoseSamples:
    def __init__(
        self, labels: Labels, pictures: Pictures, background: Background | None, recipe: Recipe, spec: Preprocessing
    ) -> None:
        self._labels, self._pictures, self._settings, self._spec = labels, pictures, recipe.augmentation, spec
        self._unpadded = spec.model_copy(update={"padding": 1.0})
        self._order = Order(np.asarray(labels.label_file), recipe.shares, recipe.seed)
        self._occupied = boxes_by_image(labels, background.other_animals if background else None)
        self._empty_images = background.empty_images if background else np.empty(0, int)
        self._flip_order = labels.skeleton.flip_order
        self._upper = np.isin(labels.skeleton.names, labels.skeleton.upper)
        self.pictures_used = [labels.image_index, self._empty_images]
        self._paster = Paster(labels, pictures, self._settings.spin or 0) if self._settings.neighbours else None
        if self._paster:
            self.pictures_used.append(pictures.cutout_of(self._paster.donors))

    def draw(self, start: int, count: int, rng: np.random.Generator) -> Samples:
        labels, settings, rows = self._labels, self._settings, self._order.rows(start, count)
        keypoints, visibility = labels.keypoints[rows], labels.visibility[rows]
        framed = half_body_boxes(labels.boxes[rows], keypoints, self._upper, settings.half_body, rng)
        transforms, mirrored = random_transforms(framed, self._spec, settings, rng)
        for array in (keypoints, visibility):
            array[mirrored] = array[mirrored][:, self._flip_order]
        points = to_crop(keypoints, transforms)
        boxes = boxes_around(to_crop(self._pictures.silhouettes.extremes[rows], transforms))
        layers = alone = Layers.single(labels.image_index[rows], transforms)
        empty = self._make_empty(alone, rng.random(count) < settings.empty, rng)
        points[empty] = np.nan

        if self._paster and len(self._paster.donors):
            crowded = ~empty & (rng.random(count) < (settings.neighbours or 0))
            layers = self._paster.crowd(alone, rows, np.where(crowded[:, None], boxes, np.nan), self._spec, rng)
            if len(self._empty_images):
                self._put_on_bare_ground(
                    layers, crowded & self._paster.is_donor[rows] & (rng.random(count) < _NEW_GROUND), rng
                )
        truth = {"points": points.astype("f4"), "box": boxes.astype("f4"), "visibility": visibility, "empty": empty}
        return Samples(alone, layers, truth)

    def _make_empty(self, crops: Layers, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Move the `chosen` crops off all animals. Returns those for which there was room."""
        empty = np.zeros(len(chosen), bool)
        for sample in np.flatnonzero(chosen):
            from_empty_image = len(self._empty_images) and rng.random() < _FROM_EMPTY_IMAGES
            image = rng.choice(self._empty_images) if from_empty_image else crops.picture[sample, 0]
            if (box := background_box(self._pictures[image], self._occupied[image], rng)) is not None:
                crops.picture[sample], empty[sample] = image, True
                crops.transform[sample] = crop_transforms(box[None], self._unpadded)
        return empty

    def _put_on_bare_ground(self, layers: Layers, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Make the lowest layer of the `chosen` samples a part of an image without animals."""
        images = rng.choice(self._empty_images, chosen.sum())
        sizes = self._pictures.images.sizes(images)
        sides = sizes.min(-1, keepdims=True) * rng.uniform(*_GROUND_SIZES, (len(images), 1))
        centres = sizes / 2 + (sizes - sides) * rng.uniform(-0.5, 0.5, sizes.shape)
        layers.picture[chosen, 0] = images
        layers.transform[chosen, 0] = crop_transforms(boxes_from(centres, sides), self._unpadded)


def resized(layers: Layers, old: Preprocessing, new: Preprocessing) -> Layers:
    """The same views, for crops of another size."""
    step = old.width / new.width
    return layers._replace(
        transform=layers.transform @ [[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]]
    )
