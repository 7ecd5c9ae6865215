"""Writing a model as one graph for other runtimes, with its preprocessing described beside it."""

import json
from pathlib import Path
from typing import Any

from alula.core.errors import AlulaError
from alula.core.extras import require_train_extra
from alula.core.ownership import OutputFolder
from alula.runtime.card import Card, read_card, require_int8
from alula.runtime.folder import find_model
from alula.runtime.graph_file import CONFIDENCE, CROPS, EXTENT, KEYPOINTS, PRESENCE, decoded_outputs

_MEANINGS = {
    KEYPOINTS: "(animals, keypoints, 2) x and y in crop pixels",
    CONFIDENCE: "(animals, keypoints)",
    EXTENT: "(animals, 2, 2) the top-left and bottom-right corner of the whole animal, in crop pixels",
    PRESENCE: "(animals,) the chance that the crop shows an animal",
}


def export(model: str | Path, out: str | Path, int8: bool = False) -> Path:
    """Write a model as one graph, from any number of uint8 RGB crops to their keypoints and confidences.

    Args:
        model: A bundled model's name, or a model folder.
        out: A name that ends in `.onnx`, or in `.xml` for OpenVINO, whose weights go in a `.bin` beside it.
        int8: For OpenVINO, from a calibrated model.

    Returns:
        The path of a JSON file that says how to feed the graph: `out` with `.json` added.

    Raises:
        AlulaError: If the train extra is missing, or a file would be replaced that Alula did not write.
    """
    require_train_extra("Exporting a model")
    from alula.runtime.onnx_weights import embed_weights
    from alula.runtime.pytorch.graphs import load_graph
    from alula.runtime.pytorch.tracing import trace, weight_arrays

    folder, out = find_model(model), Path(out)
    card, kind = read_card(folder), out.suffix.lower()
    if kind not in (".onnx", ".xml"):
        raise AlulaError(f"{out}: the name must end in .onnx, or in .xml for OpenVINO")
    if int8 and kind == ".onnx":
        raise AlulaError(f"{out}: int8 is written for OpenVINO only; end the name in .xml")
    if int8:
        require_int8(card, model)
    target, description = OutputFolder(out.parent), f"{out.name}.json"
    names = [out.name] if kind == ".onnx" else [out.name, out.with_suffix(".bin").name]
    target.require_free([*names, description])

    graph, shape = load_graph(folder, card.flip_test), (-1, card.preprocessing.height, card.preprocessing.width)
    outputs = decoded_outputs(card)
    bare, weights = trace(graph, graph.heatmaps.net, CROPS, shape, outputs), weight_arrays(graph, graph.heatmaps.net)
    if kind == ".onnx":
        embed_weights(bare, weights)
        with target.write(out.name) as temporary:
            temporary.write_bytes(bare.SerializeToString())
    else:
        from alula.runtime.conversion import to_openvino
        from alula.runtime.quiet_openvino import ov

        converted = to_openvino(bare, weights, (*shape, 3), outputs, card.int8_ranges if int8 else {})
        with target.write(names[0]) as layers, target.write(names[1]) as numbers:
            ov.serialize(converted, layers, numbers)
    target.write_text(description, json.dumps(_describe(card), indent=1))
    return out.with_name(description)


def _describe(card: Card) -> dict[str, Any]:
    spec = card.preprocessing
    middle_x, middle_y = ((side - (spec.alignment != "mmpose")) / 2 for side in (spec.width, spec.height))
    step = (
        f"(step * {spec.width}/{spec.width - 1}, step * {spec.height}/{spec.height - 1})"
        if spec.alignment == "udp"
        else "step"
    )
    return {
        "input": {CROPS: f"uint8 (animals, {spec.height}, {spec.width}, 3), RGB. The graph normalises it"},
        "outputs": {name: _MEANINGS[name] for name in decoded_outputs(card)},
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
