"""ViTPose and ViTPose+ as transformers saves them."""

import re
from pathlib import Path
from typing import Any

from alula.core.errors import AlulaError
from alula.core.settings import read_settings
from alula.core.skeleton import Skeleton, load_skeleton, skeleton_for
from alula.runtime.importing.foreign import ForeignModel, rename
from alula.runtime.importing.vit import fold_class_position, keep_expert, vit_tensors
from alula.runtime.pytorch.weights import read_tensors

_HEAD_NAMES = [
    (r"head\.deconv1", "neck.deconv.0"),
    (r"head\.batchnorm1", "neck.deconv.1"),
    (r"head\.deconv2", "neck.deconv.3"),
    (r"head\.batchnorm2", "neck.deconv.4"),
    (r"head\.conv", "head"),
]


def read_vitpose(folder: Path, source: object) -> ForeignModel:
    config = _read_config(folder, source)
    backbone = config["backbone_config"]
    if backbone.get("hidden_act", "gelu") != "gelu" or config.get("scale_factor", 4) != 4:
        raise AlulaError(f"{source}: only ViTPose with hidden_act 'gelu' and scale_factor 4 can be imported")
    stored = {name: tensor for path in folder.glob("*.safetensors") for name, tensor in read_tensors(path).items()}
    if not stored:
        raise AlulaError(f"{source}: has no safetensors weights. Save it again with save_pretrained")
    tensors = rename(vit_tensors(stored), _HEAD_NAMES)

    layers = backbone.get("num_hidden_layers", 12)
    last = (backbone.get("out_indices") or [layers])[-1]
    depth = last % (layers + 1)  # the head may read an earlier layer than the last
    unread = tuple(f"backbone.blocks.{index}." for index in range(depth, layers))
    tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(unread)}
    fold_class_position(tensors)
    keypoints, notes = len(tensors["head.bias"]), []
    skeleton = named = _skeleton(config, keypoints, source)
    if named is None and keypoints == 17:
        skeleton = load_skeleton("coco")
        notes.append("It does not name its 17 keypoints; without --skeleton they are taken as COCO's.")
    if backbone.get("num_experts", 1) > 1:
        if skeleton is None or skeleton.name != "coco":
            raise AlulaError(f"{source}: a ViTPose+ whose head is not COCO's does not say which expert goes with it")
        keep_expert(tensors, 0)
        notes.append("Of its experts, COCO's is kept, since the only head in the file is COCO's.")

    height, width = backbone.get("image_size", (256, 192))
    preprocessing = {"width": width, "height": height, "alignment": "udp", "antialias": False}
    if (processor_file := folder / "preprocessor_config.json").is_file():
        processor = read_settings(processor_file)
        preprocessing |= {name: processor[f"image_{name}"] for name in ("mean", "std") if f"image_{name}" in processor}
    options = {
        "width": tensors["backbone.pos_embed"].shape[2],
        "depth": depth,
        "heads": backbone.get("num_attention_heads", 12),
        "simple": "neck.deconv.0.weight" not in tensors,
    }
    settings = {"preprocessing": preprocessing, "decoder": "dark-transformers"}
    return ForeignModel(tensors, "vitpose-b", options, settings, skeleton, notes, named is not None)


def _read_config(folder: Path, source: object) -> dict[str, Any]:
    path = folder / "config.json"
    if not path.is_file() or (config := read_settings(path)).get("model_type") != "vitpose":
        raise AlulaError(f"{source}: not a Hugging Face ViTPose model (no config.json with model_type 'vitpose')")
    return config


def _skeleton(config: dict[str, Any], keypoints: int, source: object) -> Skeleton | None:
    coco, labels = load_skeleton("coco"), config.get("id2label") or {}
    names = [labels.get(str(index), "LABEL_") for index in range(keypoints)]
    if any(name.startswith("LABEL_") for name in names):
        return None
    spelled = [re.sub("^R_", "right_", re.sub("^L_", "left_", name)) for name in names]
    if coco.indices(spelled).tolist() == list(range(len(coco))):
        return coco
    edges = [(names[start], names[end]) for start, end in config.get("edges", []) if max(start, end) < keypoints]
    return skeleton_for(names, source, edges=edges)
