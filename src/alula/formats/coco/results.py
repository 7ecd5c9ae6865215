"""COCO's result lists: keypoint predictions, or a detector's boxes. They refer to a label file's image numbers."""

from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble, blank_array, unnamed_skeleton
from alula.formats.coco import coco_boxes, identifier, image_ids, image_positions, read_boxes
from alula.formats.jsonfile import Record, as_records, write_json
from alula.formats.labelfile import LabelFile


def load_results(file: LabelFile) -> Labels:
    """Predictions on the labels' images and in their skeleton. Results of other categories are left out."""
    records, path = file.json, file.path
    truth = _numbered_images(records, path, file.skeleton) if file.truth is None else file.truth
    if truth.category_id is not None:
        wanted = set(truth.category_id.tolist())
        kept = [
            record for record in records if "category_id" not in record or identifier(record["category_id"]) in wanted
        ]
        if records and not kept:
            raise AlulaError(f"{path}: no result has a category_id of the labels, {sorted(wanted)}")
        records = kept
    count = len(truth.skeleton)
    posed = any("keypoints" in record for record in records) or not records
    triples = blank_array((len(records), count, 3), path)
    for row, record in enumerate(records if posed else []):
        if (size := np.size(record["keypoints"])) != 3 * count:
            raise AlulaError(f"{path}: result {row} has {size} keypoint values, but the labels need {3 * count}")
        triples[row] = np.reshape(record["keypoints"], (count, 3))
    return assemble(
        truth.skeleton,
        truth.images,
        image_positions(records, image_ids(truth), path),
        triples[..., :2],
        np.where((triples == 0).all(-1), Visibility.UNLABELLED, Visibility.VISIBLE),
        read_boxes(records),
        triples[..., 2] if posed else None,
        score=[record.get("score", 1.0) for record in records],
        category_id=[identifier(record.get("category_id", 1)) for record in records],
    )


def _numbered_images(records: list[Record], path: Path, skeleton: Skeleton | None) -> Labels:
    """What stands in for the labels when results are read alone: images that are known only by their numbers."""
    count = max((np.size(record.get("keypoints", ())) // 3 for record in records), default=0)
    if not count:
        raise AlulaError(f"{path}: is a list without keypoints; boxes can only be read with the labels of their images")
    if skeleton is None and count == 17:
        skeleton = load_skeleton("coco")
    numbers = dict.fromkeys(identifier(record["image_id"]) for record in records)
    images = [ImageRef(path.absolute().parent / f"{number}.jpg", id=number) for number in numbers]
    return assemble(unnamed_skeleton(count, skeleton, path), images, [], [])


def save_results(labels: Labels, path: Path) -> None:
    """Write the list that COCO's test-dev server takes. Without a `score`, the mean confidence serves."""
    placed = ~np.isnan(labels.keypoints[..., 0])
    confidence = placed * np.nan_to_num(labels.confidence, nan=1.0)
    triples = np.dstack([np.nan_to_num(labels.keypoints), confidence]).round(4)
    ids = image_ids(labels)
    columns = {
        "image_id": [ids[position] for position in labels.image_index],
        "category_id": [1] * len(labels) if labels.category_id is None else labels.category_id.tolist(),
        "score": np.where(np.isnan(labels.score), confidence.mean(1), labels.score).tolist(),
        # With both fields, pycocotools would take an animal's area from its box rather than from its keypoints.
        **(
            {"keypoints": [row.ravel().tolist() for row in triples]}
            if placed.any()
            else {"bbox": coco_boxes(labels).tolist()}
        ),
    }
    write_json(as_records(columns), path)
