"""Leaving out what a format cannot hold, so that it does not pass for something else there."""

from dataclasses import replace

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import PlacedBy, State, Visibility
from alula.formats.frames import with_sizes
from alula.formats.grouping import keep_animals
from alula.formats.registry import WRITERS, Holds

_EDGE_TOLERANCE = 0.01  # of an image's size; Ultralytics rejects the whole image for a point further out


def narrow(labels: Labels, format: str) -> tuple[Labels, list[str]]:
    """What can be written in a format, and a note on each thing that cannot."""
    holds, notes = WRITERS[format].holds, []
    if Holds.CROWDS not in holds and (crowds := labels.is_crowd()).any():
        notes.append(f"{crowds.sum():,} crowd regions were left out, since {format} would take them for animals")
        labels = keep_animals(labels, ~crowds)
    if Holds.LANDMARKS not in holds and (landmarks := ~labels.is_one_animal() & ~labels.is_crowd()).any():
        notes.append(f"the unique bodyparts were left out, since {format} would take them for an animal")
        labels = _without_landmarks(labels, landmarks)
    if Holds.HIDDEN not in holds and (hidden := (labels.visibility == Visibility.HIDDEN).sum()):
        notes.append(f"{hidden:,} hidden keypoints became blank, since {format} cannot tell them from unlabelled ones")
    if Holds.CONFIDENCE not in holds:
        guessed = labels.placed & (labels.placed_by != PlacedBy.PERSON) & (labels.state != State.SEEN)
        if guessed.any():
            notes.append(f"{guessed.sum():,} guessed keypoints became blank, since {format} would take them for labels")
            labels = _blanked(labels, guessed)
    if Holds.OUTSIDE not in holds:
        labels = with_sizes(labels)
        if (outside := _outside(labels)).any():
            notes.append(f"{outside.sum():,} keypoints outside their images became blank, since {format} refuses them")
            labels = _blanked(labels, outside)
    return labels, notes


def _without_landmarks(labels: Labels, landmarks: np.ndarray) -> Labels:
    """The animals alone, without the keypoints that only the arena has."""
    kept = labels.placed[~landmarks].any(0) | ~labels.placed[landmarks].any(0)
    if not kept.any():
        raise AlulaError("the labels have only unique bodyparts, and no animal to write")
    animals = labels.select(~landmarks)
    return animals if kept.all() else animals.renamed(labels.skeleton.part(kept))


def _outside(labels: Labels) -> np.ndarray:
    """(N, K) False where an image's size is unknown."""
    sizes = np.array([(image.width, image.height) for image in labels.images], float).reshape(-1, 2)
    shares = labels.keypoints / sizes[labels.image_index, None]
    return np.asarray(((shares < -_EDGE_TOLERANCE) | (shares > 1 + _EDGE_TOLERANCE)).any(-1))


def _blanked(labels: Labels, points: np.ndarray) -> Labels:
    """The labels without an (N, K) mask of points. An animal keeps the box that it had with them."""
    return replace(
        labels,
        boxes=labels.filled_boxes(),
        keypoints=np.where(points[..., None], np.nan, labels.keypoints),
        visibility=np.where(points, Visibility.UNLABELLED, labels.visibility).astype(np.int8),
    )
