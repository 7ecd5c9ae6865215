"""A transformers object detector as a graph."""

import hashlib
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_OBJECT_DETECTION_MAPPING, AutoConfig, AutoModelForObjectDetection

from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.settings import read_settings
from alula.nn.graph import Normalise
from alula.runtime.graph_file import BOXES, IMAGE, SCORES, GraphFile
from alula.runtime.hub import HUB_CONFIG, HUB_WEIGHTS
from alula.runtime.onnx_weights import embed_weights, link_weights
from alula.runtime.pytorch.tracing import trace
from alula.runtime.pytorch.weights import read_tensors

# DETR's checkpoint names its ResNet as timm does. Under these names transformers' own ResNet runs it,
# so that neither timm nor torchvision is needed.
_RESNET_NAMES = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    **{rf"\.layer{stage + 1}\.": f".encoder.stages.{stage}.layers." for stage in range(4)},
    **{rf"(\d)\.conv{index + 1}\.": rf"\1.layer.{index}.convolution." for index in range(3)},
    **{rf"(\d)\.bn{index + 1}\.": rf"\1.layer.{index}.normalization." for index in range(3)},
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
}
_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}


class HubDetectorGraph(nn.Module):
    """A (1, H, W, 3) RGB image to boxes, as shares of it (centre x, y, width, height), and each class's score."""

    def __init__(self, folder: Path, processing: dict[str, Any]) -> None:
        super().__init__()
        self.net = load_detector(folder)
        usual = Preprocessing()
        mean, std = processing.get("image_mean", usual.mean), processing.get("image_std", usual.std)
        self.normalise = Normalise(mean, std) if processing.get("do_normalize", True) else Normalise((0,) * 3, (1,) * 3)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.net(pixel_values=self.normalise(image.permute(0, 3, 1, 2)))
        logits = found.logits[0].float()
        competing = int(logits.shape[-1]) > self.net.config.num_labels  # the last class is then "no object"
        return found.pred_boxes[0].float(), logits.softmax(-1) if competing else logits.sigmoid()


def make_detector_graph(graph: HubDetectorGraph, shape: tuple[int, int], file: GraphFile) -> bytes:
    """The ONNX graph for images of this height and width, in which -1 marks what may vary.

    transformers renames tensors as it loads them, so they are found in the file by their content. The graph itself
    holds any that were changed on the way.
    """
    try:
        bare = trace(graph, graph.net, IMAGE, (1, *shape), [BOXES, SCORES])
    except RuntimeError as error:
        raise AlulaError(f"{file.weights.parent}: this detector cannot be run on a CPU: {str(error)[:300]}") from error
    in_file = {_content(tensor): name for name, tensor in read_tensors(file.weights).items()}
    loaded = graph.net.state_dict()
    stored_as = {name: source for name, tensor in loaded.items() if (source := in_file.get(_content(tensor)))}
    embed_weights(bare, {name: tensor.numpy() for name, tensor in loaded.items() if name not in stored_as})
    return link_weights(bare, file.weights, file.stamp, stored_as)


def load_detector(folder: Path) -> Any:
    settings = read_settings(folder / HUB_CONFIG)
    options: dict[str, Any] = {"dtype": torch.float32, "output_loading_info": True}
    try:
        if depths := _RESNET_DEPTHS.get(_timm_backbone(settings)):
            resnet = AutoConfig.for_model("resnet", depths=depths, out_features=["stage4"])
            settings |= {"backbone": None, "backbone_config": resnet}
            config = AutoConfig.for_model(**settings)
            stored = read_tensors(folder / HUB_WEIGHTS)
            weights = {_resnet_name(name): stored[name] for name in stored if "num_batches_tracked" not in name}
            kind: Any = MODEL_FOR_OBJECT_DETECTION_MAPPING[type(config)]
            net, report = kind.from_pretrained(None, config=config, state_dict=weights, **options)
        else:
            net, report = AutoModelForObjectDetection.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, **options
            )
    except (ImportError, ValueError) as error:  # it needs timm, say, or is no detector
        raise AlulaError(f"{folder}: transformers cannot load this detector: {str(error).strip()[:300]}") from error
    if report["missing_keys"]:
        raise AlulaError(f"{folder}: the detector's weights lack {sorted(report['missing_keys'])[:3]}")
    return net.eval()


def _timm_backbone(settings: dict[str, Any]) -> str:
    """timm's name for the backbone, as transformers 4 or 5 saved it, if the detector reads only its last, plain map."""
    if settings.get("dilation") or settings.get("num_feature_levels", 1) > 1:
        return ""
    if nested := settings.get("backbone_config"):
        plain = nested.get("model_type") == "timm_backbone" and nested.get("output_stride") in (None, 32)
        return nested.get("backbone", "") if plain else ""
    return settings.get("backbone", "") if settings.get("use_timm_backbone", True) else ""


def _resnet_name(name: str) -> str:
    for pattern, replacement in _RESNET_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def _content(tensor: Tensor) -> tuple[tuple[int, ...], bytes]:
    return tuple(tensor.shape), hashlib.sha256(tensor.float().numpy().tobytes()).digest()
