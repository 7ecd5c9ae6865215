"""Render the birds that teach the bundled models where a spread wing's tip is.

python scripts/render_training_birds.py OUT_DIR [--data DIR] [--count N]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.formats import load_labels, save_labels
from alula.media.images import read_image
from alula.synthetic.stills import render_stills

MARGIN, SMALLEST = 12, 130


def bird_free_parts(labels: Labels, count: int) -> list[np.ndarray]:
    """The widest strip beside the bird's box, from photos that leave room for one."""
    parts = []
    for row in np.random.default_rng(0).permutation(len(labels)):
        image = read_image(labels.images[labels.image_index[row]].path)
        x1, y1, x2, y2 = np.maximum(labels.boxes[row] + [-MARGIN, -MARGIN, MARGIN, MARGIN], 0).astype(int)
        strip = max(image[:, :x1], image[:, x2:], image[:y1], image[y2:], key=lambda part: min(part.shape[:2]))
        if min(strip.shape[:2]) >= SMALLEST:
            parts.append(strip.copy())
        if len(parts) == count:
            break
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--count", type=int, default=2500)
    args = parser.parse_args()
    backgrounds = bird_free_parts(load_labels(args.data / "birds/cub15_train.json"), args.count // 5)
    labels = render_stills(args.out / "images", args.count, backgrounds=backgrounds)
    # CUB marks the middle of whatever shows of a spread wing, so a covered centre is no example of a hidden wing.
    wings = np.isin(labels.skeleton.names, ["left_wing", "right_wing"])
    unclear = (labels.animal_class == "flying bird")[:, None] & wings & (labels.visibility == Visibility.OCCLUDED)
    labels.visibility[unclear], labels.keypoints[unclear] = Visibility.UNLABELLED, np.nan
    rounded = replace(labels, keypoints=labels.keypoints.round(1), boxes=labels.boxes.round(1), animal_class=None)
    save_labels(rounded, args.out / "renders_train.json", "coco")


if __name__ == "__main__":
    main()
