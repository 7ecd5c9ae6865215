"""Reading YOLO-pose: a data.yaml, and for each image a text file with a line for each animal."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import boxes_from
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.settings import read_settings
from alula.core.skeleton import Skeleton, load_skeleton, skeleton_for
from alula.formats.assemble import assemble, unnamed_skeleton
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate
from alula.formats.text import numbered_lines, parse_numbers
from alula.formats.yolo import label_file
from alula.media.images import image_size
from alula.media.sources import IMAGE_SUFFIXES

_SPLITS = ("train", "val", "test")


def is_yolo(file: LabelFile) -> bool:
    return "kpt_shape" in read_settings(file.path)


def load_yolo(source: LabelFile) -> Labels:
    """All splits, which the `split` extra tells apart, or just one. A `download` entry is never run."""
    path, skeleton, split = source.path, source.skeleton, source.split
    settings = read_settings(path)
    count, depth = map(int, settings["kpt_shape"])
    if depth not in (2, 3):
        raise AlulaError(f"{path}: kpt_shape must end in 2 or 3, not {depth}")
    skeleton = _read_skeleton(settings, count, skeleton, path)
    splits: dict[Path, str] = {}
    for name in [split] if split else _SPLITS:
        splits = dict.fromkeys(_listed_images(settings, name, path), name) | splits
    if not splits:
        raise AlulaError(
            f"{path}: found no images for {split or ', '.join(_SPLITS)}; YOLO's positions need their sizes"
        )
    images = [ImageRef(file, None, *image_size(file)) for file in splits]
    width = 5 + count * depth
    lines = [(place, line) for place, image in enumerate(images) for line in _read_lines(image.path, width)]
    index = np.array([place for place, _ in lines], dtype=int)
    values = np.array([line for _, line in lines]).reshape(-1, width + 1)
    sizes = np.array([(image.width, image.height) for image in images])[index]
    points = values[:, 5:width].reshape(-1, count, depth)
    flags = points[..., 2] if depth == 3 else 2.0 * ((points >= 0).all(-1) & (points > 0).any(-1))
    scored = bool((flags % 1 > 0).any())
    visibility = np.select([(flags == 1) & (not scored), flags > 0], [Visibility.OCCLUDED, Visibility.VISIBLE], 0)
    classes = settings.get("names") or {}
    classes = dict(enumerate(classes)) if isinstance(classes, list) else classes
    columns: dict[str, Any] = {
        "category_id": values[:, 0].astype(int) + 1,
        "category": np.array([str(classes.get(number, number)) for number in values[:, 0].astype(int).tolist()], str),
        "split": np.array(list(splits.values()))[index],
        **({} if np.isnan(values[:, width]).all() else {"score": values[:, width]}),
    }
    boxes = boxes_from(values[:, 1:3] * sizes, values[:, 3:5] * sizes)
    keypoints = points[..., :2] * sizes[:, None]
    return assemble(skeleton, images, index, keypoints, visibility, boxes, flags if scored else None, **columns)


def _read_skeleton(settings: dict[str, Any], count: int, skeleton: Skeleton | None, path: Path) -> Skeleton:
    flips = list(settings.get("flip_idx") or [])
    named = settings.get("kpt_names") or []
    lists = list(named.values()) if isinstance(named, dict) else [named]
    if any(names != lists[0] for names in lists):
        raise AlulaError(f"{path}: its classes have different kpt_names")
    if not named and skeleton is not None:
        return unnamed_skeleton(count, skeleton, path)
    if not named and flips == load_skeleton("coco").flip_order.tolist():
        return load_skeleton("coco")
    names = lists[0] if named else unnamed_skeleton(count, None, path).names
    if len(names) != count or (flips and sorted(flips) != list(range(count))):
        raise AlulaError(f"{path}: kpt_names and flip_idx must each list the {count} keypoints of kpt_shape")
    pairs = [(names[place], names[other]) for place, other in enumerate(flips) if place < other]
    by_name = skeleton_for(names, path)
    return by_name if not pairs or by_name.flip_order.tolist() == flips else skeleton_for(names, path, pairs=pairs)


def _listed_images(settings: dict[str, Any], split: str, path: Path) -> Iterator[Path]:
    """A split names folders, or text files with a path on each line."""
    here = path.absolute().parent
    stated = str(settings.get("path") or ".").replace("\\", "/")
    entries = settings.get(split) or []
    for entry in [entries] if isinstance(entries, str) else entries:
        entry = entry.replace("\\", "/")
        # A data set that has moved still lies around its YAML file. Roboflow writes one "../" too many.
        places = [
            here / stated / entry,
            here / entry,
            here / entry.removeprefix("../"),
            here / Path(stated).name / entry,
        ]
        found = next((Path(os.path.abspath(place)) for place in places if place.exists()), None)
        if found is None:
            if split == "train":
                raise AlulaError(f"{path}: {split}: {entry} was not found")
        elif found.is_dir():
            yield from sorted(file for file in found.rglob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES)
        else:  # CVAT puts "data/" before each path
            names = [line for _, line in numbered_lines(found)]
            names = names if (found.parent / "data").is_dir() else [name.removeprefix("data/") for name in names]
            yield from locate(names, [found.parent, here])


def _read_lines(image: Path, width: int) -> Iterator[list[float]]:
    """Each animal's numbers and then its score, or NaN. An image without a text file shows no animal."""
    path = label_file(image)
    for number, line in numbered_lines(path) if path.is_file() else []:
        values = parse_numbers(line.split(), path, number)
        if len(values) not in (width, width + 1):
            raise AlulaError(f"{path}, line {number}: has {len(values)} numbers, but kpt_shape needs {width}")
        if max(values[1:5]) > 2:
            raise AlulaError(f"{path}, line {number}: the box must be in shares of the image's size, not in pixels")
        yield [*values, np.nan][: width + 1]
