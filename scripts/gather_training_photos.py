"""Gather what the bundled models learn from into one folder, as COCO files for `outline_animals.py`.

The photos are not part of Alula. Give the folder of each set, from these repositories on github.com:

    --yolov4       darknet/firstlayer/data/obj of xuan-jun/yolov4-tiny-bird-detector
    --birds525     valid of Sparcraps/Gob-Game-of-Bird
    --fifty        kaggle_data/bird-fifty of jaeyow/bird-species-embedding-model
    --shore        birdsclassification-main/src/database of haboub4500/Birds-Classification-and-detection
    --backgrounds  ajschumacher/imagen, and EliSchwartz/imagenet-sample-images

They are web photos under no stated licence, so weights that are trained on them are for research only.
Photos that look like one that is used for measuring are left out. `*_tune.json` is held out, to choose settings on.
"""

import argparse
import json
import re
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from hard_birds import BIRDS, as_labels

from alula import Labels, load_labels, save_labels
from alula.formats.grouping import split_images
from alula.media.images import read_image, resize
from alula.media.sources import load_images

SAME_PHOTO = 0.85  # the correlation of two thumbnails
TUNING = {"cub": 250, "lsp": 150, "field": 170}  # photos
# ImageNet's numbers for kinds of birds, and for scenes and things that often have one in them.
BIRD_NUMBERS = [(1503061, 1622779), (1795545, 1860187), (2002556, 2058221), (2843684, 2843684), (4275548, 4275548)]


