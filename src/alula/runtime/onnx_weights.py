"""Joining ONNX graphs to their weights, which stay in a safetensors file, and parting them again.

A *bare* graph takes its weights as further inputs, after the image. That is how it is traced, and how OpenVINO is
given it, so that no path in a graph is ever opened.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open

from alula.core.errors import AlulaError
from alula.runtime.card import SCALE_SUFFIX
from alula.runtime.graph_file import STAMP_KEY, Graph

_TYPES = {
    "F64": TensorProto.DOUBLE,
    "F32": TensorProto.FLOAT,
    "F16": TensorProto.FLOAT16,
    "BF16": TensorProto.BFLOAT16,
    "I64": TensorProto.INT64,
    "I32": TensorProto.INT32,
    "I8": TensorProto.INT8,
}
_HEADER_LENGTH_BYTES = 8


@dataclass(frozen=True)
class StoredTensor:
    """Where a tensor lies in a safetensors file."""

    data_type: int  # as ONNX numbers them
    shape: list[int]
    offset: int
    length: int


def stored_tensors(path: Path) -> dict[str, StoredTensor]:
    """The table of contents of a safetensors file."""
    try:
        safe_open(path, "numpy")  # checks the header, but tells no offsets
    except SafetensorError as error:
        raise AlulaError(f"{path}: not a whole safetensors file: {error}") from error
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(_HEADER_LENGTH_BYTES), "little")))
        start = file.tell()
    tensors = {}
    for name, entry in header.items():
        if name != "__metadata__" and entry["dtype"] in _TYPES:
            first, end = entry["data_offsets"]
            tensors[name] = StoredTensor(_TYPES[entry["dtype"]], entry["shape"], start + first, end - first)
    return tensors


def embed_weights(bare: onnx.ModelProto, arrays: Mapping[str, np.ndarray]) -> None:
    """Copy into the graph each of these arrays that it takes as an input."""
    for wanted in [each for each in bare.graph.input if each.name in arrays]:
        bare.graph.input.remove(wanted)
        bare.graph.initializer.append(numpy_helper.from_array(arrays[wanted.name], wanted.name))


def link_weights(bare: onnx.ModelProto, weights: Path, stamp: str, stored_as: Mapping[str, str] | None = None) -> bytes:
    """The graph, serialised, with its weights as external data in `weights`.

    `stored_as` has the names in the file, where they differ from those in the graph.
    """
    graph, stored, unpacking = bare.graph, stored_tensors(weights), []
    for wanted in graph.input[1:]:
        name, kind = wanted.name, wanted.type.tensor_type
        source = (stored_as or {}).get(name, name)
        if source not in stored or stored[source].shape != [side.dim_value for side in kind.shape.dim]:
            raise AlulaError(f"{weights}: does not fit the network that its card describes, at {name}")
        tensor, scale = stored[source], stored.get(source + SCALE_SUFFIX)
        if tensor.data_type == kind.elem_type and not scale:
            graph.initializer.append(_pointer(name, tensor, weights))
            continue
        graph.initializer.append(_pointer(f"{name}:stored", tensor, weights))
        widened = f"{name}:widened" if scale else name
        unpacking.append(helper.make_node("Cast", [f"{name}:stored"], [widened], to=kind.elem_type))
        if scale:
            graph.initializer.append(_pointer(name + SCALE_SUFFIX, scale, weights))
            unpacking.append(helper.make_node("Mul", [widened, name + SCALE_SUFFIX], [name]))
    del graph.input[1:]
    for node in reversed(unpacking):
        graph.node.insert(0, node)
    helper.set_model_props(bare, {STAMP_KEY: stamp})
    return bare.SerializeToString()


def unlink_weights(graph: Graph) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """The bare graph, and the weights that it pointed at. Raises ValueError if it points anywhere else."""
    try:
        model = onnx.load_from_string(graph.data)
    except DecodeError as error:
        raise ValueError("it is not an ONNX file") from error
    model.DiscardUnknownFields()
    content, arrays = np.memmap(graph.weights, np.uint8, "r"), {}
    for index, tensor in reversed(list(enumerate(model.graph.initializer))):
        place = {entry.key: entry.value for entry in tensor.external_data}
        if place.get("location") == graph.weights.name and tensor.data_type in _TYPES.values():
            dtype, shape = helper.tensor_dtype_to_np_dtype(tensor.data_type), list(tensor.dims)
            offset, length = int(place.get("offset", 0)), math.prod(shape) * dtype.itemsize
            arrays[tensor.name] = content[offset : offset + length].view(dtype).reshape(shape)
            model.graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, shape))
            del model.graph.initializer[index]
    if any(tensor.external_data or tensor.data_location for tensor in _tensors_in(model)):
        raise ValueError(f"it points at data outside {graph.weights.name}")
    return model, arrays


def _pointer(name: str, tensor: StoredTensor, weights: Path) -> TensorProto:
    pointer = TensorProto(name=name, data_type=tensor.data_type, dims=tensor.shape, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": weights.name, "offset": tensor.offset, "length": tensor.length}.items():
        pointer.external_data.add(key=key, value=str(value))
    return pointer


def _tensors_in(message: Any) -> Iterator[TensorProto]:
    """Every tensor at any depth: constants, subgraphs and functions can hold them too."""
    if isinstance(message, TensorProto):
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _tensors_in(child)
