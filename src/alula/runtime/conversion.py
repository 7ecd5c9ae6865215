"""From bare ONNX graphs to OpenVINO models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from alula.runtime.int8 import Ranges, round_convolution_inputs, round_convolution_weights
from alula.runtime.quiet_openvino import offline, ops, ov, passes


def to_openvino(
    bare: onnx.ModelProto,
    weights: Mapping[str, np.ndarray],
    shape: Sequence[int],
    outputs: Sequence[str],
    int8_ranges: Ranges,
    start: str | None = None,
) -> Any:
    """The part of a graph that gives `outputs`, for input of `shape`, in which -1 marks what may vary.

    It begins at the output named `start`, or else at the graph's own input.
    """
    whole = ov.Core().read_model(bare.SerializeToString())
    image, *others = whole.get_parameters()
    for parameter in others:
        port = parameter.output(0)
        tensor = ov.Tensor(port.element_type, port.shape)
        tensor.data[...] = weights[parameter.friendly_name].view(tensor.data.dtype)  # which for bf16 is a stand-in
        constant = ov.op.Constant(tensor)
        constant.output(0).get_tensor().set_names(port.names)
        _redirect(port, constant.output(0))
    if start:
        port = whole.output(start).get_node().input_value(0)
        image = ops.parameter(list(shape), port.element_type)
        _redirect(port, image.output(0))
    model = ov.Model([whole.output(name).get_node() for name in outputs], [image])
    model.reshape(list(shape))
    round_convolution_inputs(model, int8_ranges)
    _join_attention(model)
    # Weights stored in 8 bits must be widened now, or OpenVINO would take them for a wish to compute in 8 bits.
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)
    offline.apply_moc_transformations(model, cf=False)  # folds batch norms into convolutions
    round_convolution_weights(model)
    return model


def _join_attention(model: Any) -> None:
    """Put back together the attention that ONNX spells out, since OpenVINO has a faster kernel for the whole.

    PyTorch writes it as softmax((query * r) @ (transposed key * r) + mask) @ value, where r is the root of its scale.
    The mask is optional, and may bring a choice after the softmax that replaces NaN.
    """
    for node in model.get_ordered_ops():
        scores = _feeder(_skip(_feeder(node, "MatMul", 0), "Select", 2), "Softmax", 0)
        product = _skip(scores, "Add", 0)
        query, key = (_feeder(product, "MatMul", side) for side in (0, 1))
        scale = _feeder(_skip(_feeder(query, "Multiply", 1), "Convert", 0), "Sqrt", 0)
        transposed = _feeder(key, "Multiply", 0)
        if scale and (order := _feeder(transposed, "Transpose", 1)):
            *batch_axes, width, length = order.data.tolist()
            joined = ops.scaled_dot_product_attention(
                query.input_value(0),
                ops.transpose(transposed.input_value(0), [*batch_axes, length, width]),
                node.input_value(1),
                attention_mask=_feeder(scores, "Add", 1),
                scale=ops.convert(scale, node.get_output_element_type(0)),
            )
            _redirect(node.output(0), joined.output(0))


def _feeder(node: Any, kind: str, index: int) -> Any:
    """The node that feeds one input of `node`, if `node` is of this kind."""
    return node.input_value(index).get_node() if node and node.get_type_name() == kind else None


def _skip(node: Any, kind: str, index: int) -> Any:
    """`node`, or what feeds it if it is of this kind."""
    return _feeder(node, kind, index) or node


def _redirect(old: Any, new: Any) -> None:
    for reader in old.get_target_inputs():
        reader.replace_source_output(new)
