"""What `alula eval -o` writes: scores, COCO result lists and pictures."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alula.core.crops import crop_transforms, cut_crop
from alula.core.files import write_text
from alula.drawing.plots import plot_calibration
from alula.drawing.sheets import easy_to_hard, heatmap_sheet, side_by_side, worst_cases
from alula.formats import save_labels
from alula.media.images import write_image
from alula.media.sources import load_images
from alula.metrics.pck import mean_errors
from alula.pipeline.evaluate import Evaluation, summarise
from alula.runtime.estimator import Estimator


def save_evaluations(results: Sequence[Evaluation], folder: str | Path) -> None:
    """Write `scores.json`, `calibration.png`, `side-by-side.jpg`, and for each entry, files that bear its name."""
    folder = Path(folder)
    write_text(folder / "scores.json", json.dumps(summarise(results), indent=1))
    for result in results:
        save_labels(result.poses, folder / f"{result.name}.results.json", "coco-results")
    if not results[0].scores:  # a test set, without labels to draw
        return
    if tables := {result.name: table for result in results if (table := result.summary()["calibration"])}:
        plot_calibration(tables, folder / "calibration.png")
    side_by_side(results[0].truth, {result.name: result.keypoints for result in results}, folder / "side-by-side.jpg")
    for result in results:
        worst_cases(result.truth, result.keypoints, folder / f"{result.name}.worst.jpg")
        if result.model is not None:
            write_image(folder / f"{result.name}.heatmaps.jpg", _heatmaps(result, result.model.estimator))


def _heatmaps(result: Evaluation, estimator: Estimator) -> np.ndarray:
    """The maps of the easiest, the middle and the hardest animal, in their labelled boxes."""
    chosen = result.truth.select(easy_to_hard(mean_errors(result.truth, result.keypoints), 3))
    spec, sheets = estimator.card.preprocessing, {}
    for row, image in load_images([chosen.images[index] for index in chosen.image_index]):
        box = chosen.boxes[[row]]
        maps, confidence = estimator.heatmaps(image, box)[0], estimator.estimate(image, box)[1][0]
        maps = estimator.card.bumps(maps, confidence)
        captions = [f"{name} {value:.2f}" for name, value in zip(estimator.skeleton.names, confidence, strict=True)]
        sheets[row] = heatmap_sheet(cut_crop(image, crop_transforms(box, spec)[0], spec), maps, captions)
    return np.vstack([sheets[row] for row in sorted(sheets)])
