"""Accuracy on real photos and footage, with default settings.

    python benchmarks/field.py                     # the whole table
    python benchmarks/field.py clips --sheets DIR  # one part, with a contact sheet of each clip's poses
    python benchmarks/field.py photos --split train

The clips and the `val` photos are for measuring only. Choose settings on `--split train`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from field_clips import Row, measure_clips

import alula
from alula.core.boxes import box_iou, box_sizes
from alula.media.sources import load_images
from alula.tracking.assignment import cheapest_pairs

MIN_SIZE, MIN_IOU, CROWD = 32, 0.5, 3


def photos(args: argparse.Namespace) -> Iterator[Row]:
    labels = alula.load_labels(args.data / f"field/photos/birds_{args.split}.json")
    model = alula.load(args.model, detector=args.detector)
    rows_by_image, hit, reported = labels.rows_by_image(), np.zeros(len(labels), bool), 0
    for position, image in load_images(labels.images):
        rows, boxes = rows_by_image[position], model.predict(image).boxes
        for row, _ in cheapest_pairs(1 - box_iou(labels.boxes[rows], boxes), 1 - MIN_IOU):
            hit[rows[row]] = True
        reported += len(boxes)
    counted = box_sizes(labels.boxes).max(1) >= MIN_SIZE
    crowded = counted & (np.bincount(labels.image_index)[labels.image_index] >= CROWD)
    yield Row(f"Photos: recall of {counted.sum()} birds of {MIN_SIZE} px or more", f"{hit[counted].mean():.3f}", "0.80")
    yield Row(f"Photos: precision over {reported} boxes", f"{hit.sum() / max(reported, 1):.3f}", "0.87")
    yield Row(f"Photos with {CROWD} birds or more: recall of {crowded.sum()}", f"{hit[crowded].mean():.3f}", "0.70")
    yield Row("`thrush.jpg`: birds", str(len(model.predict(args.data / "media/thrush.jpg"))), "1")


def clips(args: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        options = alula.Options(model=args.model, detector=args.detector, render=False, fps=30)  # for numbered frames
        yield from measure_clips(args.data / "field/clips", Path(folder), options, args.sheets, args.only)


def people(args: argparse.Namespace) -> Iterator[Row]:
    [labels] = (args.data / "people/coco/annotations").glob("*.json")
    scores = alula.evaluate(labels, ["person"], detect=True)[0].summary()
    yield Row("`person` on COCO with the detector: PCK@0.1", f"{scores['pck@0.1']:.3f}", "0.72")
    yield Row(f"The same: people missed, of {scores['animals']}", str(scores["animals"] - scores["found"]), "10")


def cub(args: argparse.Namespace) -> Iterator[Row]:
    [result] = alula.evaluate(args.data / "birds/cub15_val.json", [args.model])
    yield Row("CUB, in labelled boxes: PCK@0.05", f"{result.scores['pck@0.05']:.3f}", "0.91")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (photos, clips, people, cub)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="bird")
    parser.add_argument("--detector", help="for the birds, such as bird-detector")
    parser.add_argument("--split", choices=["val", "train"], default="val", help="of the photos")
    parser.add_argument("--only", nargs="+", help="clips, by the starts of their names")
    parser.add_argument("--sheets", type=Path, help="a folder for the clips' contact sheets")
    arguments = parser.parse_args()
    print("| With default settings | Measured | Target |\n|---|---|---|")
    for name in [arguments.part] if arguments.part else parts:
        for row in parts[name](arguments):
            print(f"| {' | '.join(row)} |", flush=True)
