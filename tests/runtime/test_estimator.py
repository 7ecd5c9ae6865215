import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import alula
from alula.core.crops import Preprocessing, crop_transforms, cut_crop, to_image
from alula.media.images import read_image
from alula.metrics.pck import score_keypoints
from alula.runtime import cache
from alula.runtime.card import read_card, write_card
from alula.runtime.cpu import has_bf16, has_int8
from alula.runtime.estimator import Estimator
from alula.runtime.folder import bundled_models, find_model
from alula.runtime.pytorch.gpu_crops import cut_crops
from alula.runtime.pytorch.graphs import load_graph
from alula.runtime.quiet_openvino import ov
from alula.runtime.runners import Plan, torch_runner

BIRD = find_model("bird")
# PCK@0.05 and PCK@0.1 on every sixth animal of each model's validation file, in f32.
SAMPLE_SCORES = {
    "bird": (0.9053, 0.9767),
    "bird-gated-hrnet": (0.8364, 0.9460),
    "bird-large": (0.9329, 0.9903),
    "person": (0.6559, 0.8503),
}
RUN = """
import json, sys, numpy, alula
model = alula.load("bird", device="cpu", precision=sys.argv[2])
poses = model.predict(sys.argv[1], boxes=[[20, 20, 140, 140]])
print(json.dumps([model.estimator.precision, poses.keypoints.tolist(), poses.confidence.tolist(), list(sys.modules)]))
"""


@pytest.fixture(scope="module")
def bird(stills):
    """An image, its box, and the f32 keypoints that the model is sure of."""
    labels = alula.load_labels(stills)
    image = read_image(labels.images[0].path)
    keypoints, confidence = Estimator(BIRD, "cpu", "f32").estimate(image, labels.boxes[:1])
    assert (confidence > 0.7).sum() > 5
    return image, labels.boxes[:1], np.where(confidence[..., None] > 0.7, keypoints, np.nan)


def distance(found, expected):
    return np.nanmax(np.abs(found - expected))


def in_a_process(stills, precision="auto", **environment):
    command = [sys.executable, "-c", RUN, stills.with_name("00000.webp"), precision]
    return json.loads(subprocess.run(command, env=os.environ | environment, check=True, capture_output=True).stdout)


@pytest.mark.parametrize("name", bundled_models())
def test_bundled_models_score_what_their_cards_say(name, shared_data):
    estimator = Estimator(find_model(name), "cpu")
    file, scores = next(iter(estimator.card.scores.items()))
    labels = alula.load_labels(next(shared_data.rglob(file)), estimator.skeleton).select(slice(None, None, 6))
    found = score_keypoints(labels, *estimator.estimate_labelled(labels))
    for measure, on_the_sample in zip(("pck@0.05", "pck@0.1"), SAMPLE_SCORES[name], strict=True):
        assert 1 - found[measure] < 1.2 * (1 - on_the_sample), f"a fifth more misses at {measure}"
    assert abs(found["pck@0.1"] - scores["pck@0.1"]) < 0.03


def test_bundled_models_carry_todays_skeletons_and_fit_their_budget():
    for name in bundled_models():
        card = read_card(find_model(name))
        assert card.skeleton == alula.load_skeleton(card.skeleton.name) and card.licence and card.data
    assert sum(path.stat().st_size for path in BIRD.parent.rglob("*.*")) < 80e6


def test_bird_finds_rendered_keypoints_and_none_in_an_empty_box(stills):
    estimator, labels = Estimator(BIRD), alula.load_labels(stills)
    assert score_keypoints(labels, *estimator.estimate_labelled(labels))["pck@0.1"] > 0.85
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    for image in (noise, np.full_like(noise, 128), np.zeros_like(noise)):
        assert estimator.estimate(image, np.array([[20, 20, 180, 180]]))[1].max() < 0.3


def test_many_crops_equal_one_at_a_time(bird):
    image, box, _ = bird
    estimator, boxes = Estimator(BIRD, "cpu"), box + np.arange(7)[:, None]
    together = estimator.estimate_many([image, image, image], [boxes[:3], boxes[:0], boxes[3:]])[0]
    np.testing.assert_allclose(together, [estimator.estimate(image, one[None])[0][0] for one in boxes], atol=0.05)


