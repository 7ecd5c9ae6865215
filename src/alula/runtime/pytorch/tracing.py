"""From PyTorch graphs to bare ONNX graphs, which take their weights as inputs."""

import io
import threading
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from torch import nn

from alula.nn.detector import SceneDetector, SceneDetectorGraph
from alula.nn.finder import Finder, FinderGraph
from alula.nn.graph import Decoder, PortableGraph
from alula.runtime.card import Card
from alula.runtime.graph_file import BOXES, CROPS, HEATMAPS, IMAGE, SCORES, UNMIRRORED, decoded_outputs

OPSET = 20
_AXES = ("animals", "height", "width")
_EXAMPLE_SIZES = (2, 128, 160)  # unequal, lest the tracer take one for another
_ONE_AT_A_TIME = threading.Lock()  # the exporter and the warning filters are both process-wide


def trace_pose(net: nn.Module, card: Card) -> onnx.ModelProto:
    spec = card.preprocessing
    graph = PortableGraph(net, Decoder(spec, card.decoder, card.extent), card.flip_order)
    return trace(graph, net, CROPS, (-1, spec.height, spec.width), [*decoded_outputs(card), HEATMAPS, UNMIRRORED])


def trace_finder(net: Finder) -> onnx.ModelProto:
    return trace(FinderGraph(net), net, IMAGE, (1, -1, -1), [BOXES, SCORES])


def trace_detector(net: SceneDetector) -> onnx.ModelProto:
    return trace(SceneDetectorGraph(net), net, IMAGE, (1, -1, -1), [BOXES, SCORES])


def trace(graph: nn.Module, net: nn.Module, name: str, shape: Sequence[int], outputs: list[str]) -> onnx.ModelProto:
    """Trace `graph` on uint8 RGB images. In `shape`, their count, height and width, -1 marks what may vary.

    The weights of `net`, which lies within `graph`, keep the names that they have in `net`.
    """
    sizes = [size if size > 0 else example for size, example in zip(shape, _EXAMPLE_SIZES, strict=True)]
    file = io.BytesIO()
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), torch.no_grad():  # it remarks on each fixed size
        torch.onnx.export(
            graph.eval(),
            (torch.zeros(*sizes, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=[name],
            output_names=outputs,
            dynamic_axes={name: {axis: _AXES[axis] for axis, size in enumerate(shape) if size < 0}},
            opset_version=OPSET,
            dynamo=False,  # several times faster, and it follows the networks' `torch.jit.is_tracing` paths
            export_params=False,
            do_constant_folding=False,  # weights must stay as they are stored
            keep_initializers_as_inputs=True,
        )
    bare = onnx.load_from_string(file.getvalue())
    prefix = _prefix(graph, net)
    for weights in bare.graph.input:
        weights.name = weights.name.removeprefix(prefix)
    for node in bare.graph.node:
        node.input[:] = [each.removeprefix(prefix) for each in node.input]
    return bare


def weight_arrays(graph: nn.Module, net: nn.Module) -> dict[str, np.ndarray]:
    """The weights of `graph`, by the names that `trace` gives them."""
    prefix = _prefix(graph, net)
    return {name.removeprefix(prefix): tensor.numpy() for name, tensor in graph.state_dict().items()}


def _prefix(graph: nn.Module, net: nn.Module) -> str:
    return next(f"{path}." for path, module in graph.named_modules() if module is net)
