"""Reading a YOLO-pose data set, which a YAML file describes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.settings import read_settings
from alula.core.skeleton import Skeleton, load_skeleton, skeleton_for
from alula.formats.assemble import unnamed_skeleton
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate
from alula.formats.text import numbered_lines
from alula.formats.yolo import label_file
from alula.formats.yolo.lines import read_poses
from alula.media.images import image_size
from alula.media.sources import IMAGE_SUFFIXES

_SPLITS = ("train", "val", "test")


def is_yolo(file: LabelFile) -> bool:
    return "kpt_shape" in read_settings(file.path)


def load_yolo(source: LabelFile) -> Labels:
    """All splits, which `split` tells apart, or just one. A `download` entry is never run."""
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
    classes = settings.get("names") or {}
    classes = dict(enumerate(classes)) if isinstance(classes, list) else classes
    labels = read_poses([label_file(image.path) for image in images], images, skeleton, depth)
    assert labels.category_id is not None
    categories = np.array([str(classes.get(number, number)) for number in (labels.category_id - 1).tolist()], str)
    return replace(labels, category=categories, split=np.array(list(splits.values()))[labels.image_index])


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
    entries = settings.get(split) or (settings.get("validation") if split == "val" else None) or []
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
