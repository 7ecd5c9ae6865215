import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import alula
from alula.core.labels import ImageRef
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
    monkeypatch.setattr("alula.training.api.review", lambda folder, *_: alula.runtime.card.read_card(folder))


def weights(folder):
    return read_tensors(folder / "model.safetensors")


def test_a_resumed_run_equals_an_unbroken_one(stills, tmp_path, monkeypatch, unreviewed):
    alula.train(stills, tmp_path / "whole", epochs=2, **TINY)
    save = loop.save_checkpoint

    def save_then_die(path, module, optimiser, position):
        save(path, module, optimiser, position)
        if position.step == 7:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "save_checkpoint", save_then_die)
        alula.train(stills, tmp_path / "broken", epochs=2, **TINY)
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
    assert str(tmp_path) not in (tmp_path / "model/card.json").read_text()
    [result] = alula.evaluate(draw_tadpoles(tmp_path, 6, seed=1), [tmp_path / "model"], detect=True)
    assert len(result.poses) == 12 and result.scores["median_error_px"] < 2


def test_from_keeps_the_keypoints_whose_names_match(stills, tmp_path, unreviewed):
    labels = alula.load_labels(stills, alula.Skeleton(names=["tail_tip", "crown", "spur"], category="bird"))
    alula.train(labels, tmp_path, start="bird", epochs=1, batch=8, overrides={"optimiser.rate": 1e-9}, device="cpu")
    old = weights(alula.runtime.folder.find_model("bird"))["head.weight"].unflatten(0, (25, 4))
    kept = old[alula.load_skeleton("bird").indices(["tail_tip", "crown"])]
    torch.testing.assert_close(weights(tmp_path)["head.weight"].unflatten(0, (3, 4))[:2], kept)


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
