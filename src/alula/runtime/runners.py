"""Cropping and running a model's graph, in the way that suits a device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from alula.core.crops import cut_crop
from alula.runtime.card import Card
from alula.runtime.graph_file import HEATMAPS, UNMIRRORED, Graph, decoded_outputs
from alula.runtime.migration import open_pose_graph

Job = tuple[np.ndarray, np.ndarray]  # an image, and its crop transforms
Runner = Callable[[Iterable[Job]], Sequence[np.ndarray]]
MapStep = Callable[[np.ndarray], tuple[np.ndarray, ...]]  # takes the (1, K, h, w) maps of one crop


@dataclass(frozen=True)
class Plan:
    """What to run."""

    folder: Path
    card: Card
    precision: str
    flip_test: bool

    @cached_property
    def graph(self) -> Graph:
        return open_pose_graph(self.folder, self.card)


def cpu_runner(plan: Plan, decoded: bool) -> Runner:
    """Gives keypoints and confidences if `decoded`, or else maps.

    In a flip test the mirror image is a crop of its own, since two crops share the cores better than one does.
    """
    from alula.runtime.cpu import CpuGraph, Outputs

    spec = plan.card.preprocessing
    network = CpuGraph(
        plan.graph,
        outputs=decoded_outputs(plan.card) if decoded and not plan.flip_test else [HEATMAPS],
        shape=(1, spec.height, spec.width, 3),
        half=plan.precision != "f32",
        int8_ranges=plan.card.int8_ranges if plan.precision == "int8" else None,
    )
    unmirror, decode = _after_network(plan, [UNMIRRORED]), cpu_decoder(plan)

    def flip_tested(crops: Iterable[np.ndarray]) -> Iterator[Outputs]:
        views = (view for crop in crops for view in (crop, cv2.flip(crop[0], 1)[None]))
        maps = (outputs[0] for outputs in network.map(views))
        for plain, mirrored in zip(maps, maps, strict=True):
            mean = (plain + unmirror(mirrored)[0]) / 2
            yield decode(mean) if decoded else (mean,)

    def run(jobs: Iterable[Job]) -> Sequence[np.ndarray]:
        crops = (cut_crop(image, transform, spec)[None] for image, transforms in jobs for transform in transforms)
        outputs = flip_tested(crops) if plan.flip_test else network.map(crops)
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    return run


def cpu_decoder(plan: Plan) -> MapStep:
    """From maps to keypoints in crop pixels, and their confidences."""
    return _after_network(plan, decoded_outputs(plan.card))


def _after_network(plan: Plan, outputs: Sequence[str]) -> MapStep:
    """The part of the graph between its maps and `outputs`. It is compiled when the first maps show their size."""
    from alula.runtime.cpu import CpuGraph

    @cache
    def compiled(shape: tuple[int, ...]) -> CpuGraph:
        return CpuGraph(plan.graph, outputs, shape, start=HEATMAPS)

    return lambda maps: compiled(maps.shape)(maps)


def torch_runner(plan: Plan, decoded: bool, device: str, compile: bool) -> Runner:
    """The same as `cpu_runner`, on a PyTorch device."""
    from alula.runtime.pytorch.gpu import TorchGraph
    from alula.runtime.pytorch.gpu_crops import cut_crops
    from alula.runtime.pytorch.graphs import load_graph

    whole = load_graph(plan.folder, plan.flip_test)
    graph = TorchGraph(whole if decoded else whole.heatmaps, device, plan.precision == "half", compile)
    return lambda jobs: graph.map_crops(cut_crops(*job, plan.card.preprocessing, graph.device) for job in jobs)
