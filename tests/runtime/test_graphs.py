"""The ONNX graphs of model folders and detectors: that they are right, are trusted no further than that, and are made
for folders that lack them."""

import json
import logging
import shutil
import sys

import numpy as np
import onnx
import pytest
import torch

import alula
from alula.core.boxes import boxes_from
from alula.core.crops import Preprocessing, crop_transforms, cut_crop, to_image
from alula.core.settings import read_settings
from alula.core.skeleton import Skeleton
from alula.detection.detector import DEFAULT_DETECTOR, DEFAULT_RANGES, HubDetector, detector_for
from alula.media.images import read_image
from alula.nn.architectures import ARCHITECTURES, Architecture
from alula.nn.finder import Finder
from alula.nn.graph import DECODERS
from alula.runtime.card import FINDER, FINDER_GRAPH, GRAPH, WEIGHTS, Card, FinderSpec, read_card, write_card
from alula.runtime.cpu import CpuGraph
from alula.runtime.estimator import Estimator
from alula.runtime.folder import bundled_models, find_model
from alula.runtime.graph_file import finder_graph_file, pose_graph_file
from alula.runtime.migration import TEMPLATE_SIDES, complete_folder
from alula.runtime.pytorch.graphs import load_finder_graph, load_graph
from alula.runtime.pytorch.weights import build_network, save_finder, save_model, write_tensors

BOX = np.array([[15.0, 20, 150, 140]])
MOUSE = Skeleton(names=["nose", "left_ear", "right_ear"], pairs=[("left_ear", "right_ear")])


@pytest.fixture(scope="module")
def photo(stills):
    return read_image(stills.with_name("00000.webp"))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path / "cache"))


def old_folder(folder, side=64, bits=32, **fields):
    """A model with a finder, as 0.2.0 wrote it: a card and weights, but no graphs."""
    torch.manual_seed(side)
    spec = Preprocessing(width=side, height=side, padding=1.5)
    fields = {"architecture": "gated-resnet-18", "finder": FinderSpec(input_side=128)} | fields
    card = Card(skeleton=MOUSE, preprocessing=spec, **fields)
    write_tensors(build_network(card).state_dict(), folder / WEIGHTS, bits)
    write_tensors(Finder().state_dict(), folder / FINDER, bits)
    write_card(card, folder)
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_maps_equal_pytorchs(folder, photo, flip_test=False, hide_pytorch=False):
    spec = read_card(folder).preprocessing
    crop = cut_crop(photo, crop_transforms(BOX, spec)[0], spec)
    with torch.no_grad():
        expected = load_graph(folder, flip_test).heatmaps(torch.tensor(crop[None])).numpy()
    with pytest.MonkeyPatch.context() as patch:
        if hide_pytorch:
            patch.setitem(sys.modules, "torch", None)
        found = Estimator(folder, "cpu", "f32", flip_test).heatmaps(photo, BOX)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", bundled_models())
def test_a_bundled_graph_gives_its_networks_keypoints(name, photo):
    folder = find_model(name)
    card = read_card(folder)
    assert pose_graph_file(folder, card).read(), "run scripts/build_graphs.py"
    transforms = crop_transforms(BOX, card.preprocessing)
    with torch.no_grad():
        points, confidence, *_ = load_graph(folder, False)(
            torch.tensor(cut_crop(photo, transforms[0], card.preprocessing)[None])
        )
    found = Estimator(folder, "cpu", "f32").estimate(photo, BOX)
    np.testing.assert_allclose(found[0], to_image(points.numpy(), transforms), atol=0.01)
    np.testing.assert_allclose(found[1], confidence, atol=1e-4)


