"""MegaDetector's results, which AddaxAI and Timelapse use too: boxes without keypoints."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels, stated_sizes
from alula.core.skeleton import Skeleton
from alula.formats.assemble import BOX_SKELETON, assemble, corner_boxes
from alula.formats.frames import actual_size
from alula.formats.jsonfile import Record
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate

_PEOPLE = {"person", "human"}
_NOT_ANIMALS = {*_PEOPLE, "vehicle", "empty"}

# MegaDetector's typical thresholds, for files that state none. It writes detections down to 0.005.
_THRESHOLD = 0.2
_THRESHOLD_BEFORE_V5 = 0.8


def load_megadetector(file: LabelFile) -> Labels:
    """The confident boxes of animals, or of people if the skeleton is a person's.

    An image on which the detector failed is left out, since it is not known to be empty. Boxes are shares of an
    image's size, so they are NaN where it cannot be read.
    """
    categories = _wanted_categories(file.json["detection_categories"], file.skeleton)
    threshold = _threshold(file.json.get("info") or {})
    entries = [
        entry for entry in file.json["images"] if not entry.get("failure") and entry.get("detections") is not None
    ]
    # The names start at the folder on which the detector was run, which may lie above the one that we were given.
    folders = [*file.folders, *(file.images.absolute().parents if file.images else ())]
    images: list[ImageRef] = []
    index: list[int] = []
    detections: list[Record] = []
    for entry, path in zip(entries, locate([entry["file"] for entry in entries], folders), strict=True):
        if not all(isinstance(d["conf"], int | float) and 0 <= d["conf"] <= 1 for d in entry["detections"]):
            raise AlulaError(f"{file.path}: a detection in {entry['file']} has a conf that is not a number from 0 to 1")
        found = [d for d in entry["detections"] if str(d["category"]) in categories and d["conf"] >= threshold]
        for image, own in _images(entry, path, found):
            index += [len(images)] * len(own)
            images.append(image)
            detections += own
    sizes = stated_sizes(images)[index]
    if detections and np.isnan(sizes).all():
        raise AlulaError(
            f"{file.path}: its boxes need the sizes of its images, and none could be read, "
            f"such as {images[index[0]].path}; see --images"
        )
    skeleton = file.skeleton or BOX_SKELETON
    return assemble(
        skeleton,
        images,
        index,
        np.full((len(index), len(skeleton), 2), np.nan),
        boxes=corner_boxes([detection["bbox"] for detection in detections]) * np.tile(sizes, 2),
        score=[detection["conf"] for detection in detections],
    )


def _wanted_categories(names: dict[str, str], skeleton: Skeleton | None) -> set[str]:
    """Other detectors that write this format name a species in place of "animal"."""
    if skeleton is not None and skeleton.category == "person":
        return {key for key, name in names.items() if name.lower() in _PEOPLE}
    return {key for key, name in names.items() if name.lower() not in _NOT_ANIMALS}


def _threshold(info: Record) -> float:
    stated = (info.get("detector_metadata") or {}).get("typical_detection_threshold")
    if stated is not None:
        return float(stated)
    return _THRESHOLD_BEFORE_V5 if re.search(r"v[234](?!\d)", str(info.get("detector")).lower()) else _THRESHOLD


def _images(entry: Record, path: Path, detections: list[Record]) -> list[tuple[ImageRef, list[Record]]]:
    """A photo, or the frames of a video, each with its detections."""
    rate = entry.get("frame_rate")
    is_video = rate is not None or any("frame_number" in detection for detection in entry["detections"])
    image = ImageRef(path, 0, video=entry["file"]) if is_video else ImageRef(path)
    if detections:
        with suppress(AlulaError, OSError):
            width, height = actual_size(image)
            image = replace(image, width=width, height=height)
    if not is_video:
        return [(image, detections)]
    # Usually only a video's best frame is reported, so the others are known to be empty only if all are.
    frames: dict[int, list[Any]] = {} if detections else {frame: [] for frame in entry.get("frames_processed") or ()}
    for detection in detections:
        frames.setdefault(int(detection["frame_number"]), []).append(detection)
    return [
        (replace(image, frame=frame, time=frame / rate if rate and rate > 0 else None), frames[frame])
        for frame in sorted(frames)
    ]
