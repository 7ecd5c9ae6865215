"""Join CUB's labels of spread-wing training photos with our model-labelled wingtips, as a COCO file."""

import argparse
import json
from pathlib import Path

import numpy as np

from alula import load_labels, save_labels
from alula.core.poses import Visibility
from alula.formats.grouping import keep_animals

WINGTIPS = Path(__file__).with_name("flight_wingtips.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cub", type=Path, help="CUB's training labels")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    tips = json.loads(WINGTIPS.read_text(encoding="utf-8"))["wingtips"]
    labels = load_labels(arguments.cub, "bird")
    ids = [str(labels.images[index].id) for index in labels.image_index]
    for row, image in enumerate(ids):
        for name, point in tips.get(image, {}).items():
            if point:
                column = labels.skeleton.names.index(name)
                labels.keypoints[row, column], labels.visibility[row, column] = point, Visibility.VISIBLE
    save_labels(keep_animals(labels, np.isin(ids, list(tips))), arguments.out, "coco")


if __name__ == "__main__":
    main()
