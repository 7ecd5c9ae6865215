"""Reading COCO keypoint JSON, which CrowdPose and MMPose's Animal Kingdom files use too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, skeleton_for
from alula.formats.assemble import assemble, blank_array, corner_boxes, unnamed_skeleton
from alula.formats.paths import locate

Record = dict[str, Any]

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


def parse_coco(data: Record, path: Path, folders: Sequence[Path], skeleton: Skeleton | None = None) -> Labels:
    """Labels from the content of a COCO file. Categories with different keypoints are joined by name."""
    categories = {identifier(category["id"]): category for category in data.get("categories", [])}
    posed = {key: category for key, category in categories.items() if category.get("keypoints")}
    animals = [
        animal | {"category_id": identifier(animal.get("category_id", 1))} for animal in data.get("annotations", [])
    ]
    if posed:
        for stray in {animal["category_id"] for animal in animals} - categories.keys():
            if len({tuple(_names(category)) for category in posed.values()}) > 1:
                raise AlulaError(f"{path}: category_id {stray} is not among the categories")
        animals = [a for a in animals if a["category_id"] in posed or a["category_id"] not in categories]
        skeleton = _read_skeleton(list(posed.values()), path)
    elif count := max((len(animal.get("keypoints") or ()) for animal in animals), default=0):
        skeleton = unnamed_skeleton(count // 3, skeleton, path)
    else:  # boxes alone
        skeleton = skeleton or Skeleton(names=["centre"])

    images = _read_images(data["images"], folders, path)
    if _is_animal_kingdom(data):  # each video's frames have a folder of their own
        images = [replace(image, video=image.path.parent.name) for image in images]
    index = image_positions(animals, [image["id"] for image in data["images"]], path)
    triples = _read_triples(animals, posed, skeleton, path)
    visibility, confidence = _read_states(triples[..., 2], animals, data)
    columns = {
        name: _column(animals, key, default)
        for key, (name, default) in FIELDS.items()
        if any(key in animal for animal in animals)
    }
    if any("crowdIndex" in image for image in data["images"]):
        columns["crowd_index"] = _column(data["images"], "crowdIndex", np.nan)[index]
        if all("num_keypoints" in animal for animal in animals):  # CrowdPose's own count, which its scoring obeys
            columns["num_keypoints"] = _column(animals, "num_keypoints", 0)
    if len(categories) > 1:
        columns["category"] = np.array([categories.get(a["category_id"], {}).get("name", "animal") for a in animals])
    return assemble(skeleton, images, index, triples[..., :2], visibility, read_boxes(animals), confidence, **columns)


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


def _column(records: list[Record], key: str, default: Any) -> np.ndarray:
    """A field of each record, of the same type as its default."""
    kind = identifier if isinstance(default, int) else type(default)
    return np.array([default if record.get(key) is None else kind(record[key]) for record in records])


def _read_skeleton(categories: list[Record], path: Path) -> Skeleton:
    names: dict[str, None] = {}
    edges: dict[tuple[str, str], None] = {}
    for category in categories:
        own = _names(category)
        if len(set(own)) < len(own):
            raise AlulaError(f"{path}: keypoint names repeat in the category {category.get('name')!r}")
        names |= dict.fromkeys(own)
        links = category.get("skeleton") or []
        by_number = dict(enumerate(own, 0 if any(0 in link for link in links) else 1))
        edges |= {(by_number[a], by_number[b]): None for a, b in links if a in by_number and b in by_number}
    first = categories[0]
    fields: Record = {"name": str(first.get("name") or "custom"), "edges": list(edges)}
    if "flip_pairs" in first and len(categories) == 1:
        fields["pairs"] = [(_names(first)[left], _names(first)[right]) for left, right in first["flip_pairs"]]
    return skeleton_for(list(names), path, **fields)


def _names(category: Record) -> list[str]:
    return [str(name).strip() for name in category["keypoints"]]


def _read_images(records: list[Record], folders: Sequence[Path], path: Path) -> list[ImageRef]:
    for key, count in Counter(identifier(record["id"]) for record in records).most_common(1):
        if count > 1:
            raise AlulaError(f"{path}: {count} images have the id {key}")
    return [
        ImageRef(
            file,
            frame=record.get("video_frame"),
            width=int(float(record.get("width") or 0)) or None,
            height=int(float(record.get("height") or 0)) or None,
            id=identifier(record["id"]),
            video=next((str(record[key]) for key in ("video", "video_id", "vid_id") if key in record), None),
            time=record.get("time"),
        )
        for record, file in zip(records, locate([record["file_name"] for record in records], folders), strict=True)
    ]


def _read_triples(animals: list[Record], posed: dict[Any, Record], skeleton: Skeleton, path: Path) -> np.ndarray:
    """(N, K, 3) x, y and flag, in the skeleton's order."""
    triples = blank_array((len(animals), len(skeleton), 3), path)
    groups: dict[Any, list[int]] = {}
    for row, animal in enumerate(animals):
        if animal.get("keypoints"):
            groups.setdefault(animal["category_id"], []).append(row)
    for key, rows in groups.items():
        order = skeleton.indices(_names(posed[key]) if key in posed else skeleton.names)
        for animal in (animals[row] for row in rows):
            if len(values := animal["keypoints"]) != 3 * len(order) and np.shape(values) != (len(order), 3):
                raise AlulaError(
                    f"{path}: annotation {animal.get('id')} has {len(values)} keypoint values, "
                    f"but {len(order)} keypoints need {3 * len(order)}"
                )
        values = np.array([animals[row]["keypoints"] for row in rows], dtype=float)
        triples[np.array(rows)[:, None], order] = values.reshape(len(rows), -1, 3)
    return triples


def _read_states(flags: np.ndarray, animals: list[Record], data: Record) -> tuple[np.ndarray, np.ndarray | None]:
    """Visibility, and confidence where the file holds predictions."""
    scored = bool((flags % 1 > 0).any())
    # Animal Kingdom writes 1 for a point that can be seen, and 0 for a hidden one.
    kingdom = _is_animal_kingdom(data)
    info = data.get("info")
    hidden = kingdom or (isinstance(info, dict) and info.get("visibility_0") == "hidden")
    visibility = np.select(
        [(flags == 1) & (not scored and not kingdom), flags > 0, (flags == 0) & hidden],
        [Visibility.OCCLUDED, Visibility.VISIBLE, Visibility.HIDDEN],
        Visibility.UNLABELLED,
    )
    for row, animal in enumerate(animals):
        if "hidden_keypoints" in animal:
            visibility[row, animal["hidden_keypoints"]] = Visibility.HIDDEN
    if animals and all("keypoint_scores" in animal for animal in animals):
        return visibility, np.array([animal["keypoint_scores"] for animal in animals], dtype=float)
    return visibility, flags if scored else None


def _is_animal_kingdom(data: Record) -> bool:
    return any(category.get("supercategory") == "AK_Animal" for category in data.get("categories", []))
