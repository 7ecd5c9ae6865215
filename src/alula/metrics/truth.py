"""Which points count as labels, and how many of them a score rests on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from alula.core.labels import Labels
from alula.core.poses import PlacedBy, State, Visibility

FEWEST_IMAGES = 20
"""With fewer, one image can move a share by more than 0.05."""


class LabelCount(NamedTuple):
    """Labelled points, and the animals and images that have any."""

    points: int
    animals: int
    images: int

    @classmethod
    def among(cls, scores: Mapping[str, Any]) -> "LabelCount":
        """The count that is stored beside some scores."""
        return cls(*(int(scores[name]) for name in cls._fields))

    @property
    def too_few(self) -> bool:
        return self.images < FEWEST_IMAGES

    def __str__(self) -> str:
        points, animals, images = (
            f"{count:,} {name.removesuffix('s') if count == 1 else name}" for name, count in self._asdict().items()
        )
        return f"{points} of {animals} on {images}"

    def caveat(self) -> str:
        """What to tell the reader of a score that rests on `too_few` labels."""
        return f"Too few labels for a reliable score: {self}. It takes {FEWEST_IMAGES} images or more"


def count_labels(labels: Labels) -> LabelCount:
    labelled = labels.placed.any(1)
    return LabelCount(int(labels.placed.sum()), int(labelled.sum()), len(np.unique(labels.image_index[labelled])))


def guesses(labels: Labels) -> np.ndarray:
    """(N, K) the points that a model was unsure of, or that were filled in. A person's point is never one."""
    return np.isin(labels.state, [State.INFERRED, State.FILLED]) & (labels.placed_by != PlacedBy.PERSON)


def without_guesses(labels: Labels) -> Labels:
    """The labels with each guess unlabelled. What is left is taken as true, so it has no confidence."""
    guessed = guesses(labels)
    return replace(
        labels,
        keypoints=np.where(guessed[..., None], np.nan, labels.keypoints),
        confidence=np.full(guessed.shape, np.nan),
        visibility=np.where(guessed, Visibility.UNLABELLED, labels.visibility).astype(np.int8),
    )
