"""From one label format to another."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.formats.frames import available
from alula.formats.loading import load_labels, without_predictions
from alula.formats.narrowing import narrow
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
    """Read labels or predictions in one format, and write them in another. Nothing that exists is replaced.

    Args:
        source: What `load_labels` reads. `skeleton`, `images` and `split` are as there.
        out: A new file, or a new or empty folder. A format that is one file may also go into a folder in use.
        format: One of `alula.formats.FORMATS`.
        predictions: Whether to keep a model's poses from a SLEAP project that also has a person's, even if the format
            cannot tell the two apart.
        blank_is_hidden: Whether keypoints without a label were left blank because they could not be seen.

    Returns:
        The `path` that was written, the `labels` in it, and `notes` on missing images and on what the format could
        not hold, such as crowds, unique bodyparts, or a model's guesses.

    Raises:
        AlulaError: `source` cannot be read, or something that would be written exists already. No file is left behind.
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
    labels, losses = narrow(labels, format)
    return Conversion(save_labels(labels, path, format), labels, notes + losses)
