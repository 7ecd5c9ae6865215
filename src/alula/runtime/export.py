"""Writing a model as one graph for other runtimes, with its preprocessing described beside it."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from alula.core.errors import AlulaError
from alula.core.files import atomic_write, write_text
from alula.runtime.card import Card, read_card, require_int8
from alula.runtime.conversion import to_openvino
from alula.runtime.folder import find_model
from alula.runtime.pytorch.graphs import load_graph
from alula.runtime.quiet_openvino import ov

INPUT, OUTPUTS = "crops", ["keypoints", "confidence"]


def export(model: str | Path, out: str | Path, int8: bool = False) -> Path:
    """Write `out` as ONNX (`.onnx`) or OpenVINO (`.xml`). Returns the path of its description, `out` + `.json`."""
    folder, out = find_model(model), Path(out)
    card, kind = read_card(folder), out.suffix.lower()
    if kind not in (".onnx", ".xml"):
        raise AlulaError(f"{out}: the name must end in .onnx, or in .xml for OpenVINO")
    if int8 and kind == ".onnx":
        raise AlulaError(f"{out}: int8 is written for OpenVINO only; end the name in .xml")
    if int8:
        require_int8(card, model)
    graph = load_graph(folder, card.flip_test, int8)
    shape = (card.preprocessing.height, card.preprocessing.width, 3)
    out.parent.mkdir(parents=True, exist_ok=True)
    (_write_onnx if kind == ".onnx" else _write_openvino)(graph, shape, out)
    description = out.with_name(f"{out.name}.json")
    write_text(description, json.dumps(_describe(card), indent=1))
    return description


def _write_onnx(graph: nn.Module, shape: tuple[int, ...], out: Path) -> None:
    if not find_spec("onnxscript"):
        raise AlulaError("writing ONNX needs the onnx extra: install Alula again with [onnx]")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), atomic_write(out) as temporary:
        torch.onnx.export(
            graph,
            (torch.zeros(2, *shape, dtype=torch.uint8),),
            temporary,
            input_names=[INPUT],
            output_names=OUTPUTS,
            dynamic_shapes=({0: "animals"},),
            external_data=False,
            verbose=False,
        )


def _write_openvino(graph: nn.Module, shape: tuple[int, ...], out: Path) -> None:
    model = to_openvino(graph, np.zeros((2, *shape), np.uint8), (-1, *shape))
    for port, name in zip([*model.inputs, *model.outputs], [INPUT, *OUTPUTS], strict=True):
        port.get_tensor().set_names({name})
    ov.save_model(model, out, compress_to_fp16=False)


def _describe(card: Card) -> dict[str, Any]:
    spec = card.preprocessing
    middle_x, middle_y = ((side - (spec.alignment != "mmpose")) / 2 for side in (spec.width, spec.height))
    step = (
        f"(step * {spec.width}/{spec.width - 1}, step * {spec.height}/{spec.height - 1})"
        if spec.alignment == "udp"
        else "step"
    )
    return {
        "input": {INPUT: f"uint8 (animals, {spec.height}, {spec.width}, 3), RGB. The graph normalises it"},
        "outputs": dict(
            zip(OUTPUTS, ["(animals, keypoints, 2) x and y in crop pixels", "(animals, keypoints)"], strict=True)
        ),
        "crop": [
            "Pixel centres lie on whole numbers, in the image and in the crop.",
            f"step = {spec.padding} * max(box width / {spec.width}, box height / {spec.height})",
            f"image point = box centre + {step} * (crop point - ({middle_x}, {middle_y}))",
            "Sample the image bilinearly by this map, with black outside it. The same map takes keypoints back.",
            *["Where step is 2 or more, first average the image in blocks of floor(step) pixels."] * spec.antialias,
        ],
        **spec.model_dump(exclude={"mean", "std"}),
        "keypoints": card.skeleton.names,
        "edges": card.skeleton.edges,
        "data": card.data,
        "licence": card.licence,
    }
