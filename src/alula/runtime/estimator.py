"""Boxes in, keypoints out: one model on one device."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from alula.core.crops import crop_transforms, to_image
from alula.core.labels import Labels
from alula.media.sources import load_animals
from alula.runtime.card import read_card, require_int8
from alula.runtime.devices import choose_device, choose_precision, describe_device
from alula.runtime.runners import Job, Plan, Runner, cpu_runner, torch_runner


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
        self.precision = choose_precision(precision, self.device, self.card.int8_default, self.card.bf16_default)
        if self.precision == "int8":
            require_int8(self.card, folder)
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
        keypoints = np.full((len(labels), len(self.skeleton), 2), np.nan)
        confidence = np.zeros(keypoints.shape[:2], np.float32)
        order: list[int] = []

        def jobs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows, image in load_animals(labels, np.isfinite(boxes).all(-1)):
                order.extend(rows)
                yield image, boxes[rows]

        found = self._estimate(jobs())
        keypoints[order], confidence[order] = found
        return keypoints, confidence

    def heatmaps(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(N, K, h, w) raw maps over the crops of one or more boxes."""
        return self._heatmaps([(image, crop_transforms(np.asarray(boxes, float), self.card.preprocessing))])[0]

    def _estimate(self, jobs: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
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
        return self._runner(decoded=True)

    @cached_property
    def _heatmaps(self) -> Runner:
        return self._runner(decoded=False)

    def _runner(self, decoded: bool) -> Runner:
        plan = Plan(self.folder, self.card, self.precision, self.flip_test, decoded)
        return cpu_runner(plan) if self.device == "cpu" else torch_runner(plan, self.device, self._compile)
