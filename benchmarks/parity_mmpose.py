"""MMPose's half of parity.py, run in MMPose's own environment.

For each config it saves a checkpoint as training would, with random weights, and what MMPose predicts with them.
"""

import sys
from importlib import import_module
from pathlib import Path

import mmpose_shim  # noqa: F401

# isort: split
import mmpose
import numpy as np
import torch
from mmengine import Config, MessageHub
from mmpose.apis import inference_topdown, init_model
from torch import nn


def load(name):
    (path,) = Path(mmpose.__file__).parent.glob(f".mim/configs/*/topdown_heatmap/*/{name}.py")
    config = Config.fromfile(path)
    config.model.backbone.pop("_scope_", None)  # MMPose has its own copy of MMDetection's CSPNeXt
    if "ViTPose" in name:
        import_module("mmpretrain.models.backbones")
    config.model.test_cfg.output_heatmaps = True
    return init_model(config, device="cpu")


@torch.no_grad()
def randomise(model, crops):
    """Give every parameter a part to play, with activations and heatmaps on a trained network's scale."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.reset_parameters()
        elif isinstance(layer, nn.ConvTranspose2d):
            # Nearly bilinear. Unrelated taps draw a checkerboard, which has no peak for a decoder to find.
            taps = torch.tensor([1.0, 3, 3, 1]) / 16
            layer.weight.normal_(1, 0.02).mul_(taps[:, None] * taps).mul_(torch.randn_like(layer.weight[..., :1, :1]))
        elif isinstance(layer, nn.modules.batchnorm._BatchNorm | nn.LayerNorm):
            layer.weight.uniform_(0.3, 0.7)
            layer.bias.uniform_(0, 1)
            layer.momentum = 1.0
    for name, parameter in model.named_parameters():
        if name.endswith(("pos_embed", "bias_table")):
            parameter.normal_(std=0.5)

    def heatmaps():
        maps = model(crops, None, mode="tensor")
        return maps[-1] if isinstance(maps, list) else maps

    model.train()
    heatmaps()
    model.eval()
    maps = heatmaps()
    head = [layer for layer in model.head.modules() if isinstance(layer, nn.Conv2d)][-1]
    gain = 0.1 / maps.std((0, 2, 3))
    head.weight *= gain.view(-1, 1, 1, 1)
    head.bias.copy_((head.bias - maps.mean((0, 2, 3))) * gain + 0.4)
    return heatmaps()


def run(name, folder, image, boxes):
    torch.manual_seed(0)
    model = load(name)
    # MMPose's decoder fails on the flat maps of a fresh network, so noise stands in until the real crops are seen.
    randomise(model, torch.randn(2, 3, *model.cfg.codec.input_size[::-1]))
    seen = []
    hook = model.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    inference_topdown(model, image, boxes)
    hook.remove()
    plain = randomise(model, seen[0])
    if (plain[0] - plain[1]).std() < 0.02:
        sys.exit(f"{name}: these weights ignore the image, so agreement would show nothing")
    samples = inference_topdown(model, image, boxes)
    np.savez(
        folder / f"{name}.npz",
        inputs=seen[0].numpy(),
        plain=plain.numpy(),
        heatmaps=np.stack([sample.pred_fields.heatmaps for sample in samples]),
        keypoints=np.concatenate([sample.pred_instances.keypoints for sample in samples]),
    )

    hub = MessageHub.get_instance(name)
    hub.update_scalar("train/loss", np.float32(0.5))
    hub.update_info("cfg", model.cfg.model)
    checkpoint = {
        "meta": {"cfg": model.cfg.pretty_text, "dataset_meta": model.dataset_meta, "epoch": 1},
        "state_dict": model.state_dict(),
        "message_hub": hub.state_dict(),
        "optimizer": torch.optim.Adam(model.parameters()).state_dict(),
    }
    # The model zoo has files of both layouts.
    torch.save(checkpoint, folder / f"{name}.pth", _use_new_zipfile_serialization="hrnet" not in name)
    return model


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    given = np.load(folder / "given.npz")
    for name in sys.argv[2:]:
        run(name, folder, np.ascontiguousarray(given["image"][..., ::-1]), given["boxes"])
