"""The animals to train on: joined from label files, split, and given boxes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.labels import ImageRef, Labels
from alula.core.skeleton import Skeleton
from alula.formats.grouping import concatenate

HELD_OUT = 0.1


def usable(labels: Labels) -> np.ndarray:
    """(N,) which animals have a keypoint to learn from."""
    return np.isfinite(labels.keypoints).all(-1).any(1) & labels.is_one_animal()


def join(files: Sequence[Labels], skeleton: Skeleton) -> Labels:
    """All files as one, matched by name. `label_file` tells where each animal came from."""
    joined = concatenate([labels.renamed(skeleton) for labels in files], Path("the labels"))
    joined.label_file = np.repeat(np.arange(len(files)), [len(labels) for labels in files])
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