def test_the_packaged_detector_graph_gives_transformers_boxes_at_any_size(photo, monkeypatch):
    detector = HubDetector(DEFAULT_DETECTOR, "bird", "cpu", "f32")
    network = detector._torch_graph()
    for image in (photo[None, :96, :128], photo[None, :, :96]):
        with torch.no_grad():
            expected = network(torch.tensor(image))
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "torch", None)
            found = detector._run(np.ascontiguousarray(image))
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(("side", "bits"), list(zip(TEMPLATE_SIDES, (32, 8, 32), strict=True)))
def test_an_old_folder_of_the_default_kind_opens_without_pytorch(tmp_path, photo, monkeypatch, side, bits):
    folder = old_folder(tmp_path / "old", side, bits)
    before = contents(folder)
    assert_maps_equal_pytorchs(folder, photo, flip_test=True, hide_pytorch=True)
    with torch.no_grad():
        boxes, scores = load_finder_graph(folder / FINDER)(torch.tensor(photo[None, :96, :128]))
    monkeypatch.setitem(sys.modules, "torch", None)
    found = detector_for(folder, "cpu", precision="f32").detect(photo[:96, :128])
    np.testing.assert_allclose(found.score, scores[:, 0], atol=1e-5)
    best = boxes_from(boxes[0, :2].numpy(), boxes[0, 2:].numpy()).clip(0, 1) * [128, 96, 128, 96] - 0.5
    np.testing.assert_allclose(found.boxes[0], best, atol=0.01)
    after = contents(folder)
    assert after.keys() - before.keys() == {GRAPH, FINDER_GRAPH} and before.items() <= after.items()


def test_any_other_old_folder_needs_pytorch_once_and_says_so(tmp_path, photo, monkeypatch):
    folder = old_folder(tmp_path / "old", architecture="resnet-18", decoder="dark")
    with monkeypatch.context() as patch, pytest.raises(alula.AlulaError, match=r'\[train\].*alula models ".*old"'):
        patch.setitem(sys.modules, "torch", None)
        Estimator(folder, "cpu").estimate(photo, BOX)
    complete_folder(folder)
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path / "another machine"))
    assert_maps_equal_pytorchs(shutil.copytree(folder, tmp_path / "copy"), photo, hide_pytorch=True)
    assert finder_graph_file(folder).read()


def test_a_read_only_old_folder_runs_from_the_cache(tmp_path, photo, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    folder = old_folder(tmp_path / "old")
    before = contents(folder)
    monkeypatch.setattr("alula.runtime.graph_file.atomic_write", refuse)  # file modes do not bind root
    assert_maps_equal_pytorchs(folder, photo)
    assert_maps_equal_pytorchs(folder, photo, hide_pytorch=True)
    assert contents(folder) == before


def test_a_users_file_in_the_graphs_place_is_kept(tmp_path, photo):
    folder = old_folder(tmp_path / "old", 128)
    (folder / GRAPH).write_bytes(b"mine")
    assert_maps_equal_pytorchs(folder, photo)
    assert (folder / GRAPH).read_bytes() == b"mine"


def test_a_graph_is_not_used_for_other_weights_or_another_card(tmp_path, photo, caplog):
    folder = old_folder(tmp_path / "model", 128)
    assert_maps_equal_pytorchs(folder, photo, flip_test=True)
    card = read_card(folder)
    changes = [
        lambda: write_tensors(build_network(card).state_dict(), folder / WEIGHTS, bits=8),
        lambda: write_card(
            card.model_copy(update={"skeleton": Skeleton(names=MOUSE.names, pairs=[("nose", "left_ear")])}), folder
        ),
        lambda: write_card(card.model_copy(update={"preprocessing": Preprocessing(width=160, height=160)}), folder),
    ]
    for change in changes:
        change()
        caplog.clear()
        with caplog.at_level(logging.INFO, "alula"):
            assert_maps_equal_pytorchs(folder, photo, flip_test=True)
        assert GRAPH in caplog.text


def test_weights_of_another_shape_are_refused(tmp_path):
    folder = old_folder(tmp_path / "model", 128)
    write_card(read_card(folder).model_copy(update={"skeleton": Skeleton(names=["nose", "tail"])}), folder)
    with pytest.raises(alula.AlulaError, match=r"model\.safetensors: does not fit.*head"):
        complete_folder(folder)


@pytest.mark.parametrize("place", ["initializer", "constant"])
@pytest.mark.parametrize("location", ["../private.bin", "{tmp}/private.bin", "link.bin"])
def test_a_graph_reads_no_file_but_its_weights(tmp_path, photo, place, location):
    folder = shutil.copytree(find_model("bird"), tmp_path / "model")
    (tmp_path / "private.bin").write_bytes(bytes(1000))
    (folder / "link.bin").symlink_to(tmp_path / "private.bin")
    model = onnx.load(folder / GRAPH, load_external_data=False)
    if place == "initializer":
        tensor = next(each for each in model.graph.initializer if each.name == "head.bias")
    else:
        tensor = next(node for node in model.graph.node if node.op_type == "Constant").attribute[0].t
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location.format(tmp=tmp_path))
    (folder / GRAPH).write_bytes(model.SerializeToString())
    with pytest.raises(alula.AlulaError, match=r"model\.graph\.onnx.*points at data outside model\.safetensors"):
        Estimator(folder, "cpu").estimate(photo, BOX)