@dataclass
class Photo:
    path: Path
    longest_side: int  # as it is stored
    boxes: list[list[float]] | None = field(default_factory=list)  # x, y, width, height as shares; None: unknown


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Only its detail, since all skies are alike."""
    grey = cv2.resize(image, (20, 20), interpolation=cv2.INTER_AREA).mean(-1, np.float32)
    detail = cv2.Laplacian(grey, -1)[1:-1, 1:-1].ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


def measured_thumbnails(sets: Iterable[Labels]) -> np.ndarray:
    """Of each photo and each animal in it, since some sets hold only crops."""
    views = []
    for labels in sets:
        rows = labels.rows_by_image()
        for index, image in load_images(labels.images):
            crops = [image[y1:y2, x1:x2] for x1, y1, x2, y2 in labels.boxes[rows[index]].clip(0).astype(int)]
            large = [crop for crop in crops if min(crop.shape[:2]) >= 64]
            views += [thumbnail(view) for each in (image, *large) for view in (each, cv2.flip(each, 1))]
    return np.array(views)


def write_photos(photos: list[Photo], out: Path, name: str, measured: np.ndarray) -> None:
    """Small copies of the photos, and a COCO file of their boxes."""
    (out / name).mkdir(parents=True, exist_ok=True)

    def store(number: int, photo: Photo) -> dict | None:
        image = read_image(photo.path)
        if (measured @ thumbnail(image)).max() > SAME_PHOTO:
            return None
        size = np.array(image.shape[1::-1])
        width, height = (size * min(photo.longest_side / size.max(), 1)).round().astype(int).tolist()
        small, file = cv2.cvtColor(resize(image, (width, height)), cv2.COLOR_RGB2BGR), f"{name}/{number}.webp"
        cv2.imwrite(str(out / file), small, [cv2.IMWRITE_WEBP_QUALITY, 65])
        return {"id": number, "file_name": file, "width": width, "height": height, "unlabelled": photo.boxes is None}

    with ThreadPoolExecutor() as pool:
        images = [image for image in pool.map(store, range(len(photos)), photos) if image]
    boxes = [
        (image["id"], np.multiply(box, [image["width"], image["height"]] * 2).round(1).tolist())
        for image in images
        for box in photos[image["id"]].boxes or []
    ]
    animals = [{"id": row, "image_id": image, "category_id": 1, "bbox": box} for row, (image, box) in enumerate(boxes)]
    data = {"images": images, "annotations": animals, "categories": [{"id": 1, "name": "bird"}]}
    (out / f"{name}_boxes.json").write_text(json.dumps(data), encoding="utf-8")
    print(f"{name}: {len(images)} of {len(photos)} photos")


def write_labelled(labels: Labels, out: Path, name: str, folder: str) -> None:
    """The labels with their photos in `folder`, which files that share photos also share."""
    (out / folder).mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(labels.images):
        copy = out / folder / f"{image.path.parent.name}-{image.path.name}"
        labels.images[index] = replace(image, path=shutil.copyfile(image.path, copy))
    save_labels(labels, out / f"{name}.json", "coco")


def hold_out(labels: Labels, out: Path, name: str, needed: Iterable[Path] = ()) -> Labels:
    """Write some photos to tune on, but none that another file `needed` for training. Returns the others."""
    taken = {path.resolve() for path in needed}
    free = [index for index, image in enumerate(labels.images) if image.path.resolve() not in taken]
    held = np.isin(np.arange(len(labels.images)), np.random.default_rng(0).permutation(free)[: TUNING[name]])
    parts = dict(split_images(labels, np.where(held, "tune", "train").tolist()))
    write_labelled(parts["tune"], out, f"{name}_tune", "tune")
    return parts["train"]


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))


def yolo_boxes(photo: Path) -> list[list[float]] | None:
    rows = np.array(photo.with_suffix(".txt").read_text(encoding="utf-8").split(), float).reshape(-1, 5)
    return np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 3:]]).tolist() or None


def may_show_a_bird(photo: Path) -> bool:
    found = re.match(r"n(\d{8})", photo.name)
    return not found or any(first <= int(found[1]) <= last for first, last in BIRD_NUMBERS)


def boxed_photos(labels: Labels) -> list[Photo]:
    photos = []
    for image, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        corners = labels.boxes[rows]
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]) / ([image.width, image.height] * 2)
        photos.append(Photo(image.path, image.width, boxes.tolist()))
    return photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--flight", type=Path, required=True, help="the file that flight_labels.py wrote")
    parser.add_argument("--backgrounds", type=Path, nargs="+", required=True)
    for name in ("yolov4", "birds525", "fifty", "shore"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    args = parser.parse_args()
    out, birds, scenes = args.out, args.data / "birds", args.data / "field/photos"

    folders = {"yolov4": args.yolov4, "birds525": args.birds525, "field": scenes / "train"}
    hard = json.loads(BIRDS.read_text(encoding="utf-8"))["birds"]
    hard_train, hard_val = (as_labels([b for b in hard if b["split"] == split], folders) for split in ("train", "val"))
    aves, flight = load_labels(birds / "aves18_train.json"), load_labels(args.flight)
    needed = [image.path for labels in (aves, flight, hard_train) for image in labels.images]
    write_labelled(hold_out(load_labels(birds / "cub15_train.json"), out, "cub", needed), out, "cub_boxes", "cub")
    write_labelled(hold_out(load_labels(args.data / "people/lspet/train.json"), out, "lsp"), out, "lsp_boxes", "lsp")
    scene_labels = load_labels(scenes / "birds_train.json")
    hold_out(scene_labels, out, "field", needed)  # its photos then count among those that are measured on
    for name, labels, folder in (("aves", aves, "cub"), ("flight", flight, "cub"), ("hard", hard_train, "hard")):
        write_labelled(labels, out, f"{name}_boxes", folder)

    held_out = [birds / "cub15_val.json", scenes / "birds_val.json", out / "field_tune.json"]
    measured = measured_thumbnails([hard_val, *map(load_labels, held_out)])
    write_photos(boxed_photos(scene_labels), out, "field", measured)
    web = [Photo(path, 416, yolo_boxes(path)) for path in photos_in(args.yolov4)]
    web += [Photo(path, 416, None) for path in photos_in(args.shore)]
    web += [Photo(path, 400) for each in args.backgrounds for path in photos_in(each) if not may_show_a_bird(path)]
    write_photos(web, out, "web", measured)
    portraits = [*photos_in(args.birds525), *photos_in(args.fifty)[::2]]  # the second has many of each species
    write_photos([Photo(path, 224, None) for path in portraits], out, "portraits", measured)


if __name__ == "__main__":
    main()
