"""What sets the checkpoints of ViTPose's own repository, a fork of MMPose 0.x, apart from MMPose's."""

import re
from pathlib import Path

from torch import Tensor

from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton
from alula.runtime.importing.vit import drop, fold_class_position, keep_expert

# The data sets of ViTPose+, in the order of its experts. COCO has the main head, and each other an associate one.
_EXPERTS = ("coco", "aic", "mpii", "ap10k", "apt36k", "wholebody")
_ASSOCIATE = "associate_keypoint_heads."
_ANIMALS = re.compile(r"ap.?10k|apt.?36k|animal", re.IGNORECASE)
_WITHOUT_UDP = re.compile(rf"{_ANIMALS.pattern}|aic|crowdpose|wholebody", re.IGNORECASE)


def is_original(stored: dict[str, Tensor]) -> bool:
    return "backbone.last_norm.weight" in stored


def make_plain(stored: dict[str, Tensor], path: Path, wanted: Skeleton | None) -> str | None:
    """Leave one head and no expert in `stored`. For a ViTPose+, returns a text that names that head's data set.

    The name of the `wanted` skeleton picks the head.
    """
    fold_class_position(stored)
    if not any(".experts." in name for name in stored):
        drop(stored, _ASSOCIATE)
        return None
    # The repository's `model_split.py` joins an expert, leaves the others in, and names the file after the data set.
    if len(stored["backbone.blocks.0.mlp.fc2.bias"]) == len(stored["backbone.last_norm.weight"]):
        drop(stored, ".experts.")
        drop(stored, _ASSOCIATE)
        return path.stem
    data_set = wanted.name if wanted and wanted.name in _EXPERTS else "coco"
    if expert := _EXPERTS.index(data_set):
        prefix = f"{_ASSOCIATE}{expert - 1}."
        head = {name.replace(prefix, "keypoint_head."): tensor for name, tensor in stored.items() if prefix in name}
        if not head or wanted is None:
            raise AlulaError(f"{path}: has no head for {data_set}")
        stored |= head
        for name in ("keypoint_head.final_layer.weight", "keypoint_head.final_layer.bias"):
            stored[name] = stored[name][: len(wanted)]  # a head may have spare outputs
    keep_expert(stored, expert)
    drop(stored, _ASSOCIATE)
    return data_set


def names_animals(label: str) -> bool:
    """Whether the text names one of the animal data sets, which have 17 keypoints as COCO has."""
    return bool(_ANIMALS.search(label))


def uses_udp(label: str) -> bool:
    """Whether the repository's config for the data set that the text names has UDP, as COCO's and MPII's do."""
    return not _WITHOUT_UDP.search(label)
