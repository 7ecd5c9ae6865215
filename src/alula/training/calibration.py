"""Preparing a model to run in int8, from real crops, and measuring what int8 and bf16 cost it."""

from pathlib import Path

from alula.core.extras import require_train_extra

require_train_extra("Calibrating a model")

import numpy as np

from alula.core.crops import crop_transforms, cut_crop
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.formats import load_labels
from alula.media.sources import load_images
from alula.metrics.pck import score_keypoints
from alula.nn.int8 import measure_ranges
from alula.runtime.card import read_card, write_card
from alula.runtime.cpu import has_bf16
from alula.runtime.estimator import Estimator
from alula.runtime.pytorch.graphs import load_graph
from alula.training.samples import usable

CROPS = 128
CHECKED = 1000
FEWEST_POINTS = 1000  # fewer cannot show a loss this small
TOLERATED_LOSS = 0.005  # of PCK@0.05


def calibrate(folder: str | Path, labels: str | Path, val: str | Path | None = None) -> dict[str, float]:
    """Record int8 ranges in the model's card, and return its PCK@0.05 on `val` (or `labels`) at each precision.

    int8 becomes the model's default only if enough points show that it costs under `TOLERATED_LOSS`.
    bf16 stops being a default if they show that it costs more. "half" is in the result only on a CPU that has bf16.
    """
    folder = Path(folder)
    card, graph = read_card(folder), load_graph(folder, flip_test=False)
    sample = _sample(load_labels(labels, card.skeleton), CROPS, labels)
    checked = _sample(load_labels(val or labels, card.skeleton), CHECKED, val or labels)
    transforms = crop_transforms(sample.filled_boxes(), card.preprocessing)
    images = load_images([sample.images[index] for index in sample.image_index])
    crops = (cut_crop(image, transforms[row], card.preprocessing)[None] for row, image in images)
    card.int8_ranges, card.int8_default = measure_ranges(graph, graph.heatmaps.net, crops), False
    write_card(card, folder)
    scores = {
        precision: score_keypoints(checked, *Estimator(folder, "cpu", precision).estimate_labelled(checked))["pck@0.05"]
        for precision in ("f32", *["half"] * has_bf16(), "int8")
    }
    enough = np.isfinite(checked.keypoints[..., 0]).sum() >= FEWEST_POINTS
    card.int8_default = bool(enough and scores["f32"] - scores["int8"] < TOLERATED_LOSS)
    if enough and "half" in scores:
        card.bf16_default = scores["f32"] - scores["half"] < TOLERATED_LOSS
    write_card(card, folder)
    return scores


def _sample(labels: Labels, count: int, source: object) -> Labels:
    rows = np.flatnonzero(usable(labels))
    if not len(rows):
        raise AlulaError(f"{source}: has no labelled keypoint that the model knows")
    return labels.select(np.random.default_rng(0).permutation(rows)[:count])
