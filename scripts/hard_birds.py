"""Write our model-labelled waders, and birds from behind, head down or in flight, as two COCO files.

The photos are not part of Alula. Give the folder of each set:

    --yolov4    darknet/firstlayer/data/obj of github.com/xuan-jun/yolov4-tiny-bird-detector, at commit e7e44f78
    --birds525  valid of github.com/Sparcraps/Gob-Game-of-Bird, at commit ac2f7ddc (Piosenka's BIRDS 525)
    --field     the training photos of "Drones and birds" on Roboflow Universe (CC BY 4.0), as in field/photos/train

The first two are web photos under no stated licence, so weights that are trained on them are for research only.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from alula import ImageRef, Labels, Visibility, load_skeleton, save_labels
from alula.formats.assemble import assemble

BIRDS = Path(__file__).with_name("hard_birds.json")
SETS = ("yolov4", "birds525", "field")


def as_labels(birds: list[dict], folders: dict[str, Path]) -> Labels:
    """Each bird's kind is its `animal_class`."""
    skeleton = load_skeleton("bird")
    paths = [folders[bird["set"]] / bird["photo"] for bird in birds]
    photos = list(dict.fromkeys(paths))
    keypoints = np.full((len(birds), len(skeleton), 2), np.nan)
    visibility = np.full(keypoints.shape[:2], Visibility.UNLABELLED)
    for row, bird in enumerate(birds):
        for name, point in bird["points"].items():
            column = skeleton.names.index(name)
            keypoints[row, column] = point or np.nan
            visibility[row, column] = Visibility.VISIBLE if point else Visibility.HIDDEN
    images, index = [ImageRef(photo.absolute()) for photo in photos], [photos.index(path) for path in paths]
    boxes, kinds = [bird["box"] for bird in birds], [bird["kind"] for bird in birds]
    return assemble(skeleton, images, index, keypoints, visibility, boxes, animal_class=kinds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a folder for hard_train.json and hard_val.json")
    for name in SETS:
        parser.add_argument(f"--{name}", type=Path, required=True)
    arguments = parser.parse_args()
    birds = json.loads(BIRDS.read_text(encoding="utf-8"))["birds"]
    for split in ("train", "val"):
        labels = as_labels([bird for bird in birds if bird["split"] == split], vars(arguments))
        save_labels(labels, arguments.out / f"hard_{split}.json", "coco")


if __name__ == "__main__":
    main()
