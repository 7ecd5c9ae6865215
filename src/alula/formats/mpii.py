"""MPII, as JSON records or its original .mat file, and Animal Kingdom's records, which copy that JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_around, boxes_from
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import load_skeleton
from alula.formats.assemble import assemble, unnamed_skeleton
from alula.formats.jsonfile import Record, as_records, write_json
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate, relative_name

_UNIT = 200  # pixels to one `scale`
_HEAD_SHARE = 0.6  # PCKh's head size, as a share of the head box's diagonal
_HEADS_PER_BOX = 8  # MPII derives `scale` from the head size, so the head size follows from `scale`
_ANIMAL_FIELDS = ("animal", "animal_class", "animal_subclass", "animal_parent_class")


def load_records(file: LabelFile) -> Labels:
    """Labels from a list with `image`, `joints`, `joints_vis`, `center` and `scale` for each animal."""
    records, folders = file.json, file.folders
    count = len(records[0].get("joints", range(16)))  # MPII's test set has no joints
    points = np.array([record.get("joints", [[-1, -1]] * count) for record in records], dtype=float)[..., :2]
    flags = np.array([record.get("joints_vis", [0] * count) for record in records], float).reshape(points.shape[:2]) > 0
    if count == 16:
        return _people(records, points, np.where(flags, Visibility.VISIBLE, Visibility.UNLABELLED), folders)
    skeleton = load_skeleton("animal-kingdom") if count == 23 else unnamed_skeleton(count, file.skeleton, file.path)
    visibility = np.select([flags, (points > 0).all(-1)], [Visibility.VISIBLE, Visibility.OCCLUDED], Visibility.HIDDEN)
    boxes = boxes_around(np.where(flags[..., None], points, np.nan))
    columns: dict[str, Any] = {
        key: [record.get(key, "") for record in records] for key in _ANIMAL_FIELDS if key in records[0]
    }
    # Each video's frames have a folder of their own.
    images, index = _images([r | {"video": Path(r["image"]).parent.name or None} for r in records], folders)
    return assemble(skeleton, images, index, points, visibility, boxes, **columns)


def parse_release(release: Record, folders: Sequence[Path]) -> Labels:
    """Labels from the `RELEASE` structure of mpii_human_pose_v1_u12_1.mat. `split` tells its test set."""
    records, points, visibility = [], [], []
    for number, entry in enumerate(_listed(release["annolist"])):
        video = np.ravel(entry.get("vididx", []))
        for person in _listed(entry.get("annorect")):
            if not np.size(person.get("scale", [])) or not isinstance(person.get("objpos"), dict):
                continue
            records.append(
                {
                    "image": entry["image"]["name"],
                    "video": str(video[0]) if video.size else None,
                    "center": (person["objpos"]["x"], person["objpos"]["y"]),
                    "scale": person["scale"],
                    "split": "train" if np.ravel(release["img_train"])[number] else "test",
                }
            )
            if np.size(person.get("x1", [])):
                diagonal = np.hypot(float(person["x2"]) - person["x1"], float(person["y2"]) - person["y1"])
                records[-1]["head_size"] = _HEAD_SHARE * diagonal
            points.append(np.full((16, 2), np.nan))
            visibility.append(np.full(16, Visibility.VISIBLE))
            for joint in (joint for group in _listed(person.get("annopoints")) for joint in _listed(group["point"])):
                points[-1][int(joint["id"])] = joint["x"], joint["y"]
                if str(joint.get("is_visible")) in ("0", "0.0", "False"):  # the head's points leave it empty
                    visibility[-1][int(joint["id"])] = Visibility.OCCLUDED
    labels = _people(records, np.array(points), np.array(visibility), folders)
    labels.split = np.array([record["split"] for record in records])
    return labels


def save_animal_kingdom(labels: Labels, path: Path) -> None:
    """Write Animal Kingdom's own list of records. It names no keypoints, so their order is fixed."""
    from alula.formats.frames import with_image_files

    skeleton = load_skeleton("animal-kingdom")
    if (skeleton.indices(labels.skeleton.names) < 0).any():
        raise AlulaError(f"{path}: Animal Kingdom's format holds only the keypoints of the animal-kingdom skeleton")
    labels = with_image_files(labels.renamed(skeleton), path, always=True)
    seen = labels.visibility == Visibility.VISIBLE
    boxes = np.nan_to_num(boxes_around(np.where(seen[..., None], labels.keypoints, np.nan)))
    columns = {
        "image": [relative_name(labels.images[position].path, path.parent) for position in labels.image_index],
        **{name: column.tolist() for name, column in labels.extras.items() if name in _ANIMAL_FIELDS},
        "joints_vis": seen.astype(int).tolist(),
        "joints": np.nan_to_num(labels.keypoints, nan=-1).tolist(),
        "scale": (box_sizes(boxes).max(1) / _UNIT).tolist(),
        "center": box_centres(boxes).tolist(),
    }
    write_json(as_records(columns), path)


def _people(records: list[Record], points: np.ndarray, visibility: np.ndarray, folders: Sequence[Path]) -> Labels:
    """MPII counts pixels from 1. Its boxes are moved down, as is usual, so that they hold the feet."""
    scale = np.array([record["scale"] for record in records], dtype=float)
    centres = np.array([record["center"] for record in records], dtype=float) + scale[:, None] * [0, 15] - 1
    heads = [
        record.get("head_size", _UNIT * size / _HEADS_PER_BOX) for record, size in zip(records, scale, strict=True)
    ]
    images, index = _images(records, folders)
    boxes = boxes_from(centres, _UNIT * scale[:, None])
    return assemble(
        load_skeleton("mpii"),
        images,
        index,
        points - 1,
        visibility,
        boxes,
        head_size=np.array(heads, float),
    )


def _images(records: list[Record], folders: Sequence[Path]) -> tuple[list[ImageRef], list[int]]:
    videos = {record["image"]: record.get("video") for record in records}
    places = {name: place for place, name in enumerate(videos)}
    paths = locate(list(videos), folders)
    images = [ImageRef(path, video=video) for path, video in zip(paths, videos.values(), strict=True)]
    return images, [places[record["image"]] for record in records]


def _listed(structure: Any) -> list[Record]:
    """MATLAB structures arrive as a dict if there is one, a list if several, and an empty array if none."""
    return [structure] if isinstance(structure, dict) else structure if isinstance(structure, list) else []
