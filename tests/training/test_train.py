import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerate.state import PartialState

import alula
from alula.core.labels import ImageRef
from alula.core.poses import UNSET
from alula.formats.assemble import assemble
from alula.media.images import write_image
from alula.runtime.pytorch.weights import read_tensors
from alula.training import loop
from alula.training.recipe import builtin_recipes, load_recipe

TINY = {
    "architecture": "gated-hrnet-w16",
    "options": {"width": 8, "modules": [1, 1, 1], "blocks": 1},
    "preprocessing": {"width": 64, "height": 64},
    "batch": 4,
    "device": "cpu",
}


@pytest.fixture
def unreviewed(monkeypatch):
    """Skips compiling and scoring the finished model."""
    monkeypatch.setattr("alula.training.api.review", lambda files, *_: alula.runtime.card.read_card(files.path))


def weights(folder):
    return read_tensors(folder / "model.safetensors")


def train_until(step, *arguments, **settings):
    save = loop.save_checkpoint

    def save_then_die(path, module, optimiser, position):
        save(path, module, optimiser, position)
        if path.name == "checkpoint.safetensors" and position.step == step:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "save_checkpoint", save_then_die)
        alula.train(*arguments, **settings)


def test_a_resumed_run_equals_an_unbroken_one(stills, tmp_path, unreviewed):
    alula.train(stills, tmp_path / "whole", epochs=2, **TINY)
    train_until(7, stills, tmp_path / "broken", epochs=2, **TINY)
    with pytest.raises(alula.AlulaError, match="unfinished run with other epochs"):
        alula.train(stills, tmp_path / "broken", epochs=3, **TINY)
    alula.train(stills, tmp_path / "broken", epochs=2, **TINY)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)
    with pytest.raises(alula.AlulaError, match="already holds a model"):
        alula.train(stills, tmp_path / "whole", epochs=2, **TINY)


def draw_tadpoles(folder, count, seed):
    """Two animals a frame, of a kind that no detector knows: a red head and a blue tail."""
    import cv2

    rng = np.random.default_rng(seed)
    centres = rng.uniform(-8, 8, (count, 2, 2)) + np.array([[35, 48], [93, 48]])
    angles = rng.uniform(0, 2 * np.pi, (count, 2))
    arms = 13 * np.stack([np.cos(angles), np.sin(angles)], -1)
    points = np.stack([centres + arms, centres - arms], 2).round()
    images = [ImageRef(folder / f"{seed}-{index}.png") for index in range(count)]
    for ref, animals in zip(images, points.astype(int).tolist(), strict=True):
        image = rng.integers(150, 180, (96, 128, 3), np.uint8)
        for head, tail in animals:
            cv2.line(image, head, tail, (20, 20, 20), 5)
            cv2.circle(image, head, 4, (255, 0, 0), -1)
            cv2.circle(image, tail, 3, (0, 0, 255), -1)
        write_image(ref.path, image)
    keypoints = points.reshape(-1, 2, 2)
    skeleton, index = alula.Skeleton(names=["head", "tail"]), np.arange(2 * count) // 2
    return assemble(
        skeleton, images, index, keypoints, np.full((2 * count, 2), 2, np.int8), np.full((2 * count, 4), np.nan)
    )


def test_an_unknown_animal_is_learned_and_found_in_whole_frames(tmp_path):
    labels = draw_tadpoles(tmp_path, 24, seed=0)
    small = {"preprocessing": {"width": 64, "height": 64, "padding": 1.6}, "batch": 8, "device": "cpu"}
    card = alula.train(labels, tmp_path / "model", start="bird", epochs=12, **small)
    assert card.finder and card.skeleton.prior is None and "non-commercial" in card.licence
    assert {"curves.png", "worst.jpg"} <= {path.name for path in (tmp_path / "model").iterdir()}
    saved = alula.runtime.card.read_card(tmp_path / "model")
    assert [saved.scores["held out"][name] for name in ("points", "animals", "images")] == [8, 4, 2]
    assert "Too few labels" in saved.known_failures[0]
    assert str(tmp_path) not in (tmp_path / "model/card.json").read_text()
    [result] = alula.evaluate(draw_tadpoles(tmp_path, 6, seed=1), [tmp_path / "model"], detect=True)
    assert len(result.poses) == 12 and result.scores["median_error_px"] < 2