def test_saving_writes_graphs_that_hold_no_weights(tmp_path):
    card = Card(architecture="resnet-18", skeleton=MOUSE, preprocessing=Preprocessing(width=64, height=64))
    save_model(build_network(card), card, tmp_path / "model", bits=8)
    save_finder(Finder(), tmp_path / "model")
    for file in (pose_graph_file(tmp_path / "model", card), finder_graph_file(tmp_path / "model")):
        assert len(file.read().data) < file.weights.stat().st_size / 50
        onnx.checker.check_model(file.path)
    assert json.loads((tmp_path / "model" / "card.json").read_text())["format_version"] == 2


def test_int8_reaches_the_calibrated_convolutions():
    estimator, detector = Estimator(find_model("bird"), "cpu", "int8"), HubDetector(DEFAULT_DETECTOR, "bird", "cpu")
    detector.precision = "int8"
    network = CpuGraph(estimator._plan.graph, ["heatmaps"], (1, 192, 192, 3), int8_ranges=estimator.card.int8_ranges)
    for graph, ranges in [(network, estimator.card.int8_ranges), (detector._run, read_settings(DEFAULT_RANGES))]:
        layers = [layer.get_rt_info() for layer in graph._load("LATENCY").get_runtime_model().get_ops()]
        kinds = [(each["layerType"].astype(str), each["runtimePrecision"].astype(str)) for each in layers]
        in_int8 = kinds.count(("Convolution", "u8")) + kinds.count(("Convolution", "i8"))
        assert in_int8 >= len(ranges) - 1  # OpenVINO may keep the first, of three channels, in floats


@pytest.mark.parametrize("decoder", DECODERS)
def test_each_decoder_runs_apart_from_its_network_in_a_flip_test(tmp_path, monkeypatch, decoder):
    monkeypatch.setitem(
        ARCHITECTURES,
        "channels",
        Architecture(lambda keypoints: torch.nn.Sequential(torch.nn.AvgPool2d(4), torch.nn.BatchNorm2d(keypoints))),
    )
    spec = Preprocessing(width=96, height=128, alignment="mmpose", mean=(0, 0, 0), std=(1, 1, 1))
    card = Card(architecture="channels", skeleton=MOUSE, preprocessing=spec, decoder=decoder)
    save_model(build_network(card), card, tmp_path / "model")
    y, x = np.indices((160, 160))[..., None]
    spots = (np.exp(-((x - [60, 80, 85]) ** 2 + (y - [50, 90, 93]) ** 2) / 200) * [250, 240, 90]).astype(np.uint8)
    transforms = crop_transforms(BOX, spec)
    points, confidence = load_graph(tmp_path / "model", True)(torch.tensor(cut_crop(spots, transforms[0], spec)[None]))
    found = Estimator(tmp_path / "model", "cpu", "f32", flip_test=True).estimate(spots, BOX)
    np.testing.assert_allclose(found[0], to_image(points.detach().numpy(), transforms), atol=0.02)
    np.testing.assert_allclose(found[1], confidence.detach(), atol=1e-4)
