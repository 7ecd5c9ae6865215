import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from torch import nn
from typer.testing import CliRunner

from alula.cli import app
from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.core.poses import PlacedBy, Poses
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats import save_labels
from alula.formats.assemble import assemble
from alula.media.images import read_image, write_image
from alula.nn.architectures import ARCHITECTURES, Architecture
from alula.pipeline.evaluate import evaluate
from alula.pipeline.evaluate_files import save_evaluations
from alula.pipeline.model import load
from alula.runtime.card import Card
from alula.runtime.pytorch.weights import save_model

COLOURS = Skeleton(names=["red", "green", "blue"], edges=[("red", "green")])


def run(*arguments):
    result = CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.fixture
def labels(tmp_path):
    """Four images of two animals each, whose keypoints are spots of their colour. Saved in another order."""
    corners = np.tile([[20, 20], [140, 30]], (4, 1))
    points = corners[:, None] + np.random.default_rng(0).uniform(15, 55, (8, 3, 2))
    grid = np.stack(np.meshgrid(np.arange(240), np.arange(120)), axis=-1)[:, :, None, None]
    images = [ImageRef(tmp_path / f"{number}.png", width=240, height=120, id=10 + number) for number in range(4)]
    for image, pair in zip(images, points.reshape(4, 2, 3, 2), strict=True):
        write_image(image.path, (255 * np.exp(-np.square(grid - pair).sum(-1) / 30).max(2)).astype(np.uint8))
    labels = assemble(COLOURS, images, np.arange(8) // 2, points, boxes=np.c_[corners, corners + 70])
    save_labels(labels.renamed(Skeleton(names=["blue", "tail", "red", "green"])), tmp_path / "labels.json")
    return labels


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A real model folder, whose heatmaps are the crop's colour channels."""

    def channels(keypoints):
        return nn.Sequential(nn.AvgPool2d(4), nn.BatchNorm2d(keypoints))

    folder = tmp_path_factory.mktemp("colours")
    spec = Preprocessing(width=96, height=128, mean=(0, 0, 0), std=(1, 1, 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ARCHITECTURES, "channels", Architecture(channels))
        patch.setenv("ALULA_CACHE", str(folder / "cache"))
        save_model(
            channels(3), Card(architecture="channels", skeleton=COLOURS, preprocessing=spec, decoder="dark"), folder
        )
        yield load(folder, "cpu", precision="f32")


def test_a_model_is_scored_on_the_keypoints_that_it_shares_by_name(labels, model, tmp_path):
    scores = json.loads(run(tmp_path / "labels.json", "--model", model.estimator.folder, "--json", "--flip-test"))
    assert (scores["pck@0.05"], scores["pck@0.1"], scores["animals"]) == (1, 1, 8)
    assert scores["median_error_px"] < 0.2
    assert (list(scores["keypoints"]), scores["unscored_keypoints"]) == (["blue", "red", "green"], ["tail"])
    assert "ap" not in scores  # it would rest on guessed constants


def test_six_scales_agree_on_where_a_point_is(labels, model):
    [result] = evaluate(labels, [model], six_scales=True)
    np.testing.assert_allclose(result.keypoints, labels.keypoints, atol=0.25)


def test_with_detection_a_missed_animal_is_all_wrong(labels, model, monkeypatch):
    def left_only(image):
        boxes = np.array([[200, 0, 230, 20], [22, 18, 88, 92]], float)
        return Poses(*model.estimator.estimate(image, boxes), boxes, COLOURS)

    monkeypatch.setattr(model, "predict", left_only)
    [result] = evaluate(labels, [model], detect=True)
    assert (result.scores["pck@0.1"], result.scores["missing"], result.summary()["found"]) == (0.5, 0.5, 4)


def test_a_detectors_duplicate_boxes_are_suppressed_before_ap(labels, model, tmp_path):
    labels = replace(labels, skeleton=COLOURS.model_copy(update={"sigmas": [0.05] * 3}))
    boxes = [
        {"image_id": 10 + row // 2, "category_id": 1, "bbox": [*(box[:2] + shift), 70, 70], "score": score}
        for row, box in enumerate(labels.boxes)
        for shift, score in ((0, 1 - row / 10), (2, 0.95 - row / 10))
    ]
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    [result] = evaluate(labels, [model], boxes=tmp_path / "boxes.json")
    assert (len(result.poses), result.scores["ap"]) == (8, pytest.approx(1))
    with pytest.raises(AlulaError, match="boxes but no keypoints"):
        evaluate(labels, predictions=[tmp_path / "boxes.json"])


def test_a_test_set_without_labels_gives_a_result_list(labels, model, tmp_path):
    data = json.loads((tmp_path / "labels.json").read_text())
    (tmp_path / "test.json").write_text(json.dumps({"images": data["images"], "categories": data["categories"]}))
    boxes = [{"image_id": 11, "category_id": 1, "bbox": [20, 20, 70, 70], "score": 0.5}]
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    run(
        tmp_path / "test.json",
        "--model",
        model.estimator.folder,
        "--boxes",
        tmp_path / "boxes.json",
        "-o",
        tmp_path / "o",
    )
    [pose] = json.loads(next((tmp_path / "o").glob("*.results.json")).read_text())
    assert (pose["image_id"], pose["category_id"]) == (11, 1)
    np.testing.assert_allclose(pose["keypoints"][:2], labels.keypoints[2, 2], atol=0.5)
    (tmp_path / "boxes.json").write_text(json.dumps([*boxes, boxes[0] | {"category_id": 2}]))
    with pytest.raises(AlulaError, match="2 categories"):
        evaluate(tmp_path / "test.json", [model], boxes=tmp_path / "boxes.json")
    with pytest.raises(AlulaError, match="no labelled keypoints"):
        run(tmp_path / "test.json", "--model", model.estimator.folder)


@pytest.mark.parametrize(("format", "name"), [("coco", "p.json"), ("csv", "p.csv"), ("parquet", "p.parquet")])
def test_labels_as_predictions_score_one_in_any_order(labels, tmp_path, format, name):
    shuffled = labels.select(np.random.default_rng(1).permutation(8)).renamed(Skeleton(names=["green", "blue", "red"]))
    save_labels(shuffled, tmp_path / name, format)
    scores = json.loads(run(tmp_path / "labels.json", "--predictions", tmp_path / name, "--json"))
    assert (scores["pck@0.05"], scores["found"]) == (1, 8)


def test_a_home_made_coco_file_scores_an_ap_of_one_against_itself(tmp_path):
    """Its ids start at 0, and it has neither areas nor counts of keypoints."""
    points = np.dstack([np.random.default_rng(0).uniform(10, 150, (3, 17, 2)), np.full((3, 17), 2)])
    data = {
        "images": [{"id": 0, "file_name": "a.jpg"}],
        "categories": [{"id": 0, "name": "person", "keypoints": load_skeleton("coco").names}],
        "annotations": [{"id": 0, "image_id": 0, "category_id": 0, "keypoints": p.ravel().tolist()} for p in points],
    }
    (tmp_path / "labels.json").write_text(json.dumps(data))
    [result] = evaluate(tmp_path / "labels.json", predictions=[tmp_path / "labels.json"])
    assert (result.scores["ap"], result.scores["ar"]) == pytest.approx((1, 1))
    assert min(result.scores.values()) >= 0
    assert result.poses.category_id.tolist() == [0, 0, 0]


def test_no_predictions_score_zero(labels, tmp_path):
    (tmp_path / "none.json").write_text("[]")
    labels = replace(labels, skeleton=COLOURS.model_copy(update={"sigmas": [0.05] * 3}))
    [result] = evaluate(labels, predictions=[tmp_path / "none.json"])
    assert result.scores == {"pck@0.05": 0, "pck@0.1": 0, "pck@0.2": 0, "missing": 1} | dict.fromkeys(
        (name for name in result.scores if name.startswith(("ap", "ar"))), 0
    )
    assert "ap" in result.scores


def test_only_the_held_out_split_is_scored(labels, model):
    labels.split = np.repeat(["train", "test"], [6, 2])
    assert len(evaluate(labels, [model])[0].truth) == 2


def test_several_entries_side_by_side(labels, model, tmp_path):
    far = replace(labels, keypoints=labels.keypoints + 6)
    save_labels(far, tmp_path / "[bold]far.json")
    results = evaluate(labels, [model], [tmp_path / "[bold]far.json"])
    save_evaluations(results, tmp_path / "out")
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert [entry["pck@0.1"] for entry in scores.values()] == [1, 0]
    assert read_image(tmp_path / "out/side-by-side.jpg").shape[1] // 288 == 3
    assert len(list((tmp_path / "out").glob("*.worst.jpg"))) == 2
    assert read_image(next((tmp_path / "out").glob("*.heatmaps.jpg"))).max() > 200
    table = run(tmp_path / "labels.json", *("--predictions", tmp_path / "[bold]far.json") * 2)
    assert "1-[bold]far.json" in table and "2-[bold]far.json" in table


def test_refusals_name_the_cause(labels, model):
    with pytest.raises(AlulaError, match="--model or --predictions"):
        evaluate(labels)
    with pytest.raises(AlulaError, match="finds its own boxes"):
        evaluate(labels, [model], detect=True, six_scales=True)
    with pytest.raises(AlulaError, match="shares no keypoint name"):
        evaluate(replace(labels, skeleton=Skeleton(names=["a", "b", "c"])), [model])


def test_one_model_or_file_needs_no_list(labels, model, tmp_path):
    results = evaluate(labels, model, str(tmp_path / "labels.json"))
    assert [result.scores["pck@0.1"] for result in results] == [1, 1]
    assert [result.name for result in evaluate(labels, str(model.estimator.folder))] == [model.estimator.folder.name]


@pytest.mark.parametrize("wrong", [{"labels": None}, {"models": 3}, {"predictions": [None]}, {"boxes": [[0, 0, 1, 1]]}])
def test_an_argument_of_the_wrong_kind_is_named(labels, model, wrong):
    with pytest.raises(AlulaError, match=f"`{next(iter(wrong))}`"):
        evaluate(**{"labels": labels, "models": model} | wrong)


def test_a_models_guess_is_no_truth_but_a_persons_correction_is(labels, tmp_path):
    unsure = replace(labels, keypoints=labels.keypoints.copy(), confidence=np.full((8, 3), 0.9))
    unsure.placed_by = np.full((8, 3), PlacedBy.MODEL, np.int8)
    unsure.keypoints[:, 0] += 40
    unsure.confidence[:, :2] = 0.01
    unsure.placed_by[:, 1] = PlacedBy.PERSON
    save_labels(unsure, tmp_path / "run.csv", "csv")
    scores = json.loads(run(tmp_path / "run.csv", "--predictions", tmp_path / "labels.json", "--json"))
    assert (scores["pck@0.05"], scores["points"], list(scores["keypoints"])) == (1, 16, ["green", "blue"])
    unsure.confidence[:], unsure.placed_by[:] = 0.01, PlacedBy.MODEL
    with pytest.raises(AlulaError, match="every point is a model's guess"):
        evaluate(unsure, predictions=tmp_path / "labels.json")


def test_scores_come_with_their_count(labels, tmp_path, caplog):
    [result] = evaluate(labels, predictions=tmp_path / "labels.json")
    assert [result.summary()[key] for key in ("points", "animals", "images", "too_few_labels")] == [24, 8, 4, True]
    assert "Too few labels for a reliable score: 24 points of 8 animals on 4 images" in caplog.text


def test_a_log_gets_progress_lines(labels, model, monkeypatch, caplog):
    monkeypatch.setattr("alula.core.progress.LOG_EVERY_S", 0)
    caplog.set_level(logging.INFO, "alula")
    [result] = evaluate(labels, model)
    assert f"{result.name}: 3 of 4 images" in caplog.text


@pytest.mark.parametrize("name", ["scores.json", "side-by-side.jpg", "labels.json.results.json"])
def test_only_an_earlier_evaluation_is_replaced(labels, tmp_path, name, monkeypatch):
    arguments = tmp_path / "labels.json", "--predictions", tmp_path / "labels.json", "-o", tmp_path / "out"
    run(*arguments)
    run(*arguments)
    results = evaluate(labels, predictions=tmp_path / "labels.json")
    (tmp_path / "out" / name).write_text("mine")
    monkeypatch.setattr("alula.pipeline.evaluate.evaluate", lambda *_: pytest.fail("the refusal came too late"))
    with pytest.raises(AlulaError, match=name):
        run(*arguments)
    with pytest.raises(AlulaError, match=name):
        save_evaluations(results, tmp_path / "out")
    assert (tmp_path / "out" / name).read_text() == "mine"
