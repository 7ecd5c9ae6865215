"""Our scores against pycocotools, run here, and MMPose and xtcocotools, recorded by benchmarks/scoring_answers.py."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from alula.core.crops import Preprocessing
from alula.core.skeleton import load_skeleton
from alula.formats import load_labels, load_predictions, save_labels
from alula.metrics.oks import rescore, without_duplicates
from alula.metrics.pck import score_each_keypoint, score_keypoints
from alula.pipeline.evaluate import evaluate

ANSWERS = json.loads(Path(__file__).with_name("peer_answers.json").read_text())
COCO_STATS = [kind + part for kind in ("ap", "ar") for part in ("", "50", "75", "_medium_size", "_large_size")]


def pycocotools_scores(labels, results):
    truth = COCO(str(labels))
    run = COCOeval(truth, truth.loadRes(str(results)), "keypoints")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return {name: value for name, value in zip(COCO_STATS, run.stats, strict=True) if value >= 0}


def with_noise(labels, spread):
    return labels.keypoints + np.random.default_rng(0).normal(0, spread, labels.keypoints.shape)


@pytest.mark.parametrize("seed", range(4))
def test_ap_equals_pycocotools_with_crowds_ties_and_empty_images(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ids = rng.permutation(200)[:25].tolist()
    people, results = [], []
    for number in range(60):
        corner, size, image = rng.uniform(0, 300, 2), rng.uniform(25, 220, 2), ids[rng.integers(20)]
        points = corner + rng.uniform(size=(17, 2)) * size
        flags = rng.integers(0, 3, 17) * (rng.random() > 0.15)
        people.append(
            {"id": number + 1, "image_id": image, "category_id": 1, "iscrowd": int(rng.random() < 0.1)}
            | {"bbox": [*corner, *size], "area": size.prod() / 2, "num_keypoints": int((flags > 0).sum())}
            | {"keypoints": np.c_[points * (flags[:, None] > 0), flags].ravel().tolist()}
        )
        for _ in range(rng.integers(0, 4) if number else 30):
            guess = np.c_[points + rng.normal(0, rng.uniform(0.5, 9), (17, 2)), rng.uniform(0.1, 1, 17)]
            where = image if rng.random() < 0.9 else ids[rng.integers(25)]
            score = round(rng.random(), 1)
            results.append({"image_id": where, "category_id": 1, "keypoints": guess.ravel().tolist(), "score": score})
    labels = {
        "info": {},
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in ids],
        "categories": [{"id": 1, "name": "person", "keypoints": load_skeleton("coco").names}],
        "annotations": people,
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    (tmp_path / "results.json").write_text(json.dumps(results))

    expected = pycocotools_scores(tmp_path / "labels.json", tmp_path / "results.json")
    [result] = evaluate(tmp_path / "labels.json", predictions=[tmp_path / "results.json"])
    assert 0.05 < expected["ap"] < 0.95
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected, abs=1e-9)

    save_labels(result.poses, tmp_path / "ours.json", "coco-results")
    assert pycocotools_scores(tmp_path / "labels.json", tmp_path / "ours.json") == pytest.approx(expected, abs=1e-6)


def test_coco_sample(shared_data):
    folder = shared_data / "people/scoring"
    [result] = evaluate(folder / "example_coco_val.json", predictions=[folder / "example_coco_preds.json"])
    expected = json.loads((folder / "expected_coco_stats.json").read_text())["stats"]
    assert [result.scores[name] for name in COCO_STATS] == pytest.approx(expected, abs=1e-9)


def test_crowdpose_sample(shared_data):
    folder = shared_data / "people/scoring"
    [result] = evaluate(folder / "example_crowdpose_val.json", predictions=[folder / "example_crowdpose_preds.json"])
    ours = [result.scores[name] for name in ("ap", "ap50", "ap75", "ar", "ar50", "ar75")]
    ours += [round(result.scores[f"ap_{crowding}"], 4) for crowding in ("easy", "medium", "hard")]  # as it rounds
    assert ours == pytest.approx(ANSWERS["crowdpose"], abs=1e-9)


def test_rescoring_and_nms(shared_data):
    folder = shared_data / "people/scoring"
    poses = load_predictions(folder / "example_coco_preds.json", load_labels(folder / "example_coco_val.json"))
    poses = poses.select(np.repeat(np.flatnonzero(poses.score > 0.1), 5))
    shifts = np.arange(len(poses))[:, None] % 5 * 4
    poses.keypoints[..., 0] += shifts
    poses.confidence += shifts / 1000
    poses = replace(poses, boxes=poses.filled_boxes(), score=rescore(poses.score, poses.confidence))
    kept = without_duplicates(poses, Preprocessing(width=192, height=256))
    ours = sorted(zip([kept.images[index].id for index in kept.image_index], kept.score, strict=True))
    assert len(poses) / 5 < len(kept) < len(poses)
    np.testing.assert_allclose(ours, ANSWERS["ranked"], atol=1e-6)


def test_animal_kingdom_pck(shared_data):
    labels = load_labels(shared_data / "formats/animal_kingdom/test_animalkingdom.json")
    assert score_keypoints(labels, with_noise(labels, 5))["pck@0.05"] == pytest.approx(ANSWERS["animal_kingdom"]["PCK"])


def test_mpii_pckh(shared_data):
    labels = load_labels(shared_data / "formats/mpii/test_mpii.json")
    scores, table = score_keypoints(labels, with_noise(labels, 20)), score_each_keypoint(labels, with_noise(labels, 20))
    ours = {"PCK": scores["pckh@0.5"], "PCK@0.1": scores["pckh@0.1"], "Head PCK": table["head_top"]["pckh@0.5"]}
    for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle"):
        ours[f"{joint.title()} PCK"] = np.mean([table[f"{side}_{joint}"]["pckh@0.5"] for side in ("left", "right")])
    assert {name: 100 * value for name, value in ours.items()} == pytest.approx(ANSWERS["mpii"])
    assert "pckh@0.5" in table["pelvis"]
