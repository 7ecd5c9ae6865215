"""Top-down heatmap checkpoints of MMPose 0.x and 1.x, and of the original ViTPose."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton, find_pairs, load_skeleton, skeleton_for
from alula.runtime.importing import vitpose_original
from alula.runtime.importing.checkpoint import read_checkpoint
from alula.runtime.importing.config import look_up, parse_config
from alula.runtime.importing.foreign import (
    ANIMAL_KINGDOM,
    ForeignModel,
    animal_kingdom_skeleton,
    count_layers,
    keep_outputs,
    rename,
)

_UNUSED = re.compile(r"data_preprocessor\.|relative_position_index|cls_token")
_NAMES = [
    (r"^keypoint_head\.", "head."),
    (r"^head\.deconv_layers", "neck.deconv"),
    (r"^head\.(final_layer|multi_final_layers\.0)", "head"),
    (r"\.conv\.(?=weight$)", ".0."),
    (r"\.bn\.", ".1."),
    # Hourglass
    (r"hourglass_modules\.0", "hourglass"),
    (r"out_convs\.0", "out"),
    (r"stem\.1\.0\.(?=conv|bn|downsample)", "stem.1."),
    # CSPNeXt
    (r"conv2\.(?=\w+wise_conv)", ""),
    (r"attention\.fc", "attention"),
    # HRFormer
    (r"attn\.attn", "attn"),
    *(
        (rf"ffn\.{name}", f"ffn.{index}")
        for name, index in {"fc1": 0, "norm1": 1, "dw3x3": 3, "norm2": 4, "fc2": 6, "norm3": 7}.items()
    ),
    # ViTPose
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"^backbone\.layers", "backbone.blocks"),
    (r"^backbone\.(ln1|last_norm)", "backbone.norm"),
    (r"\.ln(?=[12]\.)", ".norm"),
    (r"ffn\.layers\.0\.0", "mlp.fc1"),
    (r"ffn\.layers\.1", "mlp.fc2"),
]
_RESNETS = {(2, False): 18, (6, False): 34, (6, True): 50, (23, True): 101, (36, True): 152}
_VIT_HEADS = {384: 12, 768: 12, 1024: 16, 1280: 16}
# Backbone settings that change what a network computes but not its shapes, and the values that we build.
_FIXED = {
    ("style",): "pytorch",
    ("strides",): [1, 2, 2, 2],
    ("dilations",): [1, 1, 1, 1],
    ("extra", "with_pad_mask"): False,
    ("norm_cfg", "eps"): 1e-5,
    ("act_cfg", "type"): "SiLU",
    ("patch_cfg", "padding"): 2,
    ("with_cls_token",): False,
    ("ratio",): 1,
    ("qk_scale",): None,
}
_DATA_SETS = {"animalkingdom": ANIMAL_KINGDOM, "crowdpose": "crowdpose", "mpii": "mpii", "coco": "coco"}
# Animal Kingdom's protocols 1 and 2 mix all classes of animal, and protocol 3 has a part for each.
_ONE_CLASS = re.compile(r"p3_(amphibian|bird|fish|mammal|reptile)")


class _Usual(NamedTuple):
    """How the model zoo sets up a network, where that differs from its others."""

    width: int | None = None  # of the input
    udp: bool = False


_USUAL = {"hourglass-52": _Usual(width=256), "vitpose-b": _Usual(width=192, udp=True), "cspnext-m": _Usual(udp=True)}


def read_mmpose(path: Path, config_file: Path | None = None, wanted: Skeleton | None = None) -> ForeignModel:
    """Shapes give the network. The rest comes from `config_file`, the config kept in the file, or the file's name."""
    stored, meta = read_checkpoint(path)
    config = config_file.read_bytes() if config_file else meta.get("cfg") or meta.get("config") or {}
    if isinstance(config, str | bytes):
        config = parse_config(config, config_file or path)
    if config_file and not _stated_codec(config):
        raise AlulaError(f"{config_file}: states no input size or codec. Give the whole config from the run's folder")
    stored = {name.removeprefix("module."): tensor for name, tensor in stored.items()}
    original = vitpose_original.is_original(stored)
    expert = vitpose_original.make_plain(stored, path, wanted) if original else None
    if expert not in (None, "coco") and not config_file:
        config = {}  # the one in the file is for COCO
    tensors = rename({name: tensor for name, tensor in stored.items() if not _UNUSED.search(name)}, _NAMES)
    if "head.weight" not in tensors:
        raise AlulaError(f"{path}: has no heatmap head. Only MMPose's top-down heatmap models can be imported")
    backbone = look_up(config, "model", "backbone")
    for setting, value in _FIXED.items():
        if look_up(backbone, *setting, default=value) != value:
            raise AlulaError(f"{path}: only backbones with {'.'.join(setting)}={value!r} can be imported")

    architecture, options = _network(tensors, backbone, path)
    model = ForeignModel(tensors, architecture, options, {}, None)
    if chosen := look_up(config, "model", "test_cfg", "output_keypoint_indices"):
        keep_outputs(tensors, chosen)
    keypoints, data_set = len(tensors["head.bias"]), expert or _data_set(meta, config, path)
    model.skeleton = _skeleton(meta, data_set, chosen, keypoints, path)
    if model.skeleton == load_skeleton(ANIMAL_KINGDOM):
        _read_animal_class(model, config, path)
    if original and not model.skeleton and keypoints == 17 and not vitpose_original.names_animals(data_set):
        model.skeleton, model.named = load_skeleton("coco"), False
        model.notes.append("It does not name its 17 keypoints; without --skeleton they are taken as COCO's.")
    if expert:
        model.notes.append(f"Of its experts and heads, those for {expert} are kept.")
    usual = _USUAL.get(architecture, _Usual())
    if original and not (model.skeleton and model.skeleton.name in ("coco", "mpii")):
        usual = usual._replace(udp=vitpose_original.uses_udp(data_set))
    _read_codec(model, config, path, usual)
    _read_colours(model, config)
    if "backbone.pos_embed" in tensors:
        size = model.settings["preprocessing"]
        patches = (size["height"] // 16) * (size["width"] // 16)
        if tensors["backbone.pos_embed"].shape[1] == patches + 1:  # that of a class token, which is never used
            tensors["backbone.pos_embed"] = tensors["backbone.pos_embed"][:, 1:]
    return model


def _network(tensors: dict[str, Tensor], backbone: Any, path: Path) -> tuple[str, dict[str, Any]]:
    def layers(prefix: str) -> int:
        return count_layers(tensors, f"backbone.{prefix}.")

    if layers("transition1"):
        width = len(tensors["backbone.transition1.0.0.weight"])
        options = {"width": width, "modules": [layers(f"stage{stage}") for stage in (2, 3, 4)]}
        if layers("stage2.0.branches.0.0.attn"):
            return "hrformer-s", options
        return "hrnet-w48" if width == 48 else "hrnet-w32", {**options, "blocks": layers("stage2.0.branches.0")}
    if depth := _RESNETS.get((layers("layer3"), bool(layers("layer3.0.conv3")))):
        return f"resnet-{depth}", {}
    if layers("hourglass"):
        return "hourglass-52", {}
    if layers("stage1.1.main_conv"):
        return "cspnext-m", {}
    if layers("patch_embed.proj"):
        width = len(tensors["backbone.patch_embed.proj.weight"])
        heads = look_up(backbone, "arch", "num_heads") or look_up(backbone, "num_heads") or _VIT_HEADS[width]
        simple = not count_layers(tensors, "neck.deconv.")
        return "vitpose-b", {"width": width, "depth": layers("blocks"), "heads": heads, "simple": simple}
    raise AlulaError(f"{path}: its backbone is not HRNet, ResNet, Hourglass, CSPNeXt, HRFormer or ViT")


def _data_set(meta: Any, config: Any, path: Path) -> str:
    """The text that best names what the model was trained on."""
    of_version_1 = look_up(meta, "dataset_meta", "dataset_name") or look_up(config, "dataset_type")
    return str(of_version_1 or look_up(config, "data", "test", "type") or path.stem)


def _read_animal_class(model: ForeignModel, config: Any, path: Path) -> None:
    stated = look_up(config, "train_dataloader", "dataset", "ann_file", default="")
    found = _ONE_CLASS.search(stated.lower()) or _ONE_CLASS.search(path.stem.lower())
    model.skeleton = animal_kingdom_skeleton(found[1] if found else None)
    if model.skeleton.category != "bird":
        kind = f"the class {found[1]}" if found else "no one class of animal"
        model.notes.append(f"It is for {kind}, so predict with --boxes or --whole-image.")


def _skeleton(meta: Any, label: str, chosen: list[int] | None, keypoints: int, path: Path) -> Skeleton | None:
    data = meta.get("dataset_meta")
    names = list(look_up(data, "keypoint_id2name", default={}).values())
    for word, name in _DATA_SETS.items():
        known = load_skeleton(name)
        # Users' own data sets often keep a stock name, so the keypoints must agree too. One may be spelled otherwise.
        unlike = sum(index != place for place, index in enumerate(known.indices(names[:keypoints])))
        if word in re.sub(r"[\W_]", "", label).lower() and len(known) == keypoints and unlike <= 1:
            return known
    if chosen or len(names) != keypoints:
        return None
    swaps = [(names[index], names[other]) for index, other in enumerate(data["flip_indices"]) if index < other]
    sided = set(find_pairs(names))
    pairs = [pair[::-1] if pair[::-1] in sided else pair for pair in swaps]
    edges = [(names[start], names[end]) for start, end in data.get("skeleton_links", [])]
    return skeleton_for(names, path, name=label, pairs=pairs, edges=edges)


def _stated_codec(config: Any) -> Any:
    test = look_up(config, "model", "test_cfg", default={})
    codec = look_up(config, "model", "head", "decoder") or look_up(config, "codec")
    if not codec and (size := look_up(config, "data_cfg", "image_size")):  # version 0.x
        codec = {
            "type": "UDPHeatmap" if test.get("use_udp") else "MSRAHeatmap",
            "input_size": size,
            "unbiased": test.get("post_process") == "unbiased" or test.get("unbiased_decoding"),
            "blur_kernel_size": test.get("modulate_kernel", 11),
        }
    return codec


def _read_codec(model: ForeignModel, config: Any, path: Path, usual: _Usual) -> None:
    test, codec = look_up(config, "model", "test_cfg", default={}), _stated_codec(config)
    if not codec:
        codec = _usual_codec(model, path.stem.lower(), usual)
        (width, height), kind = codec["input_size"], codec["type"]
        model.notes.append(f"It holds no config, so {height}x{width} input and {kind} are assumed; --config sets them.")

    udp, kernel = codec["type"] == "UDPHeatmap", codec.get("blur_kernel_size", 11)
    if udp:
        decoder = "dark" if kernel == 11 and codec.get("heatmap_type", "gaussian") == "gaussian" else None
    else:
        decoder = {11: "dark-classic", 17: "dark-classic-17"}.get(kernel) if codec.get("unbiased") else "quarter"
    if decoder is None or not (udp or codec["type"] == "MSRAHeatmap"):
        raise AlulaError(f"{path}: only Gaussian MSRAHeatmap and UDPHeatmap codecs can be imported, not {codec}")
    if test.get("flip_test") and test.get("shift_heatmap", not udp) == udp:
        model.notes.append(f"The flip test uses shift_heatmap={not udp}, as the codec needs, unlike the config.")

    steps = look_up(config, "test_dataloader", "dataset", "pipeline", default=[])
    paddings = [look_up(step, "padding") for step in steps if look_up(step, "type") == "GetBBoxCenterScale"]
    width, height = codec["input_size"]
    preprocessing = {"width": width, "height": height, "padding": next(filter(None, paddings), 1.25)}
    preprocessing |= {"alignment": "udp" if udp else "mmpose", "antialias": False}
    model.settings = {"preprocessing": preprocessing, "decoder": decoder, "flip_test": test.get("flip_test", not test)}


def _usual_codec(model: ForeignModel, name: str, usual: _Usual) -> dict[str, Any]:
    """What the model zoo's file names say, or else what its models of this kind mostly use."""
    upright = len(model.tensors["head.bias"]) in (14, 17)  # people, in COCO and CrowdPose
    size = [usual.width or (192 if upright else 256), 256]
    if named := re.search(r"(\d{3})x(\d{3})", name):
        size = [int(named[2]), int(named[1])]
    udp = "udp" in name or usual.udp
    return {"type": "UDPHeatmap" if udp else "MSRAHeatmap", "input_size": size, "unbiased": "dark" in name}


def _read_colours(model: ForeignModel, config: Any) -> None:
    colours = look_up(config, "model", "data_preprocessor")
    if colours is None:
        return
    # MMPose loads images as BGR. A network that was fed them so has its first layer turned round.
    order = 1 if colours.get("bgr_to_rgb") or colours.get("rgb_to_bgr") else -1
    for name, neutral in (("mean", 0), ("std", 1)):
        values = colours.get(name) or [neutral] * 3
        model.settings["preprocessing"][name] = [value / 255 for value in values[::order]]
    if order < 0:
        first = next(name for name, tensor in model.tensors.items() if tensor.ndim == 4 and tensor.shape[1] == 3)
        model.tensors[first] = model.tensors[first].flip(1)
