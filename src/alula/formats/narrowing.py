"""Leaving out what a format cannot hold, so that it does not pass for something else there."""

from dataclasses import replace

import numpy as np

from alula.core.labels import Labels, stated_sizes
from alula.core.poses import PlacedBy, State, Visibility
from alula.formats.dlc.landmarks import set_landmarks_apart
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
    if Holds.LANDMARKS not in holds and _has_landmark_rows(labels):
        notes.append(f"the unique bodyparts were left out, since {format} would take them for an animal")
        labels = set_landmarks_apart(labels)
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


def _has_landmark_rows(labels: Labels) -> bool:
    """An animal that a user happened to name as DeepLabCut names its landmarks shares keypoints with the others."""
    named = ~labels.is_one_animal() & ~labels.is_crowd()
    shared = labels.placed[named].any(0) & labels.placed[~named].any(0)
    return bool(named.any() and not named.all() and not shared.any())


def _outside(labels: Labels) -> np.ndarray:
    """(N, K) False where an image's size is unknown."""
    sizes = stated_sizes(labels.images)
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
