"""Boxes in, keypoints out: one model on one device."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.crops import Preprocessing, cell_geometry, crop_transforms, to_crop, to_image
from alula.core.labels import Labels
from alula.media.sources import load_animals
from alula.runtime.card import read_card, require_int8
from alula.runtime.devices import choose_device, choose_precision, describe_device
from alula.runtime.runners import Job, MapStep, Plan, Runner, cpu_decoder, cpu_runner, torch_runner

SIX_SCALES = np.array([1.0, 0.8, 0.9, 1.1, 1.2, 1.3])  # the first is the grid on which all are averaged


class Estimates(NamedTuple):
    """What a pose network sees in N crops, in the image's pixels."""

    keypoints: np.ndarray  # (N, K, 2)
    confidence: np.ndarray  # (N, K)
    extent: np.ndarray  # (N, 4) the animal's box, as far as the crop shows it; NaN if the network gives none
    presence: np.ndarray  # (N,) the chance that an animal is there; NaN likewise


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
        return self._estimate(zip(images, boxes_per_image, strict=True))[:2]

    def locate(self, image: np.ndarray, boxes: np.ndarray) -> Estimates:
        """As `estimate`, with each animal's extent and presence."""
        return self._estimate([(image, boxes)])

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
        keypoints[order], confidence[order] = found[:2]
        return keypoints, confidence

    def estimate_at_six_scales(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `estimate`, from the mean of the heatmaps of six sizes of each box, which MPII's benchmark allows."""
        spec = self.card.preprocessing
        keypoints = np.empty((len(boxes), len(self.skeleton), 2))
        confidence = np.empty(keypoints.shape[:2])
        for row, box in enumerate(np.asarray(boxes, float)):
            scaled = boxes_from(box_centres(box), box_sizes(box) * SIX_SCALES[:, None])
            transforms = crop_transforms(scaled, spec)
            [maps] = self._heatmaps([(image, transforms)])
            points, scores, *_ = self._decode(_mean_on_first_grid(maps, transforms, spec))
            keypoints[row], confidence[row] = to_image(points, transforms[:1])[0], scores[0]
        return keypoints, confidence.clip(0, 1)

    def heatmaps(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(N, K, h, w) raw maps over the crops of one or more boxes."""
        [maps] = self._heatmaps([(image, crop_transforms(np.asarray(boxes, float), self.card.preprocessing))])
        return maps[:, : len(self.skeleton)]

    def _estimate(self, jobs: Iterable[tuple[np.ndarray, np.ndarray]]) -> Estimates:
        """Images are let go as they are cropped, so a generator of any length will do."""
        transforms: list[np.ndarray] = []

        def framed() -> Iterator[Job]:
            for image, boxes in jobs:
                if len(boxes):
                    transforms.append(crop_transforms(np.asarray(boxes, float), self.card.preprocessing))
                    yield image, transforms[-1]

        pending = framed()
        if (first := next(pending, None)) is None:
            count = len(self.skeleton)
            return Estimates(np.empty((0, count, 2)), np.empty((0, count), np.float32), np.empty((0, 4)), np.empty(0))
        points, confidence, *extent = self._poses(chain([first], pending))
        corners, presence = extent or (np.full((len(points), 2, 2), np.nan), np.full(len(points), np.nan))
        joined = np.concatenate(transforms)
        return Estimates(to_image(points, joined), confidence, to_image(corners, joined).reshape(-1, 4), presence)

    @cached_property
    def _poses(self) -> Runner:
        return self._runner(decoded=True)

    @cached_property
    def _heatmaps(self) -> Runner:
        return self._runner(decoded=False)

    @cached_property
    def _decode(self) -> MapStep:
        return cpu_decoder(self._plan)

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.folder, self.card, self.precision, self.flip_test)

    def _runner(self, decoded: bool) -> Runner:
        if self.device == "cpu":
            return cpu_runner(self._plan, decoded)
        return torch_runner(self._plan, decoded, self.device, self._compile)


def _mean_on_first_grid(maps: np.ndarray, transforms: np.ndarray, spec: Preprocessing) -> np.ndarray:
    """The (1, K, h, w) mean of several crops' maps at the first crop's cells, each of which counts where it reaches."""
    from scipy.ndimage import map_coordinates

    height, width = maps.shape[2:]
    stride, offset = map(np.array, cell_geometry(spec, width, height))
    cells = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).reshape(1, -1, 2)
    sources = (to_crop(to_image(cells * stride + offset, transforms[:1]), transforms) - offset) / stride
    covered = ((sources >= -0.5) & (sources <= [width - 0.5, height - 0.5])).all(-1)
    total = np.zeros((maps.shape[1], height * width), np.float32)
    for crop_maps, (x, y), counts in zip(maps, sources.swapaxes(1, 2), covered, strict=True):
        total += counts * np.stack([map_coordinates(each, [y, x], order=1, mode="nearest") for each in crop_maps])
    return (total / covered.sum(0)).astype(np.float32).reshape(1, -1, height, width)
