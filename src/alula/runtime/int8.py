"""Rounding the inputs and weights of an OpenVINO model's convolutions, so that they run in int8."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alula.runtime.quiet_openvino import ops

Ranges = Mapping[str, tuple[float, float]]  # of each layer's input, by the layer's name in PyTorch

# Weights get 7 bits. With 8, a CPU without VNNI overflows as it adds two products in 16.
_MOST_STEPS = 64


def round_convolution_inputs(model: Any, ranges: Ranges) -> None:
    """Round the input of each layer named in `ranges` to 8 bits. A layer is known by the name of its weights."""
    for node in _convolutions(model):
        for layer in {name.removesuffix(".weight") for name in node.input_value(1).get_names()} & ranges.keys():
            low, high = ranges[layer]
            first, last = (-128, 127) if low < 0 else (0, 255)
            step = np.float32(max(-low, high, 1e-6) / last)
            ends = [ops.constant(end * step) for end in (first, last, first, last)]
            node.input(0).replace_source_output(ops.fake_quantize(node.input_value(0), *ends, 256).output(0))


def round_convolution_weights(model: Any) -> None:
    """Round the weights of the convolutions whose input is rounded, once batch norm is folded into them."""
    for node in _convolutions(model):
        rounding = node.input_value(0).get_node()
        if rounding.get_type_name() != "FakeQuantize":
            continue
        steps, step = round_weights(node.input_value(1).get_node().data)
        ends = [ops.constant(end * step) for end in (-127, 127, -127, 127)]
        node.input(1).replace_source_output(ops.fake_quantize(ops.constant(steps * step), *ends, 255).output(0))
        # Shortcuts read the rounded tensor too, so that a whole residual block stays in int8.
        for reader in rounding.input_value(0).get_target_inputs():
            if reader.get_node().get_type_name() == "FakeQuantize":
                for later in reader.get_node().output(0).get_target_inputs():
                    later.replace_source_output(rounding.output(0))
            elif reader.get_node().get_type_name() != "ShapeOf":
                reader.replace_source_output(rounding.output(0))
    model.validate_nodes_and_infer_types()


def round_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A convolution's weights as whole numbers of steps, and the (outputs, 1, 1, 1) size of a step.

    Neighbouring inputs are alike, so errors that cancel do the least harm. The closest calls are rounded the other
    way until they do: within each kernel, then within each output channel, as in SQuant (Guo et al., 2022).
    """
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-12) / (_MOST_STEPS - 1)
    exact = weights / step
    steps = exact.round()
    for axes in (2, 1):
        errors = (exact - steps).reshape(*weights.shape[:axes], -1)
        excess = errors.sum(-1, keepdims=True).round()
        ranks = (-np.sign(excess) * errors).argsort(-1).argsort(-1)
        steps += (np.sign(excess) * (ranks < np.abs(excess))).reshape(weights.shape)
    return steps.clip(-_MOST_STEPS, _MOST_STEPS), step


def _convolutions(model: Any) -> list[Any]:
    return [node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"]