def test_the_flip_test_is_symmetric(bird):
    image, box, _ = bird
    estimator, last = Estimator(BIRD, "cpu", "f32", flip_test=True), image.shape[1] - 1
    plain, confidence = estimator.estimate(image, box)
    mirrored, _ = estimator.estimate(image[:, ::-1], np.abs(box[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [last, 0, last, 0]))
    back = mirrored[:, estimator.skeleton.flip_order] * [-1, 1] + [last, 0]
    assert distance(back[confidence > 0.5], plain[confidence > 0.5]) < 0.1


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))],
)
def test_the_gpu_code_gives_the_same_keypoints(bird, device):
    image, box, expected = bird
    estimator = Estimator(BIRD, device, "f32" if device == "cpu" else "auto")
    estimator._poses = torch_runner(Plan(BIRD, estimator.card, estimator.precision, False), True, device, False)
    assert distance(estimator.estimate(image, np.repeat(box, 3, 0))[0], expected) < 0.2


def test_torch_compile_sees_one_graph_from_crops_to_keypoints():
    graph, crops = load_graph(BIRD, flip_test=True), torch.zeros(2, 192, 192, 3, dtype=torch.uint8)
    with torch.no_grad():
        torch.testing.assert_close(torch.compile(graph, fullgraph=True, backend="eager")(crops), graph(crops))


def test_crops_cut_on_a_device_equal_the_others():
    x, y = np.meshgrid(np.arange(400), np.arange(300))
    image, spec = np.dstack([x / 2, y / 2, x / 4 + y / 4]).astype(np.uint8), Preprocessing(width=32, height=48)
    transforms = crop_transforms(np.array([[100.0, 90, 120, 130], [120, 60, 260, 200]]), spec)
    expected = [cut_crop(image, transform, spec) for transform in transforms]
    np.testing.assert_allclose(cut_crops(image, transforms, spec, torch.device("cpu")), expected, atol=1.3)


@pytest.mark.parametrize(("name", "int8"), [("bird.onnx", False), ("bird.xml", False), ("bird.xml", True)])
def test_an_export_gives_our_keypoints_from_its_own_description(bird, tmp_path, name, int8):
    image, box, expected = bird
    described = json.loads(alula.export("bird", tmp_path / name, int8).read_text())
    spec = Preprocessing(**{key: described[key] for key in ("width", "height", "padding", "alignment", "antialias")})
    transforms = crop_transforms(np.repeat(box, 3, 0), spec)
    feed = {"crops": np.stack([cut_crop(image, transform, spec) for transform in transforms])}
    if name.endswith("onnx"):
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        points = onnxruntime.InferenceSession(tmp_path / name).run(["keypoints"], feed)[0]
    else:
        points = ov.compile_model(tmp_path / name, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feed)["keypoints"]
    assert distance(to_image(points, transforms), expected) < (1.5 if int8 else 0.02)


def test_the_cache_survives_two_processes_and_a_warm_run_is_lean(stills, tmp_path):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: in_a_process(stills, ALULA_CACHE=str(tmp_path)), range(2))
    warm = in_a_process(stills, ALULA_CACHE=str(tmp_path))
    assert first[1] == second[1] == warm[1]
    assert "onnx" in first[3] + second[3] and "onnx" not in warm[3] and "torch" not in first[3] + second[3]
    assert not [name for name in first[3] + warm[3] if name.startswith("openvino_telemetry")]


@pytest.mark.parametrize("precision", ["auto", "half"])
def test_a_cpu_without_bf16_or_vnni_is_still_right(stills, precision):
    usual = in_a_process(stills, "f32")
    capped = in_a_process(stills, precision, ONEDNN_MAX_CPU_ISA="AVX2", OV_CPU_MAX_ISA="AVX2")
    sure = np.array(usual[2]) > 0.7
    assert capped[0] == ("int8" if precision == "auto" and has_int8() else "f32")
    assert distance(np.array(usual[1])[sure], np.array(capped[1])[sure]) < (1.5 if precision == "auto" else 0.02)


def test_int8_weights_cannot_overflow_without_vnni(tmp_path):
    alula.export("bird", tmp_path / "bird.xml")
    alula.export("bird", tmp_path / "bird.xml", int8=True)  # its own files may be replaced
    rounders = [
        node for node in ov.Core().read_model(tmp_path / "bird.xml").get_ops() if node.get_type_name() == "FakeQuantize"
    ]
    inputs = [[port.get_node() for port in node.input_values()] for node in rounders]
    steps = [
        127 * np.abs(weights.data / high.data).max() for weights, _, high, *_ in inputs if hasattr(weights, "data")
    ]
    assert len(steps) > 10 and 2 * 255 * round(max(steps)) < 2**15


