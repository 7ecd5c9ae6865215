"""MMPose's half of speed.py, run in MMPose's own environment: `speed_mmpose.py TASK FOLDER ARGUMENTS...`."""

import json
import sys
import time
from pathlib import Path

import mmpose_shim  # noqa: F401

# isort: split
import mmpose
import numpy as np
import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.apis import inference_topdown, init_model
from parity_mmpose import load, run
from timing import milliseconds

HRNET = "td-hm_hrnet-w32_8xb32-300e_animalkingdom_P3_bird-256x256"
CONFIGS = Path(mmpose.__file__).parent / ".mim/configs"


def saved_hrnet(folder):
    model = load(HRNET)
    model.test_cfg["output_heatmaps"] = False
    model.load_state_dict(torch.load(folder / "weights.pth", weights_only=True))
    return model


def checkpoint(folder):
    """Write HRNet-W32 with random weights for Alula to import, and RTMPose-m as ONNX."""
    image = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    model = run(HRNET, folder, image, np.array([[150, 90, 410, 330], [0, 0, 240, 300]], np.float32))
    torch.save(model.state_dict(), folder / "weights.pth")
    (folder / f"{HRNET}.pth").rename(folder / "hrnet.pth")

    config = Config.fromfile(CONFIGS / "body_2d_keypoint/rtmpose/coco/rtmpose-m_8xb256-420e_coco-256x192.py")
    config.model.backbone.pop("_scope_")
    config.model.backbone.norm_cfg = {"type": "BN"}
    model = init_model(config, device="cpu")
    network = torch.nn.Sequential(model.backbone, model.head).eval()
    example, axes = (torch.zeros(2, 3, 256, 192),), {"crops": [0]}
    torch.onnx.export(network, example, folder / "rtmpose.onnx", input_names=["crops"], dynamic_axes=axes, dynamo=False)


def crop(folder):
    model, given, times = saved_hrnet(folder), np.load(folder / "given.npz"), {}
    image, box = np.ascontiguousarray(given["image"][..., ::-1]), given["box"]
    for flip in (True, False):
        model.test_cfg["flip_test"] = flip
        times[str(flip)] = milliseconds(lambda: inference_topdown(model, image, box))
    return times


def photos(folder):
    """Seconds for the poses of the boxes that DETR found."""
    model, jobs = saved_hrnet(folder), json.loads((folder / "boxes.json").read_text())
    start = time.perf_counter()
    for path, boxes in jobs.items():
        if boxes:
            inference_topdown(model, path, np.array(boxes, np.float32))
    return time.perf_counter() - start


def training(folder, labels):
    """Images a second in MMPose's runner, after its first three steps."""
    [path] = CONFIGS.glob(f"*/topdown_heatmap/*/{HRNET}.py")
    config, stamps = Config.fromfile(path), []
    config.model.backbone.pop("init_cfg")
    config.train_dataloader.dataset.update(data_root=str(Path(labels).parent), ann_file=labels, data_prefix={"img": ""})
    for name in ("val_cfg", "val_dataloader", "val_evaluator", "test_cfg", "test_dataloader", "test_evaluator"):
        config[name] = None
    config.work_dir, config.train_cfg.max_epochs = str(folder / "work"), 1
    config.default_hooks.checkpoint = None

    class Clock(Hook):
        def after_train_iter(self, *_, **__):
            stamps.append(time.perf_counter())

    runner = Runner.from_cfg(config)
    runner.register_hook(Clock())
    runner.train()
    return config.train_dataloader.batch_size * (len(stamps) - 3) / (stamps[-1] - stamps[2])


if __name__ == "__main__":
    task, folder, *rest = sys.argv[1:]
    answer = {call.__name__: call for call in (checkpoint, crop, photos, training)}[task](Path(folder), *rest)
    Path(folder, "answer.json").write_text(json.dumps(answer))
