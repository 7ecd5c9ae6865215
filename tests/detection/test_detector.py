import hashlib
import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import alula
from alula import AlulaError
from alula.core.boxes import box_centres, box_iou
from alula.detection.detector import DEFAULT_DETECTOR, HubDetector
from alula.detection.exposure import brightened
from alula.media.images import read_image
from alula.runtime.cpu import has_int8


@pytest.fixture(scope="module")
def other_detector(tmp_path_factory):
    """A small random YOLOS, whose birds have another number than DETR's."""
    folder = tmp_path_factory.mktemp("yolos")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.YolosConfig(
        **sizes, image_size=[64, 96], num_detection_tokens=5, id2label={0: "kite", 1: "Bird"}
    )
    torch.manual_seed(0)
    net = transformers.YolosForObjectDetection(config).eval()
    net.save_pretrained(folder)
    processing = {"size": {"height": 64, "width": 96}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processing))
    return folder, net


def test_any_transformers_detector_runs_with_its_class_found_by_name(other_detector):
    folder, net = other_detector
    image = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    found = HubDetector(str(folder), "bird", "cpu").detect(image)
    with torch.no_grad():
        expected = net(torch.tensor(image).permute(2, 0, 1)[None] / 127.5 - 1)
    np.testing.assert_allclose(found.score, expected.logits[0].softmax(-1)[:, 1], atol=0.01)
    np.testing.assert_allclose(
        box_centres(found.boxes) + 0.5, expected.pred_boxes[0, :, :2].numpy() * [96, 64], atol=0.5
    )
    with pytest.raises(AlulaError, match="no class named 'newt'"):
        HubDetector(str(folder), "newt")


def test_the_gpu_code_gives_the_same_boxes(other_detector):
    image = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    usual, torched = (HubDetector(str(other_detector[0]), "bird", "cpu", "f32") for _ in range(2))
    torched.device, torched.precision = "cuda" if torch.cuda.is_available() else "cpu:0", "half"
    found, expected = torched.detect(image), usual.detect(image)
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
    np.testing.assert_allclose(found.score, expected.score, atol=0.01)


def test_only_the_default_detector_runs_in_int8_and_it_finds_the_same_bird(other_detector, stills):
    assert HubDetector(str(other_detector[0]), "bird", "cpu", "int8").precision != "int8"
    fast, exact = (HubDetector(DEFAULT_DETECTOR, "bird", "cpu", precision) for precision in ("auto", "f32"))
    assert (fast.precision == "int8") == has_int8() and exact.precision == "f32"
    found, expected = (each.detect(read_image(stills.with_name("00000.webp"))) for each in (fast, exact))
    assert box_iou(*(each.boxes[[each.score.argmax()]] for each in (found, expected))).item() > 0.9


def test_without_a_network_the_error_says_what_to_do(stills, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}

    def predict(*flags):
        command = [sys.executable, "-m", "alula", "predict", stills.with_name("00000.webp"), *flags]
        return subprocess.run(command, env=offline, capture_output=True, text=True)

    refused = predict("-o", tmp_path / "a")
    assert refused.returncode and "--whole-image" in refused.stderr and "Traceback" not in refused.stderr
    assert predict("-o", tmp_path / "b", "--whole-image").returncode == 0


def test_provenance_names_what_runs(other_detector):
    folder, _ = other_detector
    digest = hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()
    local = HubDetector(str(folder), "bird", "cpu", "f32").provenance
    assert local == {"name": folder.name, "revision": None, "digest": digest, "precision": "f32"}
    for _ in range(2):  # the second time, the digest is remembered
        default = HubDetector(DEFAULT_DETECTOR, "bird", "cpu").provenance
        assert (default["name"], default["revision"][:8], default["digest"][:8]) == (
            DEFAULT_DETECTOR,
            "1d5f47bd",
            "830f5e2e",
        )


def test_a_detr_saved_by_transformers_5_loads_without_timm(tmp_path, stills):
    """Its config nests the backbone, and its tensors have the names that transformers 5 gives them in memory."""
    original = HubDetector(DEFAULT_DETECTOR, "bird", "cpu", "f32")
    transformers.DetrConfig.from_pretrained(original._folder).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["backbone_config"]["model_type"] == "timm_backbone"
    tensors = load_file(original._weights)
    renamed = {name.replace("conv_encoder.", "").replace("out_proj", "o_proj"): tensors[name] for name in tensors}
    save_file(renamed, tmp_path / "model.safetensors")
    verbosity = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    image = torch.tensor(read_image(stills.with_name("00000.webp"))[None])
    with torch.no_grad():
        saved = HubDetector(str(tmp_path), "bird", "cpu")._torch_graph()
        torch.testing.assert_close(saved(image), original._torch_graph()(image))
    assert (transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()) == verbosity


def test_only_dark_images_are_brightened_and_their_levels_keep_their_order():
    dark = np.random.default_rng(0).integers(45, 70, (64, 64, 3), np.uint8)
    dark[0, 1:4] = np.array([5, 150, 250])[:, None]
    bright = brightened(dark)
    assert bright[8:].std() > 4 * dark[8:].std() and bright[0, 1, 0] < bright[8:].min()
    assert bright[8:].max() < bright[0, 2, 0] < bright[0, 3, 0]
    assert brightened(bright) is bright


def test_the_bundled_bird_detector_finds_birds_of_any_size_alone_and_beside_detr(stills):
    labels = alula.load_labels(stills)
    photo, box = read_image(labels.images[0].path), labels.boxes[0]
    alone, paired = (alula.load("bird", "cpu", detector) for detector in ("bird-detector", None))
    assert paired.detector().provenance["second_digest"] == alone.detector().provenance["digest"]
    for scale in (1, 0.2):
        small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        scene = cv2.copyMakeBorder(small, 0, 400 - len(small), 0, 500 - small.shape[1], cv2.BORDER_REPLICATE)
        for model in (alone, paired):
            assert box_iou(scale * box[None], model.predict(scene).boxes).max() > 0.5
