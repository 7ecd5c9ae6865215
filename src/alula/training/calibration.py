"""Preparing a model to run in int8, from real crops, and measuring what int8 and bf16 cost it."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from alula.core.extras import require_train_extra

require_train_extra("Calibrating a model")

import numpy as np

from alula.core.arguments import as_path
from alula.core.crops import crop_transforms, cut_crop
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.skeleton import BUNDLED_MODELS, CARD
from alula.formats import load_labels
from alula.media.sources import load_images
from alula.metrics.pck import longer_sides, score_keypoints
from alula.metrics.truth import count_labels, without_guesses
from alula.nn.int8 import measure_ranges
from alula.runtime.card import GRAPH, WEIGHTS, Card, read_card, write_card
from alula.runtime.cpu import has_bf16
from alula.runtime.estimator import Estimator
from alula.runtime.folder import bundled_models
from alula.runtime.pytorch.graphs import load_graph
from alula.training.finish import card_scores
from alula.training.samples import usable

CROPS = 128
CHECKED = 1000
FEWEST_POINTS = 1000  # fewer cannot show a loss this small
TOLERATED_LOSS = 0.005  # of PCK@0.05
SCORES_NAME = "calibration in {}"  # in the card's `scores`, for each precision

log = logging.getLogger(__name__)


def calibrate(folder: str | Path, labels: str | Path, val: str | Path | None = None) -> dict[str, float]:
    """Prepare a model to run in int8 on the CPU, and measure what int8 and bf16 cost it. Only its card changes.

    int8 becomes the model's default if 1,000 points or more show that it costs under 0.005 of PCK@0.05. bf16 stops
    being a default if they show that it costs more. The card keeps the scores and their count.

    Args:
        folder: A model folder. A bundled model is never changed: copy its folder first.
        labels: Labels, or the folder of a `predict` run, to cut real crops from.
        val: Other labels to measure the cost on. By default, `labels`. A model's guesses are left out of both.

    Returns:
        PCK@0.05 under "f32", "int8" and, on a CPU that has bf16, "half".

    Raises:
        AlulaError: If the folder holds no model or a bundled one, or the labels have none of the model's keypoints.
    """
    folder = _own_model(as_path(folder, "folder"))
    card = read_card(folder)
    sample = _sample(as_path(labels, "labels"), card, CROPS)
    checked = _sample(as_path(val or labels, "val"), card, CHECKED)
    graph = load_graph(folder, flip_test=False)
    transforms = crop_transforms(sample.filled_boxes(), card.preprocessing)
    images = load_images([sample.images[index] for index in sample.image_index])
    crops = (cut_crop(image, transforms[row], card.preprocessing)[None] for row, image in images)
    card.int8_ranges, card.int8_default = measure_ranges(graph, graph.heatmaps.net, crops), False
    measures = _score_precisions(folder, card, checked)
    scores = {precision: each["pck@0.05"] for precision, each in measures.items()}

    count = count_labels(checked)
    if count.points < FEWEST_POINTS:
        log.warning("Too few labels to show a small loss: %s. It takes %s points", count, f"{FEWEST_POINTS:,}")
    else:
        card.int8_default = scores["f32"] - scores["int8"] < TOLERATED_LOSS
        if "half" in scores:
            card.bf16_default = scores["f32"] - scores["half"] < TOLERATED_LOSS
    card.scores |= {SCORES_NAME.format(precision): card_scores(each, count) for precision, each in measures.items()}
    write_card(card, folder)
    return scores


def _own_model(folder: Path) -> Path:
    if not (folder / CARD).is_file():
        if str(folder) not in bundled_models():
            raise AlulaError(f"{folder}: not a model folder, since it has no {CARD}")
        folder = BUNDLED_MODELS / folder
    if folder.resolve().is_relative_to(BUNDLED_MODELS.resolve()):
        raise AlulaError(f"{folder}: is a bundled model, which is never changed. Copy this folder, and calibrate that")
    return folder


def _score_precisions(folder: Path, card: Card, labels: Labels) -> dict[str, dict[str, float]]:
    """A copy of the model tries the new card, so that a failure leaves the user's as it was."""
    with TemporaryDirectory(prefix="alula-", ignore_cleanup_errors=True) as aside:
        trial = Path(aside)
        for name in (WEIGHTS, GRAPH):
            if (folder / name).is_file():
                shutil.copyfile(folder / name, trial / name)
        write_card(card, trial)
        precisions = ["f32", "half", "int8"] if has_bf16() else ["f32", "int8"]
        found = {precision: Estimator(trial, "cpu", precision).estimate_labelled(labels) for precision in precisions}
    return {precision: score_keypoints(labels, *found[precision]) for precision in precisions}


def _sample(source: Path, card: Card, count: int) -> Labels:
    labels = without_guesses(load_labels(source, card.skeleton))
    # A lone point without a box has no size to crop or to score by.
    rows = np.flatnonzero(usable(labels) & (longer_sides(labels) > 0))
    if not len(rows):
        raise AlulaError(f"{source}: has no labelled keypoint that the model knows")
    return labels.select(np.random.default_rng(0).permutation(rows)[:count])
