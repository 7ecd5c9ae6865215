"""Writing COCO keypoint JSON."""

from pathlib import Path

import numpy as np

from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.formats.coco import FIELDS, coco_boxes, image_ids
from alula.formats.frames import with_image_files, with_sizes
from alula.formats.jsonfile import Record, write_json
from alula.formats.paths import relative_name


def save_coco(labels: Labels, path: Path) -> None:
    """Write one JSON file that refers to photos where they are. Labelled frames become pictures beside it."""
    labels = with_image_files(with_sizes(labels), path)
    ids = image_ids(labels)
    images = [_image_record(image, number, path.parent) for image, number in zip(labels.images, ids, strict=True)]
    for position, crowd in zip(
        labels.image_index, () if labels.crowd_index is None else labels.crowd_index, strict=False
    ):
        if not np.isnan(crowd):
            images[position]["crowdIndex"] = float(crowd)
    annotations = _annotations(labels, ids)
    skeleton = labels.skeleton
    names = [skeleton.category or skeleton.name] * len(labels) if labels.category is None else labels.category
    categories = {animal["category_id"]: str(name) for animal, name in zip(annotations, names, strict=True)}
    shape = {"keypoints": skeleton.names, "skeleton": (skeleton.edge_indices + 1).tolist()}
    write_json(
        {
            "info": {"visibility_0": "hidden" if _zero_is_hidden(labels) else "unlabelled"},
            "images": images,
            "annotations": annotations,
            "categories": [
                {"id": key, "name": name, **shape, "flip_pairs": skeleton.pair_indices.tolist()}
                for key, name in (categories or {1: skeleton.name}).items()
            ],
        },
        path,
    )


def _zero_is_hidden(labels: Labels) -> bool:
    states = labels.visibility
    return bool((states == Visibility.HIDDEN).any() and not (states == Visibility.UNLABELLED).any())


def _image_record(image: ImageRef, number: int, folder: Path) -> Record:
    fields = {"width": image.width, "height": image.height}
    fields_of_video = {"video": image.video, "video_frame": image.frame, "time": image.time}
    known = {key: value for key, value in (fields | fields_of_video).items() if value is not None}
    return {"id": number, "file_name": relative_name(image.path, folder), **known}


def _annotations(labels: Labels, ids: list[int]) -> list[Record]:
    placed = ~np.isnan(labels.keypoints[..., 0])
    triples = np.empty((*placed.shape, 3), dtype=object)  # objects keep the flags whole numbers
    triples[..., :2], triples[..., 2] = np.nan_to_num(labels.keypoints), np.where(placed, labels.visibility, 0)
    boxes = coco_boxes(labels)
    known = labels.extras
    columns = {key: known[name] for key, (name, _) in FIELDS.items() if name in known}
    if len(set(columns.get("id", ())) - {0}) < len(labels):  # pycocotools never matches an annotation numbered 0
        columns["id"] = np.arange(1, len(labels) + 1)
    area = columns.get("area", np.full(len(labels), np.nan))
    columns["area"] = np.where(np.isnan(area), boxes[:, 2] * boxes[:, 3], area)
    columns |= {"bbox": boxes, "num_keypoints": placed.sum(1) if labels.num_keypoints is None else labels.num_keypoints}
    columns["keypoints"] = triples.reshape(len(labels), 3 * len(labels.skeleton))
    if labels.has_confidence:
        columns["keypoint_scores"] = np.nan_to_num(labels.confidence)
    records = [
        {"image_id": ids[position], "category_id": 1, "iscrowd": 0}
        | {key: value for key, value in zip(columns, values, strict=True) if value == value}  # not NaN
        for position, *values in zip(labels.image_index, *(c.tolist() for c in columns.values()), strict=True)
    ]
    for record, outline in zip(records, () if labels.outline is None else labels.outline, strict=False):
        record["segmentation"] = [polygon.ravel().tolist() for polygon in outline]
    if not _zero_is_hidden(labels):
        for row, keypoint in np.argwhere(labels.visibility == Visibility.HIDDEN).tolist():
            records[row].setdefault("hidden_keypoints", []).append(keypoint)
    return records
