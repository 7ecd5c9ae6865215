"""Teaching a pose network: its batches, its loss and its running score."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from alula.core.crops import cell_geometry, crop_transforms, cut_crop, to_image
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.metrics.pck import score_keypoints
from alula.metrics.truth import count_labels
from alula.nn.graph import HeatmapGraph
from alula.runtime.card import Card, read_card
from alula.runtime.pytorch.graphs import pose_graph
from alula.runtime.pytorch.weights import load_network
from alula.training.degrade import degrade
from alula.training.images import ImageStore
from alula.training.loop import Batch, Forward, Task
from alula.training.losses import Truth, extent_loss, gaussian_loss, softmax_loss, squared_error
from alula.training.outputs import Outputs
from alula.training.painting import Painter, Pictures, choose_painter
from alula.training.pasting import OWN_LAYER
from alula.training.pose_samples import PoseSamples, resized
from alula.training.recipe import Recipe
from alula.training.sources import Background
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
        background: Background | None = None,
    ) -> None:
        self._net, self._card, self._recipe, self._spec = net, card, recipe, card.preprocessing
        self.module = Outputs(net, self._spec)
        self.count, self.input_size = len(labels), (self._spec.height, self._spec.width)
        self._pictures = Pictures(labels, images)
        self._samples = PoseSamples(labels, self._pictures, background, recipe, self._spec)
        self._painter = Painter(self._pictures)
        self._watched = validation.select(np.random.default_rng(0).permutation(len(validation))[:WATCHED])
        self._watched_images = ImageStore(self._watched)
        self.scored_on = f"{count_labels(self._watched).points:,} points" if len(self._watched) else ""
        self._teacher: HeatmapGraph | None = None
        if teacher:
            self._learn_from(teacher)

    def _learn_from(self, folder: Path) -> None:
        card = read_card(folder)
        self._teacher_spec = spec = card.preprocessing
        if card.skeleton.names != self._card.skeleton.names or {card.decoder, self._card.decoder} != {"softmax"}:
            raise AlulaError(f"{folder}: a teacher needs the student's keypoints, and both need the softmax loss")
        if self._spec.width * spec.height != self._spec.height * spec.width:
            raise AlulaError(f"{folder}: a teacher's crops must have the shape of the student's")
        self._teacher = HeatmapGraph(load_network(folder), spec).requires_grad_(False)

    def prepare(self, device: torch.device) -> None:
        self._painter = choose_painter(self._pictures, self._samples.pictures_used, device, self._recipe.compile)
        if self._teacher is not None:
            self._teacher.to(device)
            if self._recipe.compile:
                self._teacher.compile()

    def batch(self, start: int, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        alone, layers, truth = self._samples.draw(start, count, rng)
        batch = truth | self._painter.sketch("crops", layers, self._spec)
        if self._teacher is not None:
            batch |= self._painter.sketch("clean", resized(alone, self._spec, self._teacher_spec), self._teacher_spec)
        return batch

    def loss(self, forward: Forward, batch: Batch, rng: np.random.Generator) -> Tensor:
        images, top = self._painter.paint("crops", batch, self._spec)
        images, covered = degrade(images, self._recipe.augmentation, rng)
        outputs = {name: maps.float() for name, maps in forward(images).items()}
        count, lesson = len(self._card.skeleton), self._lesson(batch)
        with torch.autocast(images.device.type, enabled=False):
            maps = outputs["heatmaps"]
            truth = self._truth(batch, covered | (top > OWN_LAYER), maps)
            levels = [outputs[name][:, :count] for name in ("heatmaps", "joints") if name in outputs]
            losses = [self._joint_loss(level, truth, lesson) for level in levels]
            if self._card.extent:
                corners = self._cells(batch["box"].view(-1, 2, 2), maps)
                losses.append(extent_loss(maps[:, count:], corners, ~batch["empty"], self._recipe.sigma))
            return torch.stack([*losses, *self._structure_losses(outputs, truth, batch)]).sum()

    def _lesson(self, batch: Batch) -> Tensor | None:
        """The teacher sees the clean crop, so the student learns to see through damage and past neighbours."""
        if self._teacher is None:
            return None
        clean, _ = self._painter.paint("clean", batch, self._teacher_spec)
        return self._teacher(clean.permute(0, 2, 3, 1))[:, : len(self._card.skeleton)]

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
        low, high = batch["box"][:, None].chunk(2, -1)
        sigma = (high - low).amax(-1, keepdim=True) * body.shape[3] / self._spec.width / 6
        return [
            squared_error(body, gaussians(self._cells((low + high) / 2, body), sigma, body), ~batch["empty"][:, None]),
            squared_error(parts, *part_maps(truth.points, truth.placed, part_bones(self._card.skeleton), parts)),
        ]

    def _cells(self, points: Tensor, maps: Tensor) -> Tensor:
        stride, offset = cell_geometry(self._spec, maps.shape[3], maps.shape[2])
        return torch.stack([(points[..., axis] - offset[axis]) / stride[axis] for axis in (0, 1)], -1)

    def _truth(self, batch: Batch, covered: Tensor, maps: Tensor) -> Truth:
        labelled, points = batch["points"].isfinite().all(-1), batch["points"].nan_to_num()
        x, y = (points[..., 0] + 0.5) / self._spec.width, (points[..., 1] + 0.5) / self._spec.height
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
