"""What each keypoint is on the body, as guessed from its name where a skeleton does not say."""

import re
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from alula.core.skeleton import Skeleton

Role = Literal["front", "head", "eyes", "ears", "wings", "tail"]
"""`front` is the tip of the head, and `head` a point on the skull behind it. Those and `tail` list the best first."""

_USUAL_NAMES = {
    "front": ("bill_tip", "beak", "mouth_front_top", "bill", "snout", "nose", "head"),
    "head": ("bill_base", "crown", "head", "nape", "neck", "thorax"),
    "tail": ("tail_tip", "tail_end_back", "tail", "tail_base", "abdomen"),
}


def guess_role(skeleton: "Skeleton", role: Role) -> list[str]:
    """The keypoints whose names suggest the role."""
    if role == "wings":
        in_a_wing = {name for part, names in skeleton.parts.items() if "wing" in part.lower() for name in names}
        return [name for name in skeleton.names if "wing" in name.lower() or name in in_a_wing]
    if role in ("eyes", "ears"):
        left_one = re.compile(rf"(left|l)?[\W_]*{role.removesuffix('s')}[\W_]*(left|l)?", re.IGNORECASE)
        return next((list(pair) for pair in skeleton.pairs if left_one.fullmatch(pair[0])), [])
    return [skeleton.names[index] for index in skeleton.indices(_USUAL_NAMES[role]) if index >= 0]
