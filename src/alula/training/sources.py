"""From a user's label files to what a run trains on, is scored on, and takes for background."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.skeleton import Skeleton
from alula.formats import load_labels
from alula.formats.grouping import first_split
from alula.metrics.truth import without_guesses
from alula.training.checks import check_labels
from alula.training.samples import identity, join, usable

LabelSource = str | Path | Labels

_DEEPLABCUT_FRAMES = "labeled-data"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Background:
    """What the training images show apart from the animals that are trained on."""

    empty_images: np.ndarray  # places in the joined `images`
    other_animals: Labels  # with a box and no usable keypoint, such as a crowd: neither a target nor background


def read_files(sources: Sequence[LabelSource], boxes_suffice: bool = False) -> dict[str, Labels]:
    """Checked labels, by a name that shows no more of the user's folders than it must."""
    files = {}
    for index, source in enumerate(sources):
        labels = source if isinstance(source, Labels) else load_labels(source)
        name = "labels" if isinstance(source, Labels) else Path(source).resolve().name
        problems = check_labels(labels)
        if boxes_suffice and np.isfinite(labels.boxes).any():
            problems = [problem for problem in problems if problem.kind != "empty"]
        for problem in problems:
            log.log(logging.DEBUG if problem.fatal else logging.WARNING, "%s: %s", name, problem.message)
        if fatal := [problem.message for problem in problems if problem.fatal]:
            raise AlulaError(f"{name if source is labels else source}: {'; '.join(fatal)}")
        files[f"{name} ({index + 1})" if name in files else name] = labels
    return files


def has_official_split(labels: Labels) -> bool:
    return labels.split is not None and bool({"val", "test"} & set(labels.split))


def usable_animals(
    files: dict[str, Labels],
    skeleton: Skeleton,
    splits: Sequence[str],
    keep_guesses: bool = False,
    boxes_suffice: bool = False,
) -> dict[str, Labels]:
    """Each file's animals that have labels, in the skeleton's order, from the first of the `splits` that it has."""
    chosen = {}
    for name, labels in files.items():
        if labels.split is not None:
            labels = labels.select(first_split(labels, *splits))
        labels = (labels if keep_guesses else without_guesses(labels)).renamed(skeleton)
        chosen[name] = labels.select(usable(labels, boxes_suffice))
        if not len(chosen[name]):
            raise AlulaError(
                f"{name}: has nothing to {splits[0]} on with any of these keypoints: {', '.join(skeleton.names)}"
            )
    return chosen


def find_background(files: dict[str, Labels], validation: dict[str, Labels], skeleton: Skeleton) -> Background:
    """The background of whole files, before any animal is held out or left out."""
    everything = [*files.values(), *validation.values()]
    occupied = {identity(labels.images[index]) for labels in everything for index in np.unique(labels.image_index)}
    empty, others = [], []
    for name, labels in files.items():
        empty.append(_marked_empty(name, labels, occupied))
        boxed = replace(labels, boxes=labels.filled_boxes())
        is_animal = (labels.is_one_animal() | labels.is_crowd()) & np.isfinite(boxed.boxes).all(1)
        others.append(boxed.select(is_animal & ~usable(without_guesses(labels).renamed(skeleton))))
    return Background(np.flatnonzero(np.concatenate(empty)), join(others, skeleton))


def _marked_empty(name: str, labels: Labels, occupied: set[str]) -> np.ndarray:
    """For each image, whether the file lists it without animals because it has none."""
    nothing = np.zeros(len(labels.images), bool)
    # A model may have missed an animal. An image without animals does not say which split it belongs to.
    if labels.has_confidence or has_official_split(labels):
        return nothing
    # DeepLabCut has a blank row for each frame that was extracted and is not labelled yet.
    empty = np.array(
        [identity(image) not in occupied and _DEEPLABCUT_FRAMES not in image.path.parts for image in labels.images]
    )
    if empty.sum() > len(empty) / 2:
        log.warning("%s: most images have no labels, so they count as not labelled yet, and not as empty", name)
        return nothing
    return empty
