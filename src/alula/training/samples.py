"""The animals to train on: joined from label files, split, drawn in a repeatable order, with their images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.labels import ImageRef, Labels
from alula.core.skeleton import Skeleton
from alula.formats.grouping import concatenate, in_skeleton
from alula.media.sources import is_video, load_images

HELD_OUT = 0.1
MEMORY_BYTES = 4_000_000_000


def usable(labels: Labels) -> np.ndarray:
    """(N,) which animals have a keypoint to learn from."""
    return np.isfinite(labels.keypoints).all(-1).any(1) & labels.is_one_animal()


def official_split(labels: Labels, *names: str) -> Labels:
    """The first of these splits that a data set has. A file without splits counts as any of them."""
    if "split" not in labels.extras:
        return labels
    present = [name for name in names if name in labels.extras["split"]]
    return labels.select(np.isin(labels.extras["split"], present[:1]))


def join(files: Sequence[Labels], skeleton: Skeleton) -> Labels:
    """All files as one, matched by name. The `file` column tells where each animal came from."""
    joined = concatenate([in_skeleton(labels, skeleton) for labels in files], Path("the labels"))
    joined.extras["file"] = np.repeat(np.arange(len(files)), [len(labels) for labels in files])
    return joined


def split(labels: Labels, seed: int) -> tuple[Labels, Labels]:
    """Training and validation labels. Whole videos are held out if there are several, since neighbours look alike."""
    images = [labels.images[index] for index in labels.image_index]
    videos = [image.video or _identity(image) for image in images]
    _, group, sizes = np.unique(videos, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or sizes.min() > len(labels) / 2 or sizes.max() > 0.95 * len(labels):
        _, group, sizes = np.unique([_identity(image) for image in images], return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[sizes[order] <= len(labels) / 2]
    count = np.abs(np.cumsum(sizes[order]) - HELD_OUT * len(labels)).argmin() + 1 if len(order) else 0
    held = np.isin(group, order[:count])
    return labels.select(~held), labels.select(held)


def with_boxes(labels: Labels) -> Labels:
    """A box for each animal. One made around a few close keypoints is grown to half the usual size."""
    boxes = labels.filled_boxes()
    sizes = box_sizes(boxes)
    least = np.nanmedian(sizes.max(-1)) / 2
    small = np.isnan(labels.boxes).any(-1) & (sizes.max(-1) < least)
    return replace(labels, boxes=np.where(small[:, None], boxes_from(box_centres(boxes), np.array(least)), boxes))


def _identity(image: ImageRef) -> str:
    return f"{image.path}#{image.frame}"


class Order:
    """An endless shuffled sequence of rows that can be entered anywhere, so that a resumed run draws the same."""

    def __init__(self, files: np.ndarray, shares: Sequence[float] | None, seed: int) -> None:
        self._groups = [np.flatnonzero(files == file) for file in range(len(shares) if shares else files.max() + 1)]
        weights = np.array(shares or [len(group) for group in self._groups], float)
        self._counts = np.ceil(weights / weights.sum() * len(files) - 1e-9).astype(int)
        self._seed = seed
        self._epoch = lru_cache(4)(self._shuffle)

    def rows(self, start: int, count: int) -> np.ndarray:
        places = (divmod(position, int(self._counts.sum())) for position in range(start, start + count))
        return np.array([self._epoch(epoch)[place] for epoch, place in places])

    def _shuffle(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, epoch])
        drawn = [
            np.resize(rng.permutation(rows), count) for rows, count in zip(self._groups, self._counts, strict=True)
        ]
        return rng.permutation(np.concatenate(drawn))


class ImageStore:
    """Decoded images, kept while memory allows. Past that, photos are read again and video frames kept as PNG."""

    def __init__(self, labels: Labels) -> None:
        self._refs = labels.images
        self._kept: dict[int, np.ndarray] = {}
        self._bytes = 0
        frames = [int(index) for index in np.unique(labels.image_index) if is_video(self._refs[index].path)]
        for position, image in load_images([self._refs[index] for index in frames]):
            self._keep(
                frames[position], image if self._bytes < MEMORY_BYTES else cv2.imencode(".png", image)[1].ravel()
            )

    def __getitem__(self, index: int) -> np.ndarray:
        image = self._kept.get(index)
        if image is None:
            _, image = next(load_images([self._refs[index]]))
            if self._bytes < MEMORY_BYTES:
                self._keep(index, image)
        return image if image.ndim == 3 else np.asarray(cv2.imdecode(image, cv2.IMREAD_UNCHANGED))

    def _keep(self, index: int, image: np.ndarray) -> None:
        self._kept[index] = image
        self._bytes += image.nbytes
