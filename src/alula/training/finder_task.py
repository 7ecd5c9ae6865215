"""Teaching a finder where the animals in a frame are."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from alula.core.boxes import box_centres, box_sizes, boxes_around, boxes_from
from alula.core.crops import Preprocessing, cut_crop, to_crop, to_image
from alula.core.labels import Labels
from alula.media.images import resize
from alula.nn.finder import STRIDE, Finder
from alula.training.augment import random_transforms
from alula.training.degrade import degrade
from alula.training.images import ImageStore
from alula.training.loop import Batch, Forward, Task
from alula.training.outputs import Outputs
from alula.training.recipe import Recipe
from alula.training.samples import boxes_by_image
from alula.training.sources import Background

ANIMAL_PIXELS = 32  # frames are scaled so that the usual box is this long,
USUAL_SIDE = 512  # but to no more than this, unless that leaves the box under
LEAST_PIXELS = 14
WINDOW = Preprocessing(width=96, height=96, padding=1.0)
EMPTY_SHARE = 0.2  # of the windows are centred where no animal is
ON_AN_ANIMAL = 0.7  # of the others; the rest lie anywhere in the frame
_DETAIL_SIDE = 128  # cells across a frame, in looking for distractions

_CELLS = np.stack(np.meshgrid(np.arange(WINDOW.width // STRIDE), np.arange(WINDOW.height // STRIDE))) + 0.5


class FinderTask(Task):
    """Trains on small windows of the scaled frames. Whatever is not labelled in a training frame is background."""

    def __init__(self, net: Finder, recipe: Recipe, labels: Labels, images: ImageStore, background: Background) -> None:
        self.module, self.input_size, self.count = Outputs(net, WINDOW), (WINDOW.height, WINDOW.width), 4 * len(labels)
        self._labels, self._images, self._neighbours = labels, images, labels.rows_by_image()
        self._empty_images = background.empty_images
        self._other_animals = boxes_by_image(background.other_animals)
        self._occupied = boxes_by_image(labels, background.other_animals)
        self._settings = recipe.augmentation.model_copy(
            update={
                "flip": True,
                "shift": 0.35,
                "shift_chance": 1.0,
                "scale": (0.7, 1.4),
                "occlusion": 0.0,
                "field": 0.0,
            }
        )
        some = np.linspace(0, len(labels) - 1, min(len(labels), 100)).astype(int)
        share = np.median(
            [box_sizes(labels.boxes[row]).max() / max(images[labels.image_index[row]].shape) for row in some]
        )
        share = max(share, 0.005)
        self.input_side = int(max(min(ANIMAL_PIXELS / share, USUAL_SIDE), LEAST_PIXELS / share, 96))
        self._sigma = max(share * self.input_side / STRIDE / 8, 0.7)

    def batch(self, start: int, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        indices, windows = zip(*(self._choose_window(rng) for _ in range(count)), strict=True)
        transforms, _ = random_transforms(np.array(windows), WINDOW, self._settings, rng)
        jobs = list(zip(indices, transforms, strict=True))
        targets = [self._targets(self._neighbours[index], transform[None]) for index, transform in jobs]
        return {
            "crops": np.stack([cut_crop(self._images[index], transform, WINDOW) for index, transform in jobs]),
            "targets": np.array(targets, np.float32),
            "known": np.array([self._known(index, transform[None]) for index, transform in jobs], np.float32),
        }

    def _choose_window(self, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        """An image and a square in it. Some show what might pass for an animal, in an empty frame if there is one."""
        row, empty = rng.integers(len(self._labels)), rng.random() < EMPTY_SHARE
        from_empty_frame = empty and len(self._empty_images) > 0
        index = int(rng.choice(self._empty_images) if from_empty_frame else self._labels.image_index[row])
        height, width = self._images[index].shape[:2]
        side = max(width, height) * WINDOW.width / self.input_side
        centre = rng.random(2) * (width, height)
        if not empty and rng.random() < ON_AN_ANIMAL:
            centre = box_centres(self._labels.boxes[row])
        elif empty:
            centre = _distracting_spot(self._images[index], self._occupied[index], rng)
        return index, boxes_from(centre, np.array(side))

    def _targets(self, rows: np.ndarray, transform: np.ndarray) -> np.ndarray:
        """(5, h, w), as the finder gives them. Each cell describes the animal nearest to it."""
        if not len(rows):
            return np.zeros((5, *_CELLS.shape[1:]))
        boxes, keypoints = self._labels.boxes[rows], self._labels.keypoints[rows]
        around = boxes_around(keypoints)
        turned = (boxes_around(to_crop(keypoints, transform)) + 0.5) / STRIDE
        # A turned animal's box follows its keypoints, and keeps the margin that it had around them.
        step = STRIDE * np.sqrt(abs(np.linalg.det(transform[0, :, :2])))
        margin = (box_sizes(boxes) - box_sizes(around)).mean(-1, keepdims=True) / step
        offset = (to_crop(box_centres(boxes)[:, None], transform) - to_crop(box_centres(around)[:, None], transform))[
            :, 0
        ]
        offsets = (box_centres(turned) + offset / STRIDE)[..., None, None] - _CELLS
        distances = np.square(offsets).sum(1)
        nearest = distances.argmin(0)
        return np.concatenate(
            [
                np.exp(-0.5 * distances.min(0, keepdims=True) / self._sigma**2),
                np.take_along_axis(offsets, nearest[None, None], 0)[0],
                (box_sizes(turned) + margin)[nearest].transpose(2, 0, 1),
            ]
        )

    def _known(self, index: int, transform: np.ndarray) -> np.ndarray:
        """(h, w) False within the box of an animal that is not trained on."""
        boxes = self._other_animals[index][:, None]
        points = to_image(_CELLS.reshape(1, 2, -1).swapaxes(1, 2) * STRIDE - 0.5, transform)
        inside = ((points >= boxes[..., :2]) & (points <= boxes[..., 2:])).all(-1)
        return np.asarray(~inside.any(0).reshape(_CELLS.shape[1:]))

    def loss(self, forward: Forward, batch: Batch, rng: np.random.Generator) -> Tensor:
        images, _ = degrade(batch["crops"].permute(0, 3, 1, 2).float(), self._settings, rng)
        maps, targets = forward(images)["heatmaps"], batch["targets"]
        heat = targets[:, :1]
        # The square keeps the many easy background cells from drowning the few that matter.
        focus = (maps[:, :1].sigmoid() - heat).square() * torch.maximum(batch["known"][:, None], heat)
        centres = (F.binary_cross_entropy_with_logits(maps[:, :1], heat, reduction="none") * focus).sum()
        boxes = ((maps[:, 1:] - targets[:, 1:]).abs() * heat).sum()
        return (4 * centres + boxes / 4) / torch.clamp(heat.sum(), min=1)


def _distracting_spot(image: np.ndarray, animals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A point away from the (N, 4) animals, likelier the more it stands out. Plain ground has little to teach."""
    scale = _DETAIL_SIDE / max(image.shape[:2])
    size = np.maximum(np.round(np.array(image.shape[1::-1]) * scale), 1).astype(int)
    grey = cv2.cvtColor(resize(image, (size[0], size[1])), cv2.COLOR_RGB2GRAY)
    weights = np.square(cv2.Laplacian(grey, cv2.CV_64F)) + 1
    # Keypoints can lie well inside an animal, whose edge would then stand out most.
    around = boxes_from(box_centres(animals), 4 * box_sizes(animals).max(1, keepdims=True))
    for x1, y1, x2, y2 in (around * scale).clip(0).round().astype(int):
        weights[y1:y2, x1:x2] = 1e-6
    row, column = np.divmod(rng.choice(weights.size, p=weights.ravel() / weights.sum()), size[0])
    return np.array([column + 0.5, row + 0.5]) / scale
