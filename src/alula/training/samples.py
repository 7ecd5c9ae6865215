"""The animals to train on: joined from label files, split, and given boxes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.labels import ImageRef, Labels, outline_column
from alula.core.skeleton import Skeleton
from alula.formats.grouping import concatenate

HELD_OUT = 0.1


def usable(labels: Labels, boxes_suffice: bool = False) -> np.ndarray:
    """(N,) which animals have a keypoint to learn from. A teacher needs only a box."""
    return (labels.placed.any(1) | (boxes_suffice & np.isfinite(labels.boxes).all(1))) & labels.is_one_animal()


def join(files: Sequence[Labels], skeleton: Skeleton) -> Labels:
    """All files as one, matched by name. `label_file` tells where each animal came from."""
    # A column that any file lacks would be dropped from all.
    outlines = [outline_column([()] * len(each)) if each.outline is None else each.outline for each in files]
    whole = [replace(each, outline=own, iscrowd=each.is_crowd()) for each, own in zip(files, outlines, strict=True)]
    joined = concatenate([labels.renamed(skeleton) for labels in whole], Path("the labels"))
    joined.label_file = np.repeat(np.arange(len(files)), [len(labels) for labels in files])
    return joined


def split(labels: Labels, seed: int, keep_files: bool = False) -> tuple[Labels, Labels]:
    """Training and validation labels. With `keep_files`, no label file is held out whole."""
    held = _held_out(labels, seed)
    if keep_files:
        for file in np.unique(np.asarray(labels.label_file)):
            if held[rows := labels.label_file == file].all():
                held[rows] = _held_out(labels.select(rows), seed)
    return labels.select(~held), labels.select(held)


def _held_out(labels: Labels, seed: int) -> np.ndarray:
    """(N,) about a tenth. Whole videos are held out if there are several, since neighbouring frames look alike."""
    images = [labels.images[index] for index in labels.image_index]
    videos = [image.video or identity(image) for image in images]
    _, group, sizes = np.unique(videos, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or sizes.min() > len(labels) / 2 or sizes.max() > 0.95 * len(labels):
        _, group, sizes = np.unique([identity(image) for image in images], return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[sizes[order] <= len(labels) / 2]
    count = np.abs(np.cumsum(sizes[order]) - HELD_OUT * len(labels)).argmin() + 1 if len(order) else 0
    return np.isin(group, order[:count])


def with_boxes(labels: Labels) -> Labels:
    """A box for each animal. One made around a few close keypoints is grown to half the usual size."""
    boxes = labels.filled_boxes()
    sizes = box_sizes(boxes)
    least = np.nanmedian(sizes.max(-1)) / 2
    small = np.isnan(labels.boxes).any(-1) & (sizes.max(-1) < least)
    return replace(labels, boxes=np.where(small[:, None], boxes_from(box_centres(boxes), np.array(least)), boxes))


def boxes_by_image(*parts: Labels | None) -> list[np.ndarray]:
    """For each image that these labels share, the (N, 4) boxes of all their animals."""
    boxes = [[part.boxes[rows] for rows in part.rows_by_image()] for part in parts if part is not None]
    return [np.concatenate(of_image) for of_image in zip(*boxes, strict=True)]


def identity(image: ImageRef) -> str:
    """The same for one photo or frame in any label file."""
    return f"{image.path}#{image.frame}"
