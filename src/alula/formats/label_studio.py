"""Label Studio's JSON and JSON-MIN exports of keypoints on images."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.skeleton import skeleton_for
from alula.formats.assemble import assemble, blank_array
from alula.formats.jsonfile import Record
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate
from alula.media.images import IMAGE_SUFFIXES

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]+-")
_NO_BOX = (math.nan,) * 4


class _Task(NamedTuple):
    """An image that someone has submitted, with or without an animal."""

    image: str
    regions: list[Record]  # each one's value, with its id, its parentID and the image's size
    relations: list[tuple[str, str]]  # pairs of ids


class _Animal(NamedTuple):
    points: dict[str, tuple[float, float]]
    box: tuple[float, ...]


def is_label_studio(file: LabelFile) -> bool:
    record = file.first_record
    if isinstance(record.get("data"), dict):
        return "annotations" in record or "completions" in record
    return "annotation_id" in record or bool(_flat_regions(record))


def load_label_studio(file: LabelFile) -> Labels:
    """Tasks that were skipped or never submitted are left out, and so are a model's predictions."""
    is_full = isinstance(file.first_record.get("data"), dict)
    tasks = _full_tasks(file.json, file.path) if is_full else _flat_tasks(file.json, file.path)
    placed = [(place, animal) for place, task in enumerate(tasks) for animal in _animals(task, file.path)]
    columns = {name: None for _, animal in placed for name in animal.points}
    if not columns:
        raise AlulaError(f"{file.path}: has no submitted annotation with a labelled keypoint")
    skeleton = skeleton_for(list(columns), file.path)
    keypoints = blank_array((len(placed), len(skeleton), 2), file.path)
    for row, (_, animal) in enumerate(placed):
        if animal.points:
            keypoints[row, skeleton.indices(animal.points)] = list(animal.points.values())
    paths = _locate_images([task.image for task in tasks], file.folders)
    images = [
        ImageRef(path, None, *(_size(task.regions[0]) if task.regions else (None, None)))
        for path, task in zip(paths, tasks, strict=True)
    ]
    return assemble(skeleton, images, [place for place, _ in placed], keypoints, boxes=[a.box for _, a in placed])


def _full_tasks(records: list[Record], path: Path) -> list[_Task]:
    tasks = []
    for record in records:
        annotations = record.get("annotations") or record.get("completions") or []
        if submitted := [one for one in annotations if not (one.get("was_cancelled") or one.get("skipped"))]:
            results = max(submitted, key=_preference).get("result") or []
            regions = [result | result["value"] for result in results if "x" in result.get("value", ())]
            relations = [(result["from_id"], result["to_id"]) for result in results if "from_id" in result]
            tasks.append(_Task(_image_name(record["data"], path), regions, relations))
    return tasks


def _flat_tasks(records: list[Record], path: Path) -> list[_Task]:
    """JSON-MIN has a record for each annotation, and one without an `annotation_id` for a task that has none."""
    annotations: dict[str, list[Record]] = {}
    for record in records:
        if record.get("annotation_id") or _flat_regions(record):
            annotations.setdefault(_image_name(record, path), []).append(record)
    return [_Task(image, _flat_regions(max(own, key=_preference)), []) for image, own in annotations.items()]


def _flat_regions(record: Record) -> list[Record]:
    entries = [entry for value in record.values() if isinstance(value, list) for entry in value]
    return [entry for entry in entries if isinstance(entry, dict) and {"x", "original_width"} <= entry.keys()]


