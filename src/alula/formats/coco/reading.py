"""Reading COCO keypoint JSON, which CrowdPose and MMPose's Animal Kingdom files use too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels, outline_column
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, skeleton_for
from alula.formats.assemble import BOX_SKELETON, assemble, blank_array, unnamed_skeleton
from alula.formats.coco import FIELDS, identifier, image_positions, read_boxes
from alula.formats.jsonfile import Record
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate
from alula.media.anamorphic import on_shown_pixels


def load_coco(file: LabelFile) -> Labels:
    """Categories with different keypoints are joined by name."""
    data, path, skeleton = file.json, file.path, file.skeleton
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
        skeleton = skeleton or BOX_SKELETON

    images = _read_images(data["images"], file.folders, path)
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
    if any(outlines := [_read_outline(animal.get("segmentation")) for animal in animals]):
        columns["outline"] = outline_column(outlines)
    if len(categories) > 1:
        columns["category"] = np.array([categories.get(a["category_id"], {}).get("name", "animal") for a in animals])
    labels = assemble(skeleton, images, index, triples[..., :2], visibility, read_boxes(animals), confidence, **columns)
    return on_shown_pixels(labels, unsized_are_stored=False)


def _column(records: list[Record], key: str, default: Any) -> np.ndarray:
    """A field of each record, of the same type as its default."""
    kind = identifier if isinstance(default, int) else type(default)
    return np.array([default if record.get(key) is None else kind(record[key]) for record in records])


def _read_outline(segmentation: Any) -> tuple[np.ndarray, ...]:
    """Its polygons of three points or more. A run-length mask, which COCO has for crowds, gives none."""
    polygons = segmentation if isinstance(segmentation, list) else []
    flat = (np.array(each, float) for each in polygons if isinstance(each, list))
    return tuple(
        each.reshape(-1, 2) for each in flat if each.size >= 6 and each.size % 2 == 0 and np.isfinite(each).all()
    )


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
