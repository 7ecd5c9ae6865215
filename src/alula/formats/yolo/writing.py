"""Writing a YOLO-pose data set."""

import re
from pathlib import Path

import numpy as np
import yaml

from alula.core.boxes import box_centres, box_sizes
from alula.core.labels import Labels, stated_sizes
from alula.core.skeleton import Skeleton
from alula.formats.frames import export_images, with_sizes
from alula.formats.output import new_folder
from alula.formats.yolo import label_file, require_sizes

_SIDE = re.compile(r"(?i:left|right|(?<![a-z])[lr](?![a-z]))|[a-z][LR](?![a-z])|^[LR][A-Z][a-z]")


def save_yolo(labels: Labels, folder: Path) -> None:
    """A data set with copies of the images."""
    labels = with_sizes(labels)
    require_sizes(labels.images)
    sizes = stated_sizes(labels.images)[labels.image_index]
    boxes = (labels.filled_boxes() / np.tile(sizes, 2)).clip(0, 1)
    triples = np.where(labels.placed[..., None], np.dstack([labels.keypoints / sizes[:, None], labels.visibility]), 0)
    names = labels.category
    if names is None:
        names = np.full(len(labels), labels.skeleton.category or labels.skeleton.name)
    kinds = names if labels.category_id is None else labels.category_id
    _, first, classes = np.unique(kinds, return_index=True, return_inverse=True)
    values = np.column_stack(
        [classes, box_centres(boxes), box_sizes(boxes), triples.reshape(-1, 3 * len(labels.skeleton))]
    )
    has_box = np.isfinite(boxes).all(1)
    splits = np.full(len(labels.images), "train", dtype=object)
    splits[labels.image_index] = "train" if labels.split is None else labels.split
    categories = dict(enumerate(names[first].tolist() or [labels.skeleton.name]))
    settings = {
        "train": "images/train",
        "val": f"images/{next((name for name in ('val', 'test') if name in splits), 'train')}",  # required
        **({"test": "images/test"} if "test" in splits else {}),
        "names": categories,
        "kpt_shape": [len(labels.skeleton), 3],
        # Without flip_idx, Ultralytics mirrors no image. With one that lacks a pair, it teaches swapped sides.
        **({"flip_idx": labels.skeleton.flip_order.tolist()} if _sides_are_paired(labels.skeleton) else {}),
        "kpt_names": {number: list(labels.skeleton.names) for number in categories},
    }
    with new_folder(folder):
        images = export_images(labels.images, [folder / "images" / name for name in splits], prefixed=True)
        for image, rows in zip(images, labels.rows_by_image(), strict=True):
            file = label_file(image.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            lines = (" ".join(f"{value:.9g}" for value in row) for row in values[rows[has_box[rows]]].tolist())
            file.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        # Last, so that a folder whose writing was killed is no data set.
        (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None), "utf-8")


def _sides_are_paired(skeleton: Skeleton) -> bool:
    """Whether there are left/right pairs, and no other keypoint's name suggests a side."""
    paired = {name for pair in skeleton.pairs for name in pair}
    others = [name for name in skeleton.names if name not in paired]
    without_sides = {name.lower().replace("l", "r") for name in others}  # paw_lf and paw_rf become one
    return bool(paired) and len(without_sides) == len(others) and not any(map(_SIDE.search, others))
