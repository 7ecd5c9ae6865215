"""What every architecture promises."""

import numpy as np
import onnxruntime
import pytest
import torch

import alula
from alula.core.crops import Preprocessing, crop_transforms, cut_crop
from alula.nn import ARCHITECTURES
from alula.runtime.card import Card
from alula.runtime.estimator import Estimator
from alula.runtime.pytorch.graphs import pose_graph
from alula.runtime.pytorch.weights import build_network, load_network, save_model

onnxruntime.disable_telemetry_events()

# Repeats of the same layers only add compile time. test_sizes.py holds these at their full depth.
SHALLOW = {"modules": [1, 1, 2]}
OPTIONS = {
    "hrnet-w32": SHALLOW,
    "hrnet-w48": SHALLOW,
    "gated-hrnet-w32": SHALLOW,
    "hrformer-s": SHALLOW,
    "rmpg-small": SHALLOW,
    "rmpg-large": SHALLOW,
    "resnet-18": {"rmpg": {"gp": [2, 3], "mode": ["channel", "spatial"]}},
}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_trains_saves_and_compiles(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    height, width = (84, 56) if name.startswith("dinov2") else (96, 64)
    spec, skeleton = Preprocessing(width=width, height=height), alula.load_skeleton("coco")
    card = Card(architecture=name, options=OPTIONS.get(name, {}), skeleton=skeleton, preprocessing=spec)
    net = build_network(card).to(memory_format=torch.channels_last)

    maps = net(torch.randn(2, 3, height, width))
    assert maps.shape[:2] == (2, 17)
    assert maps.shape[2] * width == maps.shape[3] * height
    maps.square().mean().backward()
    gradients = {key: weight.grad for key, weight in net.named_parameters() if weight.requires_grad}
    unused = {key.split(".")[0] for key, gradient in gradients.items() if gradient is None}
    assert unused <= {"body_head", "part_head", "joint_head"}  # these serve forward_supervised
    assert all(gradient.isfinite().all() for gradient in gradients.values() if gradient is not None)
    assert next(iter(gradients.values())).any()

    save_model(net, card, tmp_path)
    loaded = load_network(tmp_path)
    image = np.random.default_rng(0).integers(256, size=(120, 100, 3), dtype=np.uint8)
    boxes = np.array([[10.0, 10, 80, 100], [30, 20, 70, 60]])
    crops = torch.from_numpy(np.stack([cut_crop(image, each, spec) for each in crop_transforms(boxes, spec)]))
    with torch.no_grad():
        eager, again = (pose_graph(each, card).heatmaps(crops).numpy() for each in (net, loaded))
    tolerance = 1e-4 * np.abs(eager).max()
    np.testing.assert_allclose(again, eager, rtol=0, atol=tolerance)
    np.testing.assert_allclose(Estimator(tmp_path, "cpu", "f32").heatmaps(image, boxes), eager, rtol=0, atol=tolerance)
    # Another runtime follows the graph's pointers into the weights, and takes any number of crops.
    session = onnxruntime.InferenceSession(tmp_path / "model.graph.onnx")
    keypoints, maps = session.run(["keypoints", "heatmaps"], {"crops": crops.numpy()[[0, 1, 0]]})
    np.testing.assert_allclose(maps, eager[[0, 1, 0]], rtol=0, atol=tolerance)
    assert keypoints.shape == (3, 17, 2)
    (tmp_path / "model.safetensors").unlink()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hrnet-w33", {}, "Unknown architecture.*hrnet-w32"),
        ("hrnet-w16", {"gate": False}, "'gate'.*options are: width"),
        ("gated-hrnet-w16", {"stages": [1]}, "stages 2, 3 or 4"),
        ("gated-hrnet-w16", {"expansion": 1, "conv_ratio": 2}, "at most the expansion"),
        ("gated-hrnet-w16", {"conv_ratio": 0.3}, "multiple of 8"),
        ("gated-hrnet-w16", {"lsconv": "big"}, "dynamic, decomposed"),
        ("resnet-18", {"rmpg": [3]}, "256 channels into 3"),
        ("resnet-18", {"rmpg": []}, "list of counts"),
        ("resnet-18", {"rmpg": {"gp": [2, 2], "mode": ["spatial"]}}, "for each level"),
        ("resnet-18", {"rmpg": {"depth": 2}}, "depth"),
        ("resnet-18", {"rmpg": 2}, "list of counts"),
        ("rmpg-small", {"parts": [[0], [1]], "modules": [1, 1, 1]}, "5 lists"),
    ],
)
def test_bad_options_are_explained(name, options, message):
    with torch.device("meta"), pytest.raises(alula.AlulaError, match=message):
        alula.build(name, 17, **options)
