"""Starting weights: a public backbone, or another Alula model."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from alula.core.errors import AlulaError
from alula.nn.vit import ViT
from alula.runtime.card import EDGES, WEIGHTS, Card, read_card
from alula.runtime.hub import HUB_WEIGHTS, fetch
from alula.runtime.importing.vit import vit_tensors
from alula.runtime.pytorch.weights import read_tensors


def load_backbone(backbone: nn.Module, source: str) -> None:
    """Fill `backbone` from a hub model or folder with timm's names, or transformers' for a ViT."""
    tensors = read_tensors(fetch(source, "or start from a bundled model, with --from bird") / HUB_WEIGHTS)
    if isinstance(backbone, ViT):
        tensors = _as_vit(tensors, backbone.grid)
    wanted = backbone.state_dict()
    if unfit := [name for name, value in wanted.items() if name not in tensors or tensors[name].shape != value.shape]:
        raise AlulaError(f"{source}: has no fitting weights for {unfit[0]} and {len(unfit) - 1} more of this backbone")
    backbone.load_state_dict({name: tensors[name] for name in wanted})


def continue_from(net: nn.Module, card: Card, folder: Path) -> list[str]:
    """Copy a model's weights into `net`. Returns the keypoints whose names match, which keep what was learned."""
    old, wanted = read_card(folder), net.state_dict()
    # A network with fewer blocks starts from the ones that it keeps.
    tensors = {name: tensor for name, tensor in read_tensors(folder / WEIGHTS).items() if name in wanted}
    edges = range(len(old.skeleton), old.maps) if old.extent else [-1] * EDGES
    order = torch.tensor([*old.skeleton.indices(card.skeleton.names), *edges][: card.maps])
    for name, fresh in wanted.items():
        if name.startswith(("head.", "joint_head.")):
            rows = fresh.clone().unflatten(0, (card.maps, -1))
            rows[order >= 0] = tensors[name].unflatten(0, (old.maps, -1))[order[order >= 0]]
            tensors[name] = rows.flatten(0, 1)
    try:
        net.load_state_dict(tensors)
    except RuntimeError as error:
        raise AlulaError(f"{folder}: does not fit these options and input size: {str(error)[:300]}") from error
    return [name for name, index in zip(card.skeleton.names, order, strict=False) if index >= 0]


def _as_vit(stored: dict[str, Tensor], grid: tuple[int, int]) -> dict[str, Tensor]:
    tensors = vit_tensors(stored)
    if (positions := tensors.get("pos_embed")) is not None:
        side = round((positions.shape[1] - 1) ** 0.5)
        square = positions[:, 1:].mT.unflatten(2, (side, side))
        tensors["pos_embed"] = F.interpolate(square, grid, mode="bicubic").flatten(2).mT
        tensors["cls_token"] = tensors["cls_token"] + positions[:, :1]
    return tensors
