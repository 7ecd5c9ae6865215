"""Record what MMPose and xtcocotools score, for tests/metrics/test_peers.py to compare with.

    PYTHON benchmarks/scoring_answers.py [--data DIR] > tests/metrics/peer_answers.json

PYTHON belongs to an environment with MMPose 1.3.2, where `pip install --no-deps xtcocotools` was run too.
"""

import argparse
import json
import sys
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np
import pycocotools._mask

sys.modules["xtcocotools._mask"] = pycocotools._mask  # its own needs NumPy 1, and keypoints do not use it

from xtcocotools.coco import COCO  # noqa: E402
from xtcocotools.cocoeval import COCOeval  # noqa: E402

# isort: split
import mmpose_shim  # noqa: E402, F401
from mmpose.datasets import AnimalKingdomDataset, CocoDataset, CrowdPoseDataset, MpiiDataset  # noqa: E402
from mmpose.evaluation import CocoMetric, MpiiPCKAccuracy, PCKAccuracy  # noqa: E402


def load(kind, path):
    return kind(ann_file=str(path), test_mode=True, data_mode="topdown")


def noisy(metric, records, spread, origin=0, **fields):
    """The metric's scores for the labels plus seeded noise, which the test repeats. Labels count from `origin`."""
    noise = np.random.default_rng(0).normal(-origin, spread, (len(records), *records[0]["keypoints"].shape))
    for record, offset in zip(records, noise, strict=True):
        truth = {"keypoints": record["keypoints"], "keypoints_visible": record["keypoints_visible"]}
        truth |= {name: field(record) for name, field in fields.items()}
        metric.process([], [{"pred_instances": {"keypoints": record["keypoints"] + offset}, "gt_instances": truth}])
    return {name: float(value) for name, value in metric.compute_metrics(metric.results).items()}


def ranked(folder):
    """The poses that CocoMetric keeps after rescoring and NMS, as (image, score), with 192x256 crops."""
    metric = CocoMetric(ann_file=str(folder / "example_coco_val.json"), format_only=True, outfile_prefix="unused")
    metric.dataset_meta = load(CocoDataset, folder / "example_coco_val.json").metainfo
    poses = [pose for pose in json.loads((folder / "example_coco_preds.json").read_text()) if pose["score"] > 0.1]
    for number, (pose, shift) in enumerate(product(poses, range(0, 20, 4))):  # the sample has no duplicates of its own
        triples = np.reshape(pose["keypoints"], (1, -1, 3)) + np.array([shift, 0, shift / 1000])
        side = max(np.ptp(triples[0, :, :2], axis=0) * 1.25 / [192, 256])
        found = {"keypoints": triples[..., :2], "keypoint_scores": triples[..., 2]}
        given = {"bbox_scales": side * np.array([[192, 256]]), "bbox_scores": np.array([pose["score"]])}
        metric.process([], [{"id": number, "img_id": pose["image_id"], "pred_instances": found, "gt_instances": given}])
    kept = {}
    metric.results2json = lambda by_image, outfile_prefix: kept.update(by_image)
    metric.compute_metrics(metric.results)
    return sorted([image, round(float(pose["score"]), 7)] for image, poses in kept.items() for pose in poses)


def crowdpose(folder):
    truth = COCO(str(folder / "example_crowdpose_val.json"))
    sigmas = load(CrowdPoseDataset, folder / "example_crowdpose_val.json").metainfo["sigmas"]
    found = truth.loadRes(str(folder / "example_crowdpose_preds.json"))
    run = COCOeval(truth, found, "keypoints_crowd", sigmas, use_area=False)
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run.stats.tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    with redirect_stdout(sys.stderr):
        kingdom = load(AnimalKingdomDataset, data / "formats/animal_kingdom/test_animalkingdom.json").load_data_list()
        mpii = load(MpiiDataset, data / "formats/mpii/test_mpii.json").load_data_list()
        scales = iter(record["scale"] for record in json.loads((data / "formats/mpii/test_mpii.json").read_text()))
        answers = {
            "animal_kingdom": noisy(PCKAccuracy(0.05), kingdom, 5, bboxes=lambda record: record["bbox"]),
            # The sample has no head boxes, but MPII derives `scale` from them.
            "mpii": noisy(MpiiPCKAccuracy(), mpii, 20, origin=1, head_size=lambda _: 25 * next(scales)),
            "crowdpose": crowdpose(data / "people/scoring"),
            "ranked": ranked(data / "people/scoring"),
        }
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
