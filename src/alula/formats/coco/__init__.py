"""COCO's label files and result lists, and what the two share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.formats.assemble import corner_boxes
from alula.formats.jsonfile import Record

# Annotation fields that `Labels` keeps: the attribute's name, and its value where an annotation lacks the field.
FIELDS: dict[str, tuple[str, Any]] = {
    "id": ("id", -1),
    "category_id": ("category_id", 1),
    "area": ("area", np.nan),
    "iscrowd": ("iscrowd", 0),
    "score": ("score", np.nan),
    "head_size": ("head_size", np.nan),
    "track_id": ("track", -1),
    "split": ("split", "train"),
    "track_name": ("track_name", ""),
    "animal_class": ("animal_class", ""),
    "animal": ("animal", ""),
}
_NO_BOX = [np.nan] * 4


def image_ids(labels: Labels) -> list[int]:
    """The label file's own image numbers if they are complete, or else 1, 2, 3 and so on."""
    ids = [image.id for image in labels.images if image.id is not None]
    return ids if len(set(ids)) == len(labels.images) else list(range(1, len(labels.images) + 1))


def image_positions(records: list[Record], ids: Sequence[Any], path: Path) -> np.ndarray:
    """For each record, the place of its `image_id` in `ids`."""
    places = {identifier(key): place for place, key in enumerate(ids)}
    if strays := {identifier(record["image_id"]) for record in records} - places.keys():
        raise AlulaError(f"{path}: image_id {min(strays, key=str)} is not among the labelled images")
    return np.array([places[identifier(record["image_id"])] for record in records], dtype=int)


def identifier(value: Any) -> Any:
    """7 for 7, 7.0 and "7" alike. Any other id stays as it is."""
    return int(value) if isinstance(value, float) or (isinstance(value, str) and value.isdecimal()) else value


def read_boxes(records: list[Record]) -> np.ndarray:
    return corner_boxes([(record.get("bbox") or _NO_BOX)[:4] for record in records])


def coco_boxes(labels: Labels) -> np.ndarray:
    """(N, 4) x, y, width, height; zeros for an animal with neither a box nor a keypoint."""
    boxes = np.nan_to_num(labels.filled_boxes())
    return np.hstack([boxes[:, :2], box_sizes(boxes)]).round(6)