def test_from_keeps_the_keypoints_whose_names_match(stills, tmp_path, unreviewed):
    labels = alula.load_labels(stills, alula.Skeleton(names=["tail_tip", "crown", "spur"], category="bird"))
    alula.train(labels, tmp_path, start="bird", epochs=1, batch=8, overrides={"optimiser.rate": 1e-9}, device="cpu")
    old = weights(alula.runtime.folder.find_model("bird"))["head.weight"].unflatten(0, (-1, 4))
    kept = old[alula.load_skeleton("bird").indices(["tail_tip", "crown"])]
    torch.testing.assert_close(weights(tmp_path)["head.weight"].unflatten(0, (-1, 4))[:2], kept)


def test_files_with_different_keypoints_train_one_model(stills, tmp_path, unreviewed):
    bird = alula.load_labels(stills)
    rest = [name for name in bird.skeleton.names if name not in alula.load_skeleton("cub").names]
    files = [alula.load_labels(stills, "cub"), bird.renamed(alula.Skeleton(names=rest))]
    assert alula.train(files, tmp_path, epochs=1, **TINY).skeleton == bird.skeleton


def test_a_teacher_teaches_keypoints_that_have_no_label(stills, tmp_path, unreviewed):
    labels = alula.load_labels(stills, "cub")
    settings = TINY | {"epochs": 1, "overrides": {"optimiser.weight_decay": 0}, "augmentation": {"empty": 0}}
    alula.train(labels, tmp_path / "alone", skeleton="bird", **settings)
    alula.train(labels, tmp_path / "taught", teacher="bird", **settings)
    row = alula.load_skeleton("bird").names.index("bill_tip")
    assert weights(tmp_path / "alone")["head.bias"][row] == 0 != weights(tmp_path / "taught")["head.bias"][row]


def test_the_hierarchical_network_trains_all_its_levels_on_birds(stills, tmp_path, unreviewed):
    options = {"width": 20, "blocks": 1, "backbone_width": 8, "modules": [1, 1, 1]}
    small = {"preprocessing.width": 64, "preprocessing.height": 64}
    card = alula.train(
        stills, tmp_path, recipe="coco", overrides=small, options=options, epochs=1, batch=4, device="cpu"
    )
    assert (card.decoder, card.flip_test) == ("quarter", True)
    assert all(weights(tmp_path)[f"{level}_head.bias"].abs().min() > 0 for level in ("body", "part", "joint"))


