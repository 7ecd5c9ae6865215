"""The bundled bird models beyond their headline scores: field conditions, flight, rare keypoints and empty boxes.

python benchmarks/bird_models.py [MODEL...] [--data DIR] [--sheet FILE]
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import alula
from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.labels import Labels
from alula.core.poses import Visibility
from alula.drawing.sheets import label_sheet
from alula.media.sources import load_images
from alula.metrics.pck import longer_sides, pck, relative_errors
from alula.runtime.estimator import Estimator
from alula.training.augment import background_box

# A condition gives the changed image, its box, and the factor by which it scaled both.
Condition = Callable[[np.ndarray, np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray, float]]


def small(image, box, rng):
    scale = 64 / box_sizes(box).max()
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), (box + 0.5) * scale - 0.5, scale


def blurred(image, box, rng):
    half, angle = round(0.04 * box_sizes(box).max()), rng.uniform(0, np.pi)
    step = np.round(half * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    kernel = cv2.line(np.zeros((2 * half + 1,) * 2, np.float32), (half - step).tolist(), (half + step).tolist(), 1)
    return cv2.filter2D(image, -1, kernel / kernel.sum()), box, 1.0


def noisy(image, box, rng):
    return (image + rng.normal(0, 25, image.shape)).clip(0, 255).astype(np.uint8), box, 1.0


def grey(image, box, rng):
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), box, 1.0


def dark(image, box, rng):
    return (30 + 110 * (image / 255) ** 2.5).astype(np.uint8), box, 1.0


def occluded(image, box, rng):
    side = box_sizes(box).max()
    middle, angle = box_centres(box) + rng.uniform(-0.25, 0.25, 2) * box_sizes(box), rng.uniform(0, np.pi)
    ends = [(middle + way * side * np.array([np.cos(angle), np.sin(angle)])).astype(int).tolist() for way in (-1, 1)]
    return cv2.line(image.copy(), *ends, (85, 65, 40), round(0.12 * side)), box, 1.0


def cut_off(image, box, rng):
    edge = box[2] - 0.25 * box_sizes(box)[0]
    return image[:, : round(edge)], np.array([*box[:2], edge, box[3]]), 1.0


def loose(image, box, rng):
    return image, boxes_from(box_centres(box) + rng.uniform(-0.1, 0.1, 2) * box_sizes(box), 1.4 * box_sizes(box)), 1.0


CONDITIONS: dict[str, Condition] = {
    "clean": lambda image, box, rng: (image, box, 1.0),
    **{condition.__name__: condition for condition in (small, blurred, noisy, grey, dark, occluded, cut_off, loose)},
}


def field_conditions(estimator: Estimator, labels: Labels, images: list[np.ndarray]) -> None:
    for name, condition in CONDITIONS.items():
        rng = np.random.default_rng(0)
        changed, boxes, scales = zip(*map(condition, images, labels.boxes, [rng] * len(images)), strict=True)
        found, _ = estimator.estimate_many(changed, np.array(boxes)[:, None])
        found = (found + 0.5) / np.array(scales)[:, None, None] - 0.5
        edges = np.array([image.shape[1] / scale for image, scale in zip(changed, scales, strict=True)])
        truth = np.where(labels.keypoints[..., :1] <= edges[:, None, None], labels.keypoints, np.nan)
        print(f"  {name}:", *(f"{pck(found, truth, longer_sides(labels), limit):.3f}" for limit in (0.05, 0.1)))


def flight(labels: Labels, found: np.ndarray) -> np.ndarray:
    """Print how often a wingtip lies beyond the labelled wing centre, seen from the back. Returns the rows used."""
    wings = json.loads(Path(__file__).with_name("spread_wing_val.json").read_text(encoding="utf-8"))["wings"]
    sides = [wings.get(str(labels.images[index].id), []) for index in labels.image_index]
    rows, beyond = np.flatnonzero([len(spread) for spread in sides]), []
    for row in rows:
        for side in sides[row]:
            back, centre, tip = labels.skeleton.indices(["back", f"{side}_wing", f"{side}_wingtip"])
            points = np.where(np.isnan(labels.keypoints[row]), found[row], labels.keypoints[row])
            beyond.append((points[tip] - points[centre]) @ (points[centre] - points[back]) > 0)
    flying = labels.select(rows)
    scores = (f"{pck(found[rows], flying.keypoints, longer_sides(flying), limit):.3f}" for limit in (0.05, 0.1))
    print("  flying:", *scores, f"\n  wingtip beyond the wing's centre: {sum(beyond)} of {len(beyond)}")
    return rows


def honesty(estimator: Estimator, labels: Labels, images: list[np.ndarray], found, confidence) -> None:
    near = (abs(confidence - 0.9) < 0.05) & (labels.visibility != Visibility.UNLABELLED)
    errors = relative_errors(found, labels.keypoints, longer_sides(labels))[near]
    print(
        "  scored 0.85 to 0.95, visible and within 0.05 and 0.1:", *(f"{(errors < e).mean():.3f}" for e in (0.05, 0.1))
    )
    rng, empty = np.random.default_rng(0), []
    for image, box in zip(images, labels.boxes, strict=True):
        if (free := background_box(image, box[None], rng)) is not None:
            inner = boxes_from(box_centres(free), box_sizes(free) / estimator.card.preprocessing.padding)
            empty.append(estimator.estimate(image, inner[None])[1].max())
    print(f"  background boxes with a point over 0.5: {sum(np.array(empty) > 0.5)} of {len(empty)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["bird", "bird-large"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--sheet", type=Path, help="draw the last model's birds in flight")
    arguments = parser.parse_args()
    cub, aves = (alula.load_labels(arguments.data / f"birds/{name}_val.json", "bird") for name in ("cub15", "aves18"))
    images = [image for _, image in load_images([cub.images[index] for index in cub.image_index])]
    rare = np.isnan(cub.keypoints).all((0, 2))
    for name in arguments.models:
        estimator = alula.load(name).estimator
        print(f"{name} on {estimator.description}; PCK@0.05 and PCK@0.1")
        found = estimator.estimate_labelled(aves)[0]
        print(f"  Aves' own {rare.sum()}: {pck(found[:, rare], aves.keypoints[:, rare], longer_sides(aves), 0.05):.3f}")
        found, confidence = estimator.estimate_labelled(cub)
        rows = flight(cub, found)
        honesty(estimator, cub, images, found, confidence)
        field_conditions(estimator, cub, images)
        if arguments.sheet:
            shown = np.where(confidence[..., None] >= 0.3, found, np.nan)
            label_sheet(replace(cub, keypoints=shown), rows[:36], arguments.sheet)


if __name__ == "__main__":
    main()
