"""Which keypoints are wings, head and tail, going by their names."""

import re

import numpy as np

from alula.core.skeleton import Skeleton

FRONT = ("bill_tip", "beak", "mouth_front_top", "bill", "snout", "nose", "head")
REAR = ("tail_tip", "tail_end_back", "tail", "tail_base", "abdomen")
SKULL = ("bill_base", "crown", "head", "nape", "neck", "thorax")


def named(skeleton: Skeleton, names: tuple[str, ...]) -> np.ndarray:
    """The positions of those of `names` that the skeleton has, in that order."""
    found = skeleton.indices(names)
    return found[found >= 0]


def wing_mask(skeleton: Skeleton) -> np.ndarray:
    """(K,) the keypoints that have "wing" in their name, or in the name of their part."""
    members = {name for part, names in skeleton.parts.items() if "wing" in part.lower() for name in names}
    return np.array(["wing" in name.lower() or name in members for name in skeleton.names])


def paired(skeleton: Skeleton, organ: str) -> np.ndarray:
    """The left and right keypoint of an organ, such as `left_ear` and `right_ear`; empty if there are none."""
    pattern = re.compile(rf"(left|l)?[\W_]*{organ}[\W_]*(left|l)?", re.IGNORECASE)
    return skeleton.indices(next((pair for pair in skeleton.pairs if pattern.fullmatch(pair[0])), ()))


def joint_name(skeleton: Skeleton, joint: np.ndarray) -> str:
    return "-".join(skeleton.names[index] for index in joint)
