"""A vision transformer's weights, from the names that transformers gives them to ours."""

import torch
from torch import Tensor

from alula.runtime.importing.foreign import rename

_NAMES = [
    (r"^vit\.", ""),
    (r"embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"embeddings\.position_embeddings", "pos_embed"),
    (r"embeddings\.cls_token", "cls_token"),
    (r"encoder\.layer", "blocks"),
    (r"attention\.attention", "attn"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"output\.dense", "mlp.fc2"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"layernorm", "norm"),
]


def vit_tensors(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """`pos_embed` still starts with the position of the class token."""
    tensors = rename(stored, _NAMES)
    for parent in [name.removesuffix(".query.weight") for name in tensors if name.endswith(".query.weight")]:
        join_layers(tensors, parent, ["query", "key", "value"], "qkv")
    return tensors


def join_layers(tensors: dict[str, Tensor], parent: str, layers: list[str], joined: str) -> None:
    """Make one linear layer of several that read the same input."""
    for kind in ("weight", "bias"):
        if f"{parent}.{layers[0]}.{kind}" in tensors:
            tensors[f"{parent}.{joined}.{kind}"] = torch.cat(
                [tensors.pop(f"{parent}.{name}.{kind}") for name in layers]
            )


def fold_class_position(tensors: dict[str, Tensor]) -> None:
    """ViTPose has no class token, and adds that token's position to every patch's."""
    positions = tensors["backbone.pos_embed"].float()
    tensors["backbone.pos_embed"] = positions[:, 1:] + positions[:, :1]


def keep_expert(tensors: dict[str, Tensor], expert: int) -> None:
    """Make a ViTPose+ a plain ViTPose, by joining one data set's expert to the layer that all share."""
    suffix = f".experts.{expert}.weight"
    for parent in [name.removesuffix(suffix) for name in tensors if name.endswith(suffix)]:
        join_layers(tensors, parent, ["fc2", f"experts.{expert}"], "fc2")
    drop(tensors, ".experts.")


def drop(tensors: dict[str, Tensor], word: str) -> None:
    for name in [name for name in tensors if word in name]:
        del tensors[name]
