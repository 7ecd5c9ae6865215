"""COCO's and CrowdPose's average precision and recall, through faster-coco-eval."""

from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from alula.core.boxes import box_sizes
from alula.core.labels import Labels
from alula.formats.coco import coco_boxes, image_ids
from alula.formats.jsonfile import as_records

_STATS = (
    "ap",
    "ap50",
    "ap75",
    "ap_medium_size",
    "ap_large_size",
    "ar",
    "ar50",
    "ar75",
    "ar_medium_size",
    "ar_large_size",
)
_CROWDING = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}
_BODY_SHARE = 0.53  # of a box, where no segment gives the area
_FAR = 1e9  # where a missing point is put, so that it earns nothing


def average_precision(truth: Labels, predicted: Labels) -> dict[str, float]:
    """AP and AR of predictions with a `score`, on `truth`'s images and skeleton, which needs `sigmas`.

    Labels with a `crowd_index` are scored as CrowdPose is. A measure with no animal to count is left out.
    """
    crowded = truth.crowd_index is not None
    # Equal scores are ranked by image id, so the file's own order of ids is kept.
    numbers = np.argsort(np.argsort(image_ids(truth)))
    labelled, found = _dataset(_truths(truth, crowded), truth, numbers), _dataset(_poses(predicted), predicted, numbers)

    def stats(images: np.ndarray) -> dict[str, float]:
        run = COCOeval_faster(labelled, found, "keypoints", kpt_oks_sigmas=truth.skeleton.sigmas)
        run.params.imgIds = images.tolist()
        run.evaluate()
        run.accumulate()
        run.summarize()
        return dict(zip(_STATS, map(float, run.stats), strict=True))

    scores = stats(numbers)
    if (crowding := truth.crowd_index) is not None:
        scores = {name: value for name, value in scores.items() if not name.endswith("_size")}
        for name, (low, high) in _CROWDING.items():
            if len(images := np.unique(truth.image_index[(low <= crowding) & (crowding < high)])):
                scores[f"ap_{name}"] = stats(numbers[images])["ap"]
    return {name: value for name, value in scores.items() if value >= 0}


def _truths(truth: Labels, crowded: bool) -> dict[str, np.ndarray]:
    placed = np.isfinite(truth.keypoints).all(-1)
    boxes = coco_boxes(truth)
    areas = np.full(len(truth), np.nan) if crowded or truth.area is None else truth.area
    return {
        "keypoints": np.dstack([np.nan_to_num(truth.keypoints), placed]),
        "bbox": boxes,
        "area": np.where(areas > 0, areas, boxes[:, 2] * boxes[:, 3] * _BODY_SHARE),
        "iscrowd": truth.is_crowd().astype(int),
        # CrowdPose leaves some joints out of this count, and ignores a person for whom it is zero.
        "num_keypoints": truth.num_keypoints if crowded and truth.num_keypoints is not None else placed.sum(1),
    }


def _poses(predicted: Labels) -> dict[str, np.ndarray]:
    return {
        "keypoints": np.dstack([np.nan_to_num(predicted.keypoints, nan=_FAR), np.ones(predicted.visibility.shape)]),
        "area": np.nan_to_num(box_sizes(predicted.filled_boxes()).prod(-1)),
        "score": predicted.score,
    }


def _dataset(columns: dict[str, np.ndarray], labels: Labels, numbers: np.ndarray) -> Any:
    columns = columns | {
        "id": np.arange(1, len(labels) + 1),
        "image_id": numbers[labels.image_index],
        "category_id": np.ones(len(labels), dtype=int),
        "keypoints": columns["keypoints"].reshape(len(labels), 3 * len(labels.skeleton)),
    }
    return COCO(
        {
            "images": [{"id": number} for number in numbers.tolist()],
            "categories": [{"id": 1, "name": "animal"}],
            "annotations": as_records({name: column.tolist() for name, column in columns.items()}),
        }
    )
