"""What a reader of another tool's model hands back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from alula.core.skeleton import Skeleton, load_skeleton

ANIMAL_KINGDOM = "animal-kingdom"


@dataclass
class ForeignModel:
    tensors: dict[str, Tensor]  # under our names
    architecture: str
    options: dict[str, Any]
    settings: dict[str, Any]  # the card's preprocessing, decoder and flip_test
    skeleton: Skeleton | None  # None where the file does not tell
    notes: list[str] = field(default_factory=list)  # what had to be assumed
    named: bool = True  # False where the skeleton is a guess


def animal_kingdom_skeleton(category: str | None) -> Skeleton:
    """Animal Kingdom's keypoints for one class of animal, or None for a mix. Only birds get wings and the 3D prior."""
    bird = load_skeleton(ANIMAL_KINGDOM)
    if category == bird.category:
        return bird
    parts = {part.replace("wing", "arm"): names for part, names in bird.parts.items()}
    return bird.model_copy(update={"category": category, "parts": parts, "prior": None})


def rename(tensors: Mapping[str, Tensor], rules: Sequence[tuple[str, str]]) -> dict[str, Tensor]:
    """Apply each regular expression and its replacement, in order, to each name."""
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    return renamed


def count_layers(tensors: Mapping[str, Tensor], prefix: str) -> int:
    """How many numbered layers lie under `prefix`."""
    return len({name.removeprefix(prefix).split(".")[0] for name in tensors if name.startswith(prefix)})


def keep_outputs(tensors: dict[str, Tensor], keypoints: Sequence[int]) -> None:
    """Cut the head down to these keypoints, in this order."""
    for name in ("head.weight", "head.bias"):
        tensors[name] = tensors[name][list(keypoints)]
