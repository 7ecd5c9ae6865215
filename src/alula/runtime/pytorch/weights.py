"""Networks to and from safetensors files, optionally in 8 bits."""

from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.nn import build
from alula.nn.detector import SceneDetector
from alula.nn.finder import Finder
from alula.runtime.card import FINDER, SCALE_SUFFIX, WEIGHTS, Card, read_card, write_card
from alula.runtime.graph_file import FLIP_ORDER, detector_graph_file, finder_graph_file, pose_graph_file
from alula.runtime.onnx_weights import embed_weights, link_weights
from alula.runtime.pytorch.tracing import trace_detector, trace_finder, trace_pose

Net = TypeVar("Net", bound=nn.Module)

_SMALLEST_PACKED = 16_384  # smaller tensors save little and are the most sensitive


def build_network(card: Card) -> nn.Module:
    """The card's network, untrained."""
    size = (card.preprocessing.height, card.preprocessing.width)
    try:
        return build(card.architecture, keypoints=card.maps, **{"input_size": size, **card.options})
    except TypeError as error:
        raise AlulaError(f"{card.architecture} does not take the options {card.options}: {error}") from error


def load_network(folder: Path) -> nn.Module:
    return load_weights(build_network(read_card(folder)), folder / WEIGHTS)


def save_model(net: nn.Module, card: Card, folder: Path, bits: int = 32) -> None:
    """Write a model folder: the weights, then the card, then the graph, which can be made again from those two."""
    write_tensors(net.state_dict(), folder / WEIGHTS, bits)
    write_card(card, folder)
    pose_graph_file(folder, read_card(folder)).write(make_pose_graph(folder))


def save_finder(net: Finder, folder: Path, bits: int = 32) -> None:
    """Write a model's own detector into its folder: the weights and their graph."""
    write_tensors(net.state_dict(), folder / FINDER, bits)
    file = finder_graph_file(folder)
    file.write(link_weights(trace_finder(load_weights(Finder(), file.weights)), file.weights, file.stamp))


def make_detector_graph(folder: Path) -> bytes:
    """The ONNX graph for the weights in a detector's folder."""
    file = detector_graph_file(folder)
    return link_weights(trace_detector(load_weights(SceneDetector(), file.weights)), file.weights, file.stamp)


def make_pose_graph(folder: Path) -> bytes:
    """The ONNX graph for the card and weights in a folder."""
    card = read_card(folder)
    file, bare = pose_graph_file(folder, card), trace_pose(load_network(folder), card)
    embed_weights(bare, {FLIP_ORDER: np.array(card.flip_order, np.int64)})
    return link_weights(bare, file.weights, file.stamp)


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
        name: tensor * stored[name + SCALE_SUFFIX] if name + SCALE_SUFFIX in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(SCALE_SUFFIX)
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
            stored[name + SCALE_SUFFIX], tensor = scale, (tensor / scale).round().to(torch.int8)
        stored[name] = tensor
    with atomic_write(path) as temporary:
        temporary.write_bytes(save(stored, metadata))
