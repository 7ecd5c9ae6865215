"""From PyTorch graphs to OpenVINO models, optionally with their convolutions in int8."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from alula.nn.int8 import round_weights
from alula.runtime.quiet_openvino import ops, ov


def to_openvino(graph: nn.Module, example: np.ndarray, shape: Sequence[int]) -> Any:
    """Trace `graph` on input like `example`. In `shape`, -1 marks what may vary."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer remarks on each size that it fixes
        traced = torch.jit.trace(graph.eval(), torch.tensor(example), check_trace=False)
        return _finish_int8(ov.convert_model(traced, input=[(ov.PartialShape(list(shape)), ov.Type(example.dtype))]))


def _finish_int8(model: Any) -> Any:
    """Round the weights of the convolutions whose input is rounded, now that batch norm is folded into them."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "Convolution" or node.input_value(0).get_node().get_type_name() != "FakeQuantize":
            continue
        weights, rounding = node.input_value(1), node.input_value(0).get_node()
        steps, step = round_weights(weights.get_node().data)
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
    return model
