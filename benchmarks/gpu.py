"""Gated-HRNet-W32 on a CUDA GPU: Alula's runtime against eager PyTorch, and the speed of training.

python benchmarks/gpu.py [--no-compile] [--labels FILE]
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from timing import milliseconds

import alula
from alula.core.crops import Preprocessing
from alula.runtime.card import Card
from alula.runtime.estimator import Estimator
from alula.runtime.pytorch.weights import build_network, load_network, save_model

ARCHITECTURE = "gated-hrnet-w32"


def inference_calls(folder: Path, compile: bool) -> dict[str, Callable[[], object]]:
    """Eager calls run the bare network on a tensor that is already there. Alula's go from image to keypoints."""
    card = Card(
        architecture=ARCHITECTURE, skeleton=alula.load_skeleton("animal-kingdom"), preprocessing=Preprocessing()
    )
    save_model(build_network(card), card, folder)
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    full = load_network(folder).cuda().requires_grad_(False)
    half = load_network(folder).to("cuda", torch.float16, memory_format=torch.channels_last).requires_grad_(False)
    estimators = {"alula": Estimator(folder, "cuda")}
    if compile:
        estimators["alula --compile"] = Estimator(folder, "cuda", compile=True)
    calls = {}
    for count in (1, 64):
        crops, boxes = torch.randn(count, 3, 256, 256, device="cuda"), np.tile([100.0, 80, 400, 380], (count, 1))
        halved = crops.half().contiguous(memory_format=torch.channels_last)
        calls[f"{count}: eager f32"] = lambda crops=crops: full(crops)
        calls[f"{count}: eager fp16"] = lambda crops=halved: half(crops)
        for name, estimator in estimators.items():
            calls[f"{count}: {name}"] = lambda estimator=estimator, boxes=boxes: estimator.estimate(image, boxes)
    for call in calls.values():
        call()
    return calls


def training_rate(labels: Path, folder: Path, compile: bool, batch: int = 128) -> float:
    """Images a second over the second half of a short run, loading and augmentation included."""
    alula.train(labels, folder, architecture=ARCHITECTURE, batch=batch, epochs=10, compile=compile, device="cuda")
    history = json.loads((folder / "history.json").read_text(encoding="utf-8"))
    middle, last = history[len(history) // 2], history[-1]
    return batch * (last["step"] - middle["step"]) / (last["seconds"] - middle["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=Path, default=Path("../shared/data/birds/cub15_train.json"))
    parser.add_argument("--no-compile", dest="compile", action="store_false")
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        for name, call in inference_calls(Path(scratch, "random"), arguments.compile).items():
            print(f"batch {name}: {milliseconds(lambda call=call: (call(), torch.cuda.synchronize()), 1):.2f} ms")
        print(f"training: {training_rate(arguments.labels, Path(scratch, 'trained'), arguments.compile):.0f} images/s")


if __name__ == "__main__":
    main()