def test_the_flip_test_is_the_same_on_both_runtimes(bird):
    image, box, expected = bird
    split, joined, boxes = (*(Estimator(BIRD, "cpu", "f32", True) for _ in range(2)), box + np.arange(5)[:, None] / 10)
    joined._poses = torch_runner(Plan(BIRD, joined.card, "f32", True), True, "cpu", False)
    sure = np.isfinite(expected[0, :, 0])
    np.testing.assert_allclose(
        split.estimate(image, boxes)[0][:, sure], joined.estimate(image, boxes)[0][:, sure], atol=0.2
    )


def test_a_failure_among_many_crops_leaves_the_model_usable(bird):
    image, box, expected = bird
    estimator = Estimator(BIRD, "cpu", "f32")
    with pytest.raises(ValueError, match="shorter"):
        estimator.estimate_many([image] * 9, [box] * 8)
    assert distance(estimator.estimate(image, np.repeat(box, 9, 0))[0], expected) < 0.02


def test_a_damaged_cache_entry_counts_as_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path))
    cache.write_entry(["key"], np.arange(200, dtype=np.uint8))
    assert cache.read_entry(["key"]).tolist() == list(range(200)) and cache.read_entry(["other"]) is None
    [entry] = tmp_path.rglob("*.blob")
    for damaged in (entry.read_bytes()[:100], b"x" + entry.read_bytes()[1:], b""):
        entry.write_bytes(damaged)
        assert cache.read_entry(["key"]) is None


def test_a_cache_that_cannot_be_written_does_not_end_a_run(bird, tmp_path, monkeypatch, caplog):
    image, box, expected = bird
    (tmp_path / "cache").write_text("a file, where a folder should be")
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path / "cache"))
    assert distance(Estimator(BIRD, "cpu", "f32").estimate(image, box)[0], expected) < 0.02
    assert caplog.text.count("Set ALULA_CACHE") == 1


@pytest.mark.parametrize(
    ("out", "mine"), [("a.xml", "a.xml"), ("a.xml", "a.bin"), ("a.onnx", "a.onnx"), ("a.onnx", "a.onnx.json")]
)
def test_an_export_replaces_no_file_of_the_users(tmp_path, out, mine):
    (tmp_path / mine).write_text("mine")
    with pytest.raises(alula.AlulaError, match=f"{mine}: was not written by Alula"):
        alula.export("bird", tmp_path / out)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {mine: "mine"}


def test_int8_is_no_default_on_too_few_points(stills, tmp_path):
    folder = shutil.copytree(BIRD, tmp_path / "model")
    scores = alula.calibrate(folder, stills)
    assert abs(scores["f32"] - scores["int8"]) < 0.03 and not read_card(folder).int8_default


@pytest.mark.skipif(not has_bf16(), reason="needs a CPU with bf16")
def test_a_precision_that_costs_accuracy_is_no_default(stills, tmp_path, monkeypatch):
    folder = shutil.copytree(BIRD, tmp_path / "model")
    truth = alula.load_labels(stills)

    def estimate(estimator, labels):
        return labels.keypoints + 20 * (estimator.precision != "f32"), np.ones(labels.visibility.shape)

    monkeypatch.setattr(Estimator, "estimate_labelled", estimate)
    monkeypatch.setattr("alula.training.calibration.FEWEST_POINTS", len(truth))
    assert alula.calibrate(folder, stills) == {"f32": 1, "half": 0, "int8": 0}
    assert [Estimator(folder, "cpu", asked).precision for asked in ("auto", "half")] == ["f32", "half"]


def test_faulty_model_folders_are_named(tmp_path):
    folder = shutil.copytree(BIRD, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(alula.AlulaError, match=r"model\.safetensors: not a whole"):
        alula.load(folder).predict(np.zeros((9, 9, 3), np.uint8), [[0, 0, 8, 8]])
    write_card(read_card(folder).model_copy(update={"format_version": 99}), folder)
    with pytest.raises(alula.AlulaError, match="newer Alula"):
        alula.load(folder)


def test_a_bundled_model_never_stands_in_for_a_folder_of_its_name(tmp_path, monkeypatch):
    write_card(read_card(BIRD), tmp_path / "bird")
    monkeypatch.chdir(tmp_path)
    assert find_model("./bird").resolve() == tmp_path / "bird"
    with pytest.raises(alula.AlulaError, match="both a bundled model and a folder"):
        find_model("bird")


def test_help_loads_nothing_heavy():
    code = "import sys, alula.cli; print(sorted({'torch', 'numpy', 'openvino'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout == "[]\n"
