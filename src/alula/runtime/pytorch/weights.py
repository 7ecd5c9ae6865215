"""Networks to and from safetensors files, optionally in 8 bits."""

from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.nn import build
from alula.runtime.card import WEIGHTS, Card, read_card, write_card

Net = TypeVar("Net", bound=nn.Module)

_SCALE = ":scale"
_SMALLEST_PACKED = 16_384  # smaller tensors save little and are the most sensitive


def build_network(card: Card) -> nn.Module:
    """The card's network, untrained."""
    size = (card.preprocessing.height, card.preprocessing.width)
    try:
        return build(card.architecture, keypoints=len(card.skeleton), **{"input_size": size, **card.options})
    except TypeError as error:
        raise AlulaError(f"{card.architecture} does not take the options {card.options}: {error}") from error


def load_network(folder: Path) -> nn.Module:
    return load_weights(build_network(read_card(folder)), folder / WEIGHTS)


def save_model(net: nn.Module, card: Card, folder: Path, bits: int = 32) -> None:
    """The card is written last, so a folder that has one is whole."""
    write_tensors(net.state_dict(), folder / WEIGHTS, bits)
    write_card(card, folder)


def load_weights(net: Net, path: Path) -> Net:
    try:
        net.load_state_dict(read_tensors(path))
    except RuntimeError as error:
        raise AlulaError(f"{path}: does not fit the network that its card describes: {str(error)[:300]}") from error
    return net.eval()


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        stored = load_file(path)
    except SafetensorError as error:
        raise AlulaError(f"{path}: not a whole safetensors file: {error}") from error
    return {
        name: tensor * stored[name + _SCALE] if name + _SCALE in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(_SCALE)
    }


def write_tensors(
    tensors: dict[str, Tensor], path: Path, bits: int = 32, metadata: dict[str, str] | None = None
) -> None:
    """With `bits=8`, each large matrix or kernel is rounded to integers times a scale for each of its rows."""
    stored = {}
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        if bits == 8 and tensor.ndim in (2, 4) and tensor.numel() >= _SMALLEST_PACKED:
            scale = tensor.abs().amax(tuple(range(1, tensor.ndim)), keepdim=True).clamp(min=1e-12) / 127
            stored[name + _SCALE], tensor = scale, (tensor / scale).round().to(torch.int8)
        stored[name] = tensor
    with atomic_write(path) as temporary:
        temporary.write_bytes(save(stored, metadata))
