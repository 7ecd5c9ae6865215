"""What `alula eval -o` writes: scores, COCO result lists and pictures."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from alula.core.arguments import as_path
from alula.core.crops import crop_transforms, cut_crop
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.ownership import OutputFolder, staged
from alula.drawing.plots import plot_calibration
from alula.drawing.sheets import easy_to_hard, heatmap_sheet, side_by_side, worst_cases
from alula.formats import save_labels
from alula.media.images import write_image
from alula.media.sources import load_images
from alula.metrics.pck import mean_errors
from alula.pipeline.evaluate import Evaluation, summarise
from alula.runtime.estimator import Estimator

SCORES, CALIBRATION, SIDE_BY_SIDE = "scores.json", "calibration.png", "side-by-side.jpg"
RESULTS, WORST, HEATMAPS = ".results.json", ".worst.jpg", ".heatmaps.jpg"  # each follows an entry's name


def save_evaluations(results: Evaluation | Sequence[Evaluation], folder: str | Path) -> None:
    """Write scores, COCO result lists and pictures of the errors into a folder.

    The files are `scores.json`, `calibration.png`, `side-by-side.jpg` and, for each entry, `NAME.results.json`,
    `NAME.worst.jpg` and `NAME.heatmaps.jpg`. Those of an earlier evaluation are replaced.

    Args:
        results: What `evaluate` returned, or one entry of it.
        folder: Where to write. It may hold other files.

    Raises:
        AlulaError: If one of these names is taken by a file that Alula did not write. Nothing is written then.
    """
    entries = list(results) if isinstance(results, Iterable) else [results]
    if not entries or not all(isinstance(entry, Evaluation) for entry in entries):
        raise AlulaError("`results` must be what `evaluate` returned")
    files = open_output(as_path(folder, "folder"), [entry.name for entry in entries])
    with staged(files) as aside:
        _write_files(entries, aside)
        outdated = [name for name in _file_names(entry.name for entry in entries) if not (aside / name).exists()]
    files.remove(outdated)


def open_output(folder: Path, entries: Iterable[str]) -> OutputFolder:
    """The folder for the entries of these names. Raises if saving them would replace a user's file."""
    files = OutputFolder(folder)
    files.require_free(_file_names(entries))
    return files


def _file_names(entries: Iterable[str]) -> list[str]:
    own = [entry + suffix for entry in entries for suffix in (RESULTS, WORST, HEATMAPS)]
    return [SCORES, CALIBRATION, SIDE_BY_SIDE, *own]


def _write_files(results: Sequence[Evaluation], folder: Path) -> None:
    write_text(folder / SCORES, json.dumps(summarise(results), indent=1))
    for result in results:
        save_labels(result.poses, folder / (result.name + RESULTS), "coco-results")
    if not results[0].scores:  # a test set, without labels to draw
        return
    if tables := {result.name: table for result in results if (table := result.summary()["calibration"])}:
        plot_calibration(tables, folder / CALIBRATION)
    side_by_side(results[0].truth, {result.name: result.keypoints for result in results}, folder / SIDE_BY_SIDE)
    for result in results:
        worst_cases(result.truth, result.keypoints, folder / (result.name + WORST))
        if result.model is not None:
            write_image(folder / (result.name + HEATMAPS), _heatmaps(result, result.model.estimator))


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