def _preference(annotation: Record) -> tuple[bool, str]:
    """Of an image's annotations, the ground truth counts, or else the one that was changed last."""
    return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _animals(task: _Task, path: Path) -> list[_Animal]:
    """A keypoint belongs to its parent or relation, or else to the one box around it, or else to the only animal."""
    groups = _linked_groups(task)
    boxes = {group: _box(region) for group, region in zip(groups, task.regions, strict=True) if "height" in region}
    boxes = {group: box for box, group in {box: group for group, box in boxes.items()}.items()}  # each box once
    animals = {group: _Animal({}, box) for group, box in boxes.items()}
    members: dict[str, set[str | None]] = {}  # a region with several results, such as a label and a choice, is one
    for group, region in zip(groups, task.regions, strict=True):
        members.setdefault(group, set()).add(region.get("id"))
    for group, region in zip(groups, task.regions, strict=True):
        names = region.get("keypointlabels") or region.get("labels")
        if "height" in region or not names:
            continue
        name, (x, y) = str(names[0]), _corner(region)
        if group not in boxes and len(members[group]) == 1:
            around = [key for key, (x1, y1, x2, y2) in boxes.items() if x1 <= x <= x2 and y1 <= y <= y2]
            owners = around or list(boxes) or [""]
            if len(owners) > 1:
                raise AlulaError(f"{path}: {name} in {task.image} could be any box's; nest it under its animal's")
            group = owners[0]
        points = animals.setdefault(group, _Animal({}, _NO_BOX)).points
        if name in points:
            raise AlulaError(
                f"{path}: {name} occurs twice in {task.image}; draw a box around each animal, "
                "nest its keypoints under that, and export as JSON"
            )
        points[name] = x, y
    return list(animals.values())


def _linked_groups(task: _Task) -> list[str]:
    """For each region, a key that it shares with those that nesting or a relation ties it to."""
    ids = [region.get("id") or f"#{place}" for place, region in enumerate(task.regions)]
    nested = [
        (own, region["parentID"]) for own, region in zip(ids, task.regions, strict=True) if region.get("parentID")
    ]
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while key in parents:
            key = parents[key]
        return key

    for first, second in [*nested, *task.relations]:
        if root(first) != root(second):
            parents[root(first)] = root(second)
    return [root(own) for own in ids]


def _size(region: Record) -> tuple[int, int]:
    return int(region["original_width"]), int(region["original_height"])


def _corner(region: Record) -> tuple[float, float]:
    """Positions are percentages of the image's size."""
    width, height = _size(region)
    return round(float(region["x"]) * width / 100, 6), round(float(region["y"]) * height / 100, 6)


def _box(region: Record) -> tuple[float, ...]:
    """The upright box around a rectangle, which may be turned about its top-left corner."""
    width, height = np.multiply(_size(region), (region["width"], region["height"])) / 100
    angle = math.radians(region.get("rotation") or 0)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn + _corner(region)
    return (*corners.min(0).tolist(), *corners.max(0).tolist())


def _image_name(data: Record, path: Path) -> str:
    """The path in the address of a task's image, under whichever key the project has it. Nothing is downloaded."""
    for value in (value for value in data.values() if isinstance(value, str)):
        address = urlsplit(value)
        local = parse_qs(address.query).get("d")  # /data/local-files/?d=folder/name.jpg
        name = "/" + local[0].lstrip("/") if local else unquote(address.path)
        if PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES:
            return name
    raise AlulaError(f"{path}: has a task without an image; only keypoints on images are read")


def _locate_images(names: list[str], folders: Sequence[Path]) -> list[Path]:
    """An upload that is not there under Label Studio's name is looked for under the name that it had before."""
    paths = locate(names, folders)
    originals = [_UPLOAD_PREFIX.sub("", PurePosixPath(name).name) if "upload/" in name else None for name in names]
    counts = Counter(originals)
    listings = [
        {_as_uploaded(name): folder.absolute() / name for name in sorted(os.listdir(folder))}
        for folder in folders
        if folder.is_dir()
    ]
    files = max(listings, key=lambda listing: sum(name in listing for name in originals), default={})
    return [
        files[original] if original in files and counts[original] == 1 and not path.is_file() else path
        for path, original in zip(paths, originals, strict=True)
    ]


def _as_uploaded(name: str) -> str:
    """Uploading turns spaces into underscores, and drops other signs."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))
