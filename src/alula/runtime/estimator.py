"""Boxes in, keypoints out: one model on one device."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.crops import crop_transforms, cut_crop, to_image
from alula.core.errors import AlulaError
from alula.runtime.cache import fingerprint
from alula.runtime.devices import choose_device, choose_precision, describe_device
from alula.runtime.folder import WEIGHTS, read_card

Runner = Callable[[list[tuple[np.ndarray, np.ndarray]]], Sequence[np.ndarray]]

_PACKAGE = Path(__file__).parents[1]


class Estimator:
    """A pose network with its cropping and decoding. It is compiled on first use.

    Args:
        precision: `auto`, `f32`, `half` (bf16 on a CPU, fp16 on a GPU) or `int8`.
        flip_test: Average with the mirror image, at twice the cost. By default the card decides.
        compile: On a GPU, fuse kernels with `torch.compile`. Worth its minute or two only on long runs.
    """

    def __init__(
        self,
        folder: Path,
        device: str = "auto",
        precision: str = "auto",
        flip_test: bool | None = None,
        compile: bool = False,
    ) -> None:
        self.folder = Path(folder)
        self.card = read_card(self.folder)
        self.skeleton = self.card.skeleton
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device, self.card.int8_default)
        if self.precision == "int8" and not self.card.int8_ranges:
            raise AlulaError(f"{folder}: not calibrated for int8; run `alula calibrate` on it first")
        self.flip_test = self.card.flip_test if flip_test is None else flip_test
        self.description = f"{describe_device(self.device)}, {self.precision} precision"
        self._compile = compile

    def estimate(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, K, 2) keypoints and (N, K) confidences for the (N, 4) boxes in an RGB uint8 image."""
        return self.estimate_many([image], [boxes])

    def estimate_many(
        self, images: Iterable[np.ndarray], boxes_per_image: Iterable[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same for several images at once, joined in order."""
        jobs = self._jobs(images, boxes_per_image)
        if not jobs:
            return np.empty((0, len(self.skeleton), 2)), np.empty((0, len(self.skeleton)), np.float32)
        points, confidence = self._poses(jobs)
        return to_image(points, np.concatenate([transforms for _, transforms in jobs])), confidence

    def heatmaps(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(N, K, h, w) raw maps over the crops of one or more boxes."""
        return self._heatmaps(self._jobs([image], [boxes]))[0]

    def _jobs(self, images: Iterable[np.ndarray], boxes: Iterable[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        return [
            (image, crop_transforms(np.asarray(rows, float), self.card.preprocessing))
            for image, rows in zip(images, boxes, strict=True)
            if len(rows)
        ]

    @cached_property
    def _poses(self) -> Runner:
        return self._on_cpu(decoded=True) if self.device == "cpu" else self._on_torch(decoded=True)

    @cached_property
    def _heatmaps(self) -> Runner:
        return self._on_cpu(decoded=False) if self.device == "cpu" else self._on_torch(decoded=False)

    def _graph(self, decoded: bool) -> Any:
        from alula.runtime.graphs import load_graph

        graph = load_graph(self.folder, self.flip_test, self.precision == "int8")
        return graph if decoded else graph.heatmaps

    def _on_cpu(self, decoded: bool) -> Runner:
        from alula.runtime.cpu import CpuGraph, has_bf16

        spec = self.card.preprocessing
        shape = (1, spec.height, spec.width, 3)

        def convert() -> Any:
            from alula.runtime.conversion import to_openvino

            return to_openvino(self._graph(decoded), shape, shape)

        code = [*sorted(_PACKAGE.glob("nn/*.py")), _PACKAGE / "runtime/conversion.py", _PACKAGE / "core/crops.py"]
        key = [fingerprint(self.folder / WEIGHTS, *code), self.card.model_dump_json(), self.flip_test, self.precision]
        graph = CpuGraph([*key, decoded], convert, bf16=self.precision != "f32" and has_bf16())

        def run(jobs: list[tuple[np.ndarray, np.ndarray]]) -> Sequence[np.ndarray]:
            crops = (cut_crop(image, transform, spec)[None] for image, transforms in jobs for transform in transforms)
            if len(jobs) == len(jobs[0][1]) == 1:
                return graph(next(crops))
            return [np.concatenate(parts) for parts in zip(*graph.map(crops), strict=True)]

        return run

    def _on_torch(self, decoded: bool) -> Runner:
        from alula.runtime.gpu import TorchGraph, cut_crops

        graph = TorchGraph(self._graph(decoded), self.device, self.precision == "half", self._compile)
        return lambda jobs: graph.map_crops(cut_crops(*job, self.card.preprocessing, graph.device) for job in jobs)