def test_two_processes_share_the_steps(stills, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    changes = [f"--set={name}={json.dumps(value)}" for name, value in TINY.items() if name != "device"]
    command = ["-m", "alula", "train", stills, "--val", stills, "-o", tmp_path, "--epochs=2", "--device=cpu", *changes]
    subprocess.run([sys.executable, *launch, *command], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert json.loads((tmp_path / "history.json").read_text())[-1]["step"] == 2 * 24 / (2 * 4)


def test_a_missing_image_stops_training_before_it_starts(stills, tmp_path):
    labels = alula.load_labels(stills)
    labels.images[3] = replace(labels.images[3], path=tmp_path / "gone.jpg")
    with pytest.raises(alula.AlulaError, match=r"gone\.jpg"):
        alula.train(labels, tmp_path / "model", **TINY)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("name", builtin_recipes())
def test_every_recipe_builds_its_network(name):
    recipe = load_recipe(name)
    with torch.device("meta"):
        assert alula.build(recipe.architecture, keypoints=17, **recipe.options).head.out_channels % 17 == 0


def test_a_misspelt_override_is_named():
    with pytest.raises(alula.AlulaError, match=r"augmentation\.rotaton"):
        load_recipe("coco", {"augmentation.rotaton": 3})


def test_an_unfinished_run_of_0_2_resumes(stills, tmp_path, unreviewed, capsys):
    """That release listed no files, gave its record no version, and took a model's guesses for labels."""
    labels = alula.load_labels(stills).select(slice(8))
    settings = TINY | {"epochs": 1, "finder": True, "val": labels}
    train_until(1, labels, tmp_path, extent=False, **settings)
    record = json.loads((tmp_path / "unfinished.json").read_text())
    assert record["labels"] == hashlib.sha256(labels.keypoints.tobytes() + labels.visibility.tobytes()).hexdigest()
    del record["version"], record["task"], record["extent"], record["augmentation"]["neighbours"]
    (tmp_path / "unfinished.json").write_text(json.dumps(record))
    for name in (".alula-files", "finder.graph.onnx"):
        (tmp_path / name).unlink(missing_ok=True)
    confidence = np.where(np.arange(25) < 5, 0.01, np.ones((8, 1)))
    capsys.readouterr()
    assert alula.train(replace(labels, confidence=confidence, placed_by=UNSET), tmp_path, **settings).finder
    assert [line.split()[3] for line in capsys.readouterr().err.splitlines() if " step " in line] == ["2"]
    assert not [*tmp_path.glob("checkpoint*"), *tmp_path.glob("unfinished*")]


@pytest.mark.parametrize(
    "name",
    [
        *("model.safetensors", "model.graph.onnx", "finder.safetensors", "history.json", "curves.png", "worst.jpg"),
        *("checkpoint.safetensors", "checkpoint-finder.safetensors", "unfinished.json"),
    ],
)
def test_a_users_file_is_refused_before_the_labels_are_read(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(alula.AlulaError, match=f"{name}: was not written by Alula"):
        alula.train("absent.json", tmp_path, **TINY)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_table_trains_into_a_larger_skeleton_without_its_guesses(stills, tmp_path, unreviewed):
    labels = alula.load_labels(stills, "cub").select(slice(8))
    confidence = np.where(np.array(labels.skeleton.names) == "crown", 0.01, np.full((8, 1), 0.9))
    table = alula.save_labels(replace(labels, confidence=confidence, placed_by=UNSET), tmp_path / "poses.csv", "csv")
    undamaged = {"empty": 0, "occlusion": 0}
    card = alula.train(table, tmp_path / "model", skeleton="bird", epochs=1, augmentation=undamaged, **TINY)
    crown, nape = weights(tmp_path / "model")["head.bias"][card.skeleton.indices(["crown", "nape"])]
    assert crown == 0 != nape


def test_from_keeps_the_finder(tmp_path, unreviewed):
    labels = draw_tadpoles(tmp_path, 3, seed=0)
    first = alula.train(labels, tmp_path / "first", epochs=1, **TINY)
    again = {"start": tmp_path / "first", "epochs": 1, "batch": 4, "seed": 1, "device": "cpu"}
    assert alula.train(labels, tmp_path / "kept", finder=False, **again).finder == first.finder
    alula.train(labels, tmp_path / "continued", **again)
    old, kept, continued = (
        read_tensors(tmp_path / name / "finder.safetensors")["head.weight"] for name in ("first", "kept", "continued")
    )
    assert kept.equal(old) and 0 < (continued - old).abs().max() < 0.01


def test_training_leaves_the_process_as_it_was(stills, tmp_path, unreviewed):
    labels = alula.load_labels(stills).select(slice(4))
    random_state, threads, environment = torch.get_rng_state(), torch.get_num_threads(), dict(os.environ)
    alula.train(labels, tmp_path, epochs=1, **TINY)
    assert torch.get_rng_state().equal(random_state) and not PartialState._shared_state
    assert (torch.get_num_threads(), dict(os.environ)) == (threads, environment)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"labels": 3}, "`labels`"),
        ({"labels": None}, "no label file"),
        ({"out": None}, "`out`"),
        ({"out": __file__}, "is a file"),
        ({"val": [3]}, "`val`"),
        ({"recipe": {"epochs": 1}}, "`recipe`"),
        ({"overrides": ["epochs=1"]}, "`overrides`"),
        ({"device": 0}, "unknown device"),
        ({"epochs": "many"}, "epochs"),
        ({"architecture": "alexnet"}, "Unknown architecture"),
        ({"options": {"width": "wide"}}, "options"),
        ({"options": {"width": -8}}, "options"),
        ({"preprocessing": {"width": 50, "height": 50}, "architecture": "gated-resnet-18", "options": {}}, "50x50"),
    ],
)
def test_a_bad_argument_is_named(stills, tmp_path, wrong, message):
    with pytest.raises(alula.AlulaError, match=message):
        alula.train(**{"labels": stills, "out": tmp_path / "model", "pretrained": None, **TINY} | wrong)
    assert not (tmp_path / "model").exists()


def test_a_bundled_model_is_not_calibrated(stills, monkeypatch):
    monkeypatch.setattr("alula.training.calibration.write_card", lambda *_: pytest.fail("it wrote a card"))
    for name in ("bird", alula.runtime.folder.find_model("bird")):
        with pytest.raises(alula.AlulaError, match="bundled model"):
            alula.calibrate(name, stills)


def test_a_calibration_that_fails_leaves_the_card(stills, tmp_path):
    folder = shutil.copytree(alula.runtime.folder.find_model("bird"), tmp_path / "model")
    before, labels = (folder / "card.json").read_bytes(), alula.load_labels(stills).select(slice(2))
    alula.save_labels(labels, tmp_path / "few.json")
    labels.images[0] = replace(labels.images[0], path=tmp_path / "gone.jpg")
    alula.save_labels(labels, tmp_path / "val.json")
    with pytest.raises(alula.AlulaError, match=r"gone\.jpg"):
        alula.calibrate(folder, tmp_path / "few.json", tmp_path / "val.json")
    assert (folder / "card.json").read_bytes() == before
