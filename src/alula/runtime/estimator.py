"""Boxes in, keypoints out: one model on one device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.crops import crop_transforms, cut_crop, to_image
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.media.sources import load_images
from alula.runtime.cache import fingerprint
from alula.runtime.devices import choose_device, choose_precision, describe_device
from alula.runtime.folder import WEIGHTS, read_card

Job = tuple[np.ndarray, np.ndarray]  # an image, and its boxes or their crop transforms
Runner = Callable[[Iterable[Job]], Sequence[np.ndarray]]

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
        return self._estimate(zip(images, boxes_per_image, strict=True))

    def estimate_labelled(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """The same for each labelled animal's box, in the labels' row order. NaN where there is no box."""
        boxes = labels.filled_boxes()
        groups = [rows[np.isfinite(boxes[rows]).all(-1)] for rows in labels.rows_by_image()]
        used = [index for index, rows in enumerate(groups) if len(rows)]
        keypoints = np.full((len(labels), len(self.skeleton), 2), np.nan)
        confidence = np.zeros(keypoints.shape[:2], np.float32)
        order: list[np.ndarray] = []

        def jobs() -> Iterator[Job]:
            for position, image in load_images([labels.images[index] for index in used]):
                order.append(groups[used[position]])
                yield image, boxes[order[-1]]

        if used:
            found = self._estimate(jobs())
            keypoints[np.concatenate(order)], confidence[np.concatenate(order)] = found
        return keypoints, confidence

    def heatmaps(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(N, K, h, w) raw maps over the crops of one or more boxes."""
        return self._heatmaps([(image, crop_transforms(np.asarray(boxes, float), self.card.preprocessing))])[0]

    def _estimate(self, jobs: Iterable[Job]) -> tuple[np.ndarray, np.ndarray]:
        """Images are let go as they are cropped, so a generator of any length will do."""
        transforms: list[np.ndarray] = []

        def framed() -> Iterator[Job]:
            for image, boxes in jobs:
                if len(boxes):
                    transforms.append(crop_transforms(np.asarray(boxes, float), self.card.preprocessing))
                    yield image, transforms[-1]

        pending = framed()
        if (first := next(pending, None)) is None:
            return np.empty((0, len(self.skeleton), 2)), np.empty((0, len(self.skeleton)), np.float32)
        points, confidence = self._poses(chain([first], pending))
        return to_image(points, np.concatenate(transforms)), confidence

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
        traced = self.card.model_dump_json(
            include={"architecture", "options", "preprocessing", "decoder", "int8_ranges"}
        )
        mirror = self.skeleton.flip_order.tolist() if self.flip_test else None
        key = [fingerprint(self.folder / WEIGHTS, *code), traced, mirror, self.precision, decoded]
        graph = CpuGraph(key, convert, bf16=self.precision != "f32" and has_bf16())

        def run(jobs: Iterable[Job]) -> Sequence[np.ndarray]:
            crops = (cut_crop(image, transform, spec)[None] for image, transforms in jobs for transform in transforms)
            first = list(islice(crops, 2))
            if len(first) == 1:
                return graph(first[0])
            return [np.concatenate(parts) for parts in zip(*graph.map(chain(first, crops)), strict=True)]

        return run

    def _on_torch(self, decoded: bool) -> Runner:
        from alula.runtime.gpu import TorchGraph, cut_crops

        graph = TorchGraph(self._graph(decoded), self.device, self.precision == "half", self._compile)
        return lambda jobs: graph.map_crops(cut_crops(*job, self.card.preprocessing, graph.device) for job in jobs)
