"""Sections of speed.py: single crops, a folder of photos, and every architecture."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from PIL import Image
from speed_setup import Setup, Table, run_alula, versus
from timing import milliseconds
from transformers import DetrImageProcessorPil

import alula
from alula.core.crops import Preprocessing
from alula.detection.detector import DEFAULT_DETECTOR
from alula.media.images import read_image
from alula.metrics.pck import longer_sides
from alula.nn import ARCHITECTURES
from alula.pipeline.model import Model
from alula.runtime.card import Card
from alula.runtime.hub import fetch
from alula.runtime.pytorch.hub_detector import load_detector
from alula.runtime.pytorch.weights import build_network, save_model
from alula.runtime.quiet_openvino import ov
from alula.synthetic.stills import render_stills

PHOTOS, PEER_PHOTOS = 350, 25
ROUNDS = 3


def crops(setup: Setup) -> Table:
    yield ["Work", "Peer", "Alula", "Ratio"]
    labels = alula.load_labels(setup.data / "birds/cub15_val.json")
    row = np.argsort(longer_sides(labels))[len(labels) // 2]
    image, box = read_image(labels.images[labels.image_index[row]].path), labels.boxes[[row]]
    np.savez(setup.folder / "given.npz", image=image, box=box)

    def ours(model: object, count: int = 1, **options: object) -> float:
        loaded, boxes = alula.load(model, "cpu", **options), np.repeat(box, count, 0)
        return milliseconds(lambda: loaded.predict(image, boxes))

    hrnet = setup.hrnet
    alula.save_labels(render_stills(setup.folder / "ak", 16, "animal-kingdom"), setup.folder / "ak/labels.json", "coco")
    calibrated = shutil.copytree(hrnet, setup.folder / "hrnet-int8")
    alula.calibrate(calibrated, setup.folder / "ak/labels.json")
    works = {
        "HRNet-W32 with flip test, against MMPose": (hrnet, True, "auto"),
        "The same without flip test": (hrnet, False, "auto"),
        "The same in f32": (hrnet, False, "f32"),
        "HRNet-W32 with flip test, in int8": (calibrated, True, "int8"),
    }
    rounds = []  # the machine's speed drifts, so the two sides take turns
    for _ in range(ROUNDS):
        peer = setup.mmpose("crop")
        rounds.append(
            [(peer[str(flip)], ours(model, flip_test=flip, precision=kind)) for model, flip, kind in works.values()]
        )
    yield from (versus(work, *times) for work, times in zip(works, np.median(rounds, axis=0), strict=True))

    pair = [random_model(setup.folder / name, name, {})[1] for name in ("hrnet-w32", "gated-hrnet-w32")]
    turns = [[milliseconds(partial(model.predict, image, box), 0.3) for model in pair] for _ in range(15)]
    yield versus("`gated-hrnet-w32`, against `hrnet-w32` on Alula", *np.median(turns, axis=0))

    birds = {count: ours("bird", count) for count in (1, 32)}  # before the peers start threads of their own
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(setup.folder / "rtmpose.onnx")
    for count, bird in birds.items():
        feed = {"crops": np.random.default_rng(0).random((count, 3, 256, 192), np.float32)}
        fixed = ov.Core().read_model(setup.folder / "rtmpose.onnx")
        fixed.reshape(feed["crops"].shape)
        request = ov.compile_model(fixed, "CPU").create_infer_request()
        work = f"`bird`, {count} crop{'s' * (count > 1)}, against RTMPose-m on"
        yield versus(f"{work} ONNX Runtime", milliseconds(lambda feed=feed: session.run(None, feed)), bird)
        yield versus(f"{work} OpenVINO", milliseconds(lambda feed=feed, request=request: request.infer(feed)), bird)
    for name in ("bird-large", "person", "bird-gated-hrnet"):
        yield [f"`{name}`, 1 crop", "", f"{ours(name):.3g} ms", ""]
    capped = (
        "import alula, numpy, sys, timing; given = dict(numpy.load(sys.argv[1]));"
        "model = alula.load(precision=sys.argv[2]);"
        "print(timing.milliseconds(lambda: model.predict(given['image'], given['box'])))"
    )
    for cap, precision in (("AVX2_VNNI", "int8"), ("AVX2", "int8"), ("AVX2", "f32")):
        environment = {"ONEDNN_MAX_CPU_ISA": cap, "OV_CPU_MAX_ISA": cap, "PYTHONPATH": os.path.dirname(__file__)}
        command = [sys.executable, "-c", capped, setup.folder / "given.npz", precision]
        taken = float(subprocess.check_output(command, env=os.environ | environment))
        yield [f"`bird`, 1 crop, capped to {cap.replace('_', ' with ')}, in {precision}", "", f"{taken:.3g} ms", ""]


def photos(setup: Setup) -> Table:
    yield ["Work", "Peer", "Alula", "Ratio"]
    paths = [image.path for image in alula.load_labels(setup.data / "birds/cub15_val.json").images[::2][:PHOTOS]]
    folder, detr = setup.folder / "photos", fetch(DEFAULT_DETECTOR, "")
    folder.mkdir()
    for path in paths:
        shutil.copy(path, folder)
    net, processor, boxes = load_detector(detr), DetrImageProcessorPil.from_pretrained(detr), {}
    start = time.perf_counter()
    for path in paths[:: PHOTOS // PEER_PHOTOS]:
        image = Image.open(path).convert("RGB")
        with torch.no_grad():
            outputs = net(**processor(image, return_tensors="pt"))
        [found] = processor.post_process_object_detection(outputs, target_sizes=[image.size[::-1]])
        boxes[str(path)] = found["boxes"][
            [net.config.id2label[int(label)] == "bird" for label in found["labels"]]
        ].tolist()
    seconds = time.perf_counter() - start
    (setup.folder / "boxes.json").write_text(json.dumps(boxes))
    assert setup.hrnet
    peer = 1000 * (seconds + setup.mmpose("photos")) / len(boxes)
    run_alula("predict", paths[0], "-o", setup.folder / "warm")
    for work, flags in (("A photo, to 3D in the table", ["--no-render"]), ("With its overlay", [])):
        seconds, _ = run_alula("predict", folder, "-o", setup.folder / f"photos{len(flags)}", *flags)
        yield versus(work, peer, 1000 * seconds / len(paths))


def random_model(folder: Path, name: str, options: dict) -> tuple[torch.nn.Module, Model]:
    """An architecture with fresh weights, bare and loaded."""
    height, width = (252, 252) if "dino" in name else (256, 192) if "rmpg" in f"{name}{options}" else (256, 256)
    spec, skeleton = Preprocessing(width=width, height=height), alula.load_skeleton("animal-kingdom")
    card = Card(architecture=name, options=options, skeleton=skeleton, preprocessing=spec, decoder="quarter")
    net = build_network(card).eval().requires_grad_(False)
    save_model(net, card, folder)
    return net, alula.load(folder, "cpu")


def architectures(setup: Setup) -> Table:
    yield ["Architecture", "Eager PyTorch, f32", "Alula", "Ratio"]
    image, box = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8), [[100, 80, 400, 380]]
    for index, (name, options) in enumerate([*((name, {}) for name in ARCHITECTURES), ("resnet-50", {"rmpg": [2, 2]})]):
        net, model = random_model(setup.folder / f"net{index}", name, options)
        crop = torch.randn(1, 3, model.estimator.card.preprocessing.height, model.estimator.card.preprocessing.width)
        eager = milliseconds(lambda net=net, crop=crop: net(crop), 1)
        title = f"`{name}`" + " with RMPG [2,2]" * bool(options)
        yield versus(title, eager, milliseconds(lambda model=model: model.predict(image, box), 1.5))
        shutil.rmtree(setup.folder / f"net{index}")
