"""A transformers object detector as a graph for one class."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import MODEL_FOR_OBJECT_DETECTION_MAPPING, AutoConfig, AutoModelForObjectDetection
from transformers.utils import logging

from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.settings import read_settings
from alula.nn.graph import Normalise
from alula.runtime.hub import HUB_WEIGHTS
from alula.runtime.importing.foreign import rename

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


class HubDetectorGraph(nn.Module):
    """A (1, H, W, 3) RGB image to boxes, as shares of it (centre x, y, width, height), and their scores.

    Each box has two scores: that it holds this class, and that it holds any.
    """

    def __init__(self, folder: Path, label: int, processing: dict[str, Any]) -> None:
        super().__init__()
        self.net = load_detector(folder)
        self.label = label
        usual = Preprocessing()
        mean, std = processing.get("image_mean", usual.mean), processing.get("image_std", usual.std)
        self.normalise = Normalise(mean, std) if processing.get("do_normalize", True) else Normalise((0,) * 3, (1,) * 3)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.net(pixel_values=self.normalise(image.permute(0, 3, 1, 2)))
        logits = found.logits[0].float()
        if int(logits.shape[-1]) > self.net.config.num_labels:  # the classes compete, and the last is "no object"
            scores = logits.softmax(-1)
            anything = 1 - scores[:, -1]
        else:
            scores = logits.sigmoid()
            anything = scores.amax(-1)
        return found.pred_boxes[0].float(), torch.stack([scores[:, self.label], anything], 1)


def load_detector(folder: Path) -> Any:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    settings = read_settings(folder / "config.json")
    if settings.get("backbone") == "resnet50" and settings.get("use_timm_backbone", True) and not settings["dilation"]:
        resnet = AutoConfig.for_model("resnet", out_features=["stage4"])
        settings |= {"backbone": None, "backbone_config": resnet}
        config = AutoConfig.for_model(**settings)
        weights = rename(load_file(folder / HUB_WEIGHTS), list(_RESNET_NAMES.items()))
        kind: Any = MODEL_FOR_OBJECT_DETECTION_MAPPING[type(config)]
        net, report = kind.from_pretrained(None, config=config, state_dict=weights, output_loading_info=True)
    else:
        net, report = AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:
        raise AlulaError(f"{folder}: the detector's weights lack {sorted(report['missing_keys'])[:3]}")
    return net.eval()
