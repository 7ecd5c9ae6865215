"""Cropping and running a model's graph, in the way that suits a device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from alula.core.crops import cut_crop
from alula.runtime.cache import fingerprint
from alula.runtime.card import WEIGHTS, Card

Job = tuple[np.ndarray, np.ndarray]  # an image, and its crop transforms
Runner = Callable[[Iterable[Job]], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Plan:
    """What to run."""

    folder: Path
    card: Card
    precision: str
    flip_test: bool
    decoded: bool  # keypoints and confidences, or else maps

    def graph(self, flip_test: bool, decoded: bool) -> Any:
        from alula.runtime.pytorch.graphs import load_graph

        graph = load_graph(self.folder, flip_test, self.precision == "int8")
        return graph if decoded else graph.heatmaps

    def flip_graph(self) -> Any:
        from alula.runtime.pytorch.graphs import flip_graph

        return flip_graph(self.card, self.decoded)


def cpu_runner(plan: Plan) -> Runner:
    """In a flip test the mirror image is a crop of its own, since two crops share the cores better than one does."""
    from alula.runtime.cpu import CpuGraph, Outputs

    spec, whole = plan.card.preprocessing, plan.decoded and not plan.flip_test
    card = plan.card.model_dump_json(include={"architecture", "options", "preprocessing", "decoder", "int8_ranges"})
    key = [fingerprint(plan.folder / WEIGHTS), card, plan.precision, whole]
    network = CpuGraph(key, partial(plan.graph, False, whole), (1, spec.height, spec.width, 3), plan.precision != "f32")

    @cache
    def average(shape: tuple[int, ...]) -> CpuGraph:
        key = [card, plan.card.skeleton.flip_order.tolist(), plan.decoded]
        return CpuGraph(key, plan.flip_graph, shape, half=False, dtype="float32")

    def flip_tested(crops: Iterable[np.ndarray]) -> Iterator[Outputs]:
        views = (view for crop in crops for view in (crop, cv2.flip(crop[0], 1)[None]))
        maps = (outputs[0] for outputs in network.map(views))
        for pair in zip(maps, maps, strict=True):
            both = np.concatenate(pair)
            yield average(both.shape)(both)

    def run(jobs: Iterable[Job]) -> Sequence[np.ndarray]:
        crops = (cut_crop(image, transform, spec)[None] for image, transforms in jobs for transform in transforms)
        outputs = flip_tested(crops) if plan.flip_test else network.map(crops)
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    return run


def torch_runner(plan: Plan, device: str, compile: bool) -> Runner:
    from alula.runtime.pytorch.gpu import TorchGraph
    from alula.runtime.pytorch.gpu_crops import cut_crops

    graph = TorchGraph(plan.graph(plan.flip_test, plan.decoded), device, plan.precision == "half", compile)
    return lambda jobs: graph.map_crops(cut_crops(*job, plan.card.preprocessing, graph.device) for job in jobs)
