"""CPU seconds to write, read and check random 25-keypoint labels in each format, at two sizes."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.labels import ImageRef, Labels
from alula.core.skeleton import load_skeleton
from alula.formats import load_labels, save_labels
from alula.formats.assemble import assemble
from alula.media.images import write_image
from alula.training.checks import check_labels

FILES = {"dlc csv": "labels.csv", "dlc h5": "labels.h5"}
NAMES = ["coco", *FILES, "sleap", "yolo", "csv", "parquet"]


def random_labels(count: int, folder: Path) -> Labels:
    """Two animals in each of `count / 2` small photos."""
    write_image(folder / "photo.jpg", np.zeros((64, 64, 3), np.uint8))
    photo = (folder / "photo.jpg").read_bytes()
    images = [ImageRef(folder / f"{number}.jpg", width=64, height=64) for number in range(count // 2)]
    for image in images:
        image.path.write_bytes(photo)
    points = np.random.default_rng(0).uniform(0, 63, (count, 25, 2)).round(2)
    return assemble(load_skeleton("bird"), images, np.arange(count) // 2, points)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--formats", nargs="+", default=NAMES, choices=NAMES)
    arguments = parser.parse_args()
    print("| Animals | Format | Write, s | Read, s |\n|---|---|---|---|")
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            labels = random_labels(count, Path(folder))
            for name in arguments.formats:
                path, writing = timed(save_labels, labels, Path(folder, name, FILES.get(name, "")), name.split()[0])
                back, reading = timed(load_labels, path)
                assert len(back) == count
                print(f"| {count:,} | {name} | {writing:.1f} | {reading:.1f} |", flush=True)
            print(f"| {count:,} | `check_labels` | | {timed(check_labels, labels)[1]:.1f} |")


if __name__ == "__main__":
    main()
