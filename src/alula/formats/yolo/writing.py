"""Writing a YOLO-pose data set."""

from pathlib import Path

import numpy as np
import yaml

from alula.core.boxes import box_centres, box_sizes
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.formats.frames import export_images, with_sizes
from alula.formats.output import new_folder
from alula.formats.yolo import label_file


def save_yolo(labels: Labels, folder: Path) -> None:
    """A data set with copies of the images. YOLO refuses what lies outside an image, so such points are left out."""
    labels = with_sizes(labels)
    for image in labels.images:
        if not (image.width and image.height):
            raise AlulaError(f"{image.path}: not found, and YOLO's positions need its size")
    labels = labels.select(np.isfinite(labels.filled_boxes()).all(1) & ~labels.is_crowd())
    sizes = _sizes(labels)
    points = labels.keypoints / sizes[:, None]
    inside = fits(labels)[..., None]
    triples = np.where(inside, np.dstack([points, labels.visibility]), 0).reshape(len(labels), 3 * points.shape[1])
    boxes = (labels.filled_boxes() / np.tile(sizes, 2)).clip(0, 1)
    names = labels.category
    if names is None:
        names = np.full(len(labels), labels.skeleton.category or labels.skeleton.name)
    kinds = names if labels.category_id is None else labels.category_id
    _, first, classes = np.unique(kinds, return_index=True, return_inverse=True)
    values = np.column_stack([classes, box_centres(boxes), box_sizes(boxes), triples])
    splits = np.full(len(labels.images), "train", dtype=object)
    splits[labels.image_index] = "train" if labels.split is None else labels.split
    categories = dict(enumerate(names[first].tolist() or [labels.skeleton.name]))
    settings = {
        "train": "images/train",
        "val": f"images/{next((name for name in ('val', 'test') if name in splits), 'train')}",  # required
        **({"test": "images/test"} if "test" in splits else {}),
        "names": categories,
        "kpt_shape": [len(labels.skeleton), 3],
        "flip_idx": labels.skeleton.flip_order.tolist(),
        "kpt_names": {number: list(labels.skeleton.names) for number in categories},
    }
    with new_folder(folder):
        (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None), "utf-8")
        images = export_images(labels.images, [folder / "images" / name for name in splits], prefixed=True)
        for image, rows in zip(images, labels.rows_by_image(), strict=True):
            file = label_file(image.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(" ".join(f"{v:.9g}" for v in row) + "\n" for row in values[rows].tolist()), "utf-8")


def fits(labels: Labels) -> np.ndarray:
    """(N, K) whether a point is within the 1% around its image that YOLO accepts. Images must have sizes."""
    return (np.abs(labels.keypoints / _sizes(labels)[:, None] - 0.5) <= 0.51).all(-1)


def _sizes(labels: Labels) -> np.ndarray:
    return np.array([(image.width, image.height) for image in labels.images], float).reshape(-1, 2)[labels.image_index]
