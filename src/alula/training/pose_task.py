"""Teaching a pose network: its batches, its loss and its running score."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from alula.core.boxes import box_centres, box_sizes
from alula.core.crops import cell_geometry, crop_transforms, cut_crop, to_crop, to_image
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.metrics.pck import score_keypoints
from alula.metrics.truth import count_labels
from alula.nn.graph import HeatmapGraph
from alula.runtime.card import Card, read_card
from alula.runtime.pytorch.graphs import pose_graph
from alula.runtime.pytorch.weights import load_network
from alula.training.augment import background_box, half_body_boxes, random_transforms
from alula.training.degrade import degrade
from alula.training.images import ImageStore
from alula.training.loop import Batch, Forward, Task
from alula.training.losses import Truth, gaussian_loss, softmax_loss, squared_error
from alula.training.order import Order
from alula.training.outputs import Outputs
from alula.training.recipe import Recipe
from alula.training.samples import boxes_by_image
from alula.training.targets import gaussians, part_bones, part_maps

WATCHED = 128  # validation animals scored during the run; all are scored at its end


class PoseTask(Task):
    def __init__(
        self,
        net: nn.Module,
        card: Card,
        recipe: Recipe,
        labels: Labels,
        images: ImageStore,
        validation: Labels,
        teacher: Path | None,
        other_animals: Labels | None = None,
    ) -> None:
        self.module = Outputs(net, card.preprocessing)
        self.count, self.input_size = len(labels), (card.preprocessing.height, card.preprocessing.width)
        self._net, self._card, self._recipe, self._labels, self._images = net, card, recipe, labels, images
        self._order = Order(np.asarray(labels.label_file), recipe.shares, recipe.seed)
        self._occupied = boxes_by_image(labels, other_animals)
        self._flip_order = card.skeleton.flip_order
        self._upper = np.isin(card.skeleton.names, card.skeleton.upper)
        self._watched = validation.select(np.random.default_rng(0).permutation(len(validation))[:WATCHED])
        self._watched_images = ImageStore(self._watched)
        self.scored_on = f"{count_labels(self._watched).points:,} points" if len(self._watched) else ""
        self._cut = card.preprocessing
        self._teacher: HeatmapGraph | None = None
        if teacher:
            self._learn_from(teacher)

    def _learn_from(self, folder: Path) -> None:
        card, own = read_card(folder), self._card.preprocessing
        # Crops are cut at the teacher's size, and resized for the student.
        self._cut = card.preprocessing.model_copy(update={"padding": own.padding})
        if card.skeleton.names != self._card.skeleton.names or {card.decoder, self._card.decoder} != {"softmax"}:
            raise AlulaError(f"{folder}: a teacher needs the student's keypoints, and both need the softmax loss")
        if own.width * self._cut.height != own.height * self._cut.width:
            raise AlulaError(f"{folder}: a teacher's crops must have the shape of the student's")
        self._teacher = HeatmapGraph(load_network(folder), self._cut).requires_grad_(False)

    def prepare(self, device: torch.device) -> None:
        if self._teacher is not None:
            self._teacher.to(device)
            if self._recipe.compile:
                self._teacher.compile()

    def batch(self, start: int, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        labels, settings = self._labels, self._recipe.augmentation
        rows = self._order.rows(start, count)
        images = [self._images[index] for index in labels.image_index[rows]]
        keypoints, visibility, boxes = labels.keypoints[rows], labels.visibility[rows], labels.boxes[rows]
        framed = half_body_boxes(boxes, keypoints, self._upper, settings.half_body, rng)
        transforms, mirrored = random_transforms(framed, self._cut, settings, rng)
        empty = np.zeros(count, bool)
        for index in np.flatnonzero(rng.random(count) < settings.empty):
            animals = self._occupied[labels.image_index[rows[index]]]
            if (box := background_box(animals, images[index].shape[1::-1], rng)) is not None:
                transforms[index] = crop_transforms(box[None], self._cut.model_copy(update={"padding": 1.0}))[0]
                keypoints[index], empty[index] = np.nan, True
        for array in (keypoints, visibility):
            array[mirrored] = array[mirrored][:, self._flip_order]
        steps = np.sqrt(np.abs(np.linalg.det(transforms[:, :, :2])))
        return {
            "crops": np.stack([cut_crop(*job, self._cut) for job in zip(images, transforms, strict=True)]),
            "points": to_crop(keypoints, transforms).astype(np.float32),
            "visibility": visibility,
            "empty": empty,
            "centre": to_crop(box_centres(boxes)[:, None], transforms).astype(np.float32),
            "side": (box_sizes(boxes).max(-1) / steps).astype(np.float32),
        }

    def loss(self, forward: Forward, batch: Batch, rng: np.random.Generator) -> Tensor:
        images = batch["crops"].permute(0, 3, 1, 2).float()
        if images.shape[2:] != self.input_size:
            images = F.interpolate(images, self.input_size, mode="bilinear", antialias=True)
        images, covered = degrade(images, self._recipe.augmentation, rng)
        outputs = {name: maps.float() for name, maps in forward(images).items()}
        # The teacher sees the clean crop, so the student learns to see through the damage.
        lesson = None if self._teacher is None else self._teacher(batch["crops"])
        with torch.autocast(images.device.type, enabled=False):
            truth = self._truth(batch, covered, outputs["heatmaps"])
            losses = [
                self._joint_loss(outputs[name], truth, lesson) for name in ("heatmaps", "joints") if name in outputs
            ]
            return torch.stack([*losses, *self._structure_losses(outputs, truth, batch)]).sum()

    def _joint_loss(self, maps: Tensor, truth: Truth, lesson: Tensor | None) -> Tensor:
        recipe = self._recipe
        if recipe.loss == "mse":
            return gaussian_loss(maps, truth, recipe.sigma, rounded=self._card.decoder == "quarter")
        return softmax_loss(maps, truth, recipe.sigma, lesson, recipe.teacher_weight)

    def _structure_losses(self, outputs: dict[str, Tensor], truth: Truth, batch: Batch) -> list[Tensor]:
        """The hierarchical network's body and part levels."""
        if "body" not in outputs:
            return []
        body, parts = outputs["body"], outputs["parts"]
        sigma = batch["side"][:, None, None] * body.shape[3] / self._cut.width / 6
        return [
            squared_error(body, gaussians(self._cells(batch["centre"], body), sigma, body), ~batch["empty"][:, None]),
            squared_error(parts, *part_maps(truth.points, truth.placed, part_bones(self._card.skeleton), parts)),
        ]

    def _cells(self, points: Tensor, maps: Tensor) -> Tensor:
        stride, offset = cell_geometry(self._cut, maps.shape[3], maps.shape[2])
        return torch.stack([(points[..., axis] - offset[axis]) / stride[axis] for axis in (0, 1)], -1)

    def _truth(self, batch: Batch, covered: Tensor, maps: Tensor) -> Truth:
        labelled, points = batch["points"].isfinite().all(-1), batch["points"].nan_to_num()
        x, y = (points[..., 0] + 0.5) / self._cut.width, (points[..., 1] + 0.5) / self._cut.height
        placed = labelled & (x > 0) & (x < 1) & (y > 0) & (y < 1)
        height, width = covered.shape[1:]
        pixels = ((y * height).long() * width + (x * width).long()) * placed
        visibility = batch["visibility"]
        return Truth(
            points=self._cells(points, maps),
            placed=placed,
            visible=visibility == Visibility.VISIBLE,
            hidden=(visibility == Visibility.HIDDEN) | (visibility == Visibility.OCCLUDED),
            removed=torch.where(placed, covered.flatten(1).gather(1, pixels), labelled) | batch["empty"][:, None],
        )

    def score(self, device: torch.device) -> dict[str, float]:
        labels, spec = self._watched, self._card.preprocessing
        if not len(labels):
            return {}
        transforms = crop_transforms(labels.boxes, spec)
        jobs = zip(labels.image_index, transforms, strict=True)
        crops = torch.from_numpy(np.stack([cut_crop(self._watched_images[index], move, spec) for index, move in jobs]))
        graph = pose_graph(self._net, self._card).to(device)
        points = torch.cat([graph(part.to(device))[0] for part in crops.split(self._recipe.batch)]).cpu().numpy()
        scores = score_keypoints(labels, to_image(points, transforms))
        return {name: scores[name] for name in ("pck@0.05", "pck@0.1", "median_error_px") if name in scores}
