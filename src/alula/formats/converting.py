"""From one label format to another."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.formats.frames import available, with_sizes
from alula.formats.loading import load_labels, without_predictions
from alula.formats.output import require_new
from alula.formats.registry import WRITERS, Holds
from alula.formats.saving import output_path, save_labels


class Conversion(NamedTuple):
    path: Path
    labels: Labels
    notes: list[str]  # what was missing, or left out


def convert_labels(
    source: str | Path,
    out: str | Path,
    format: str,
    skeleton: str | Path | Skeleton | None = None,
    images: str | Path | None = None,
    split: str | None = None,
    predictions: bool = False,
    blank_is_hidden: bool = False,
) -> Conversion:
    """Read `source` as `load_labels` does and write it to `out`, which must not exist yet.

    `blank_is_hidden` says that keypoints without a label were left blank because they could not be seen.
    """
    path = output_path(out, format)
    writer = WRITERS[format]
    for target in (path, *writer.companions(path)):
        require_new(target)
    labels = load_labels(source, skeleton, images, split, predictions=True)
    notes = []
    # Formats that training reads cannot tell a model's guesses from a user's labels.
    if labels.draft is not None and not predictions and Holds.DRAFTS not in writer.holds:
        notes.append(f"{labels.draft.sum():,} predictions were left out; --predictions keeps them")
        labels = without_predictions(labels)
    if blank_is_hidden:
        blank = labels.visibility == Visibility.UNLABELLED
        labels = replace(labels, visibility=np.where(blank, Visibility.HIDDEN, labels.visibility).astype(np.int8))
    if lost := [image.path for image, found in zip(labels.images, available(labels.images), strict=True) if not found]:
        notes.append(f"{len(set(lost)):,} image or video files were not found, such as {lost[0]}; see --images")
    if Holds.HIDDEN not in writer.holds and (hidden := (labels.visibility == Visibility.HIDDEN).sum()):
        notes.append(f"{hidden:,} hidden keypoints became blank, since {format} cannot tell them from unlabelled ones")
    if Holds.OUTSIDE not in writer.holds:
        from alula.formats.yolo.writing import fits

        labels = with_sizes(labels)
        if outside := (np.isfinite(labels.keypoints[..., 0]) & ~fits(labels)).sum():
            notes.append(f"{outside:,} keypoints outside their images became blank, since YOLO refuses them")
    return Conversion(save_labels(labels, path, format), labels, notes)
