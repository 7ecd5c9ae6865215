"""`alula.train_detector`: from boxes to a detector's folder."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from alula.core.extras import require_train_extra

require_train_extra("Training", "accelerate")

import numpy as np

from alula.core.arguments import as_list, as_path
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.labels import Labels
from alula.core.ownership import staged
from alula.drawing.plots import plot_curves
from alula.media.images import resize
from alula.media.sources import load_images
from alula.nn.detector import PRETRAINED, STRIDES, SceneDetector, SceneDetectorGraph
from alula.nn.int8 import measure_ranges
from alula.runtime.card import DETECTOR_CARD, WEIGHTS, DetectorCard, read_detector_card, write_card
from alula.runtime.devices import choose_device, describe_device
from alula.runtime.folder import find_detector
from alula.runtime.graph_file import detector_graph_file
from alula.runtime.pytorch.weights import load_weights, make_detector_graph, write_tensors
from alula.training.detector_task import DetectorTask
from alula.training.finish import shared_recipe
from alula.training.loop import fit
from alula.training.pretrained import load_backbone
from alula.training.processes import Processes
from alula.training.recipe import Recipe, load_plan
from alula.training.run_folder import CHECKPOINT, CURVES, HISTORY, RunFolder
from alula.training.samples import join
from alula.training.sources import LabelSource, read_files

_CALIBRATION_IMAGES = 32

log = logging.getLogger(__name__)


def train_detector(
    labels: LabelSource | Sequence[LabelSource],
    out: str | Path,
    recipe: str | Path = "detector",
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    **settings: Any,
) -> DetectorCard:
    """Train a detector that finds one kind of animal at any size and in any scene, or resume an unfinished run.

    It takes thousands of varied photos, and a GPU. For one setup, the finder that `train` makes is enough.

    Args:
        labels: One or more label files, projects or `Labels`. Boxes suffice. Every animal in an image needs one, or
            must lie in a crowd's box. Images without any are learned as background.
        out: The folder to write, which `predict` takes as its `detector`.
        recipe: A built-in recipe's name, or a YAML file, whose `task` is `detector`.
        overrides: Changes to the recipe by dotted name.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        settings: Changes to the recipe's top level, such as `minutes=5` or `start="bird-detector"`.

    Raises:
        AlulaError: If a setting or the labels are faulty, or `out` is taken. Also if the loss diverges.
    """
    plan, device = load_plan(recipe, overrides, settings), choose_device(str(device))
    spec = plan.preprocessing
    if plan.task != "detector" or spec is None or spec.width % STRIDES[-1] or spec.height % STRIDES[-1]:
        raise AlulaError("a detector's recipe needs `task: detector`, and a `preprocessing` size in multiples of 32")
    folder, files = RunFolder(as_path(out, "out")), read_files(as_list(labels, "labels", Labels), boxes_suffice=True)
    plan.check_shares(len(files))
    boxed = _boxed_animals(list(files.values()))
    log.info("Training a detector on %d boxes, on %s", len(boxed), describe_device(device))

    processes = Processes(device)
    with processes.borrowing_torch():
        processes.seed(plan.seed)
        net, card = _begin(plan, list(files))
        file_of_image = np.repeat(np.arange(len(files)), [len(each.images) for each in files.values()])
        task = DetectorTask(net, plan, boxed, file_of_image)
        folder.claim(plan, boxed, processes.count, write=processes.is_main)
        position = fit(task, plan, folder.path / CHECKPOINT, processes, "detector")
    if processes.is_main:
        some = boxed.images[:: len(boxed.images) // _CALIBRATION_IMAGES + 1]
        images = (np.array([resize(image, (spec.width, spec.height))]) for _, image in load_images(some))
        card.int8_ranges = measure_ranges(SceneDetectorGraph(net).cpu(), net, images)
        with staged(folder.files, last=DETECTOR_CARD) as aside:
            write_tensors(net.state_dict(), aside / WEIGHTS, plan.bits)
            detector_graph_file(aside).write(make_detector_graph(aside))
            write_text(aside / HISTORY, json.dumps(position.history, indent=1))
            plot_curves(position.history, aside / CURVES)
            write_card(card, aside)
        folder.finish()
    processes.wait()
    return card


def _boxed_animals(files: Sequence[Labels]) -> Labels:
    if not files:
        raise AlulaError("no label file was given")
    joined = join(files, next((each.skeleton for each in files if each.placed.any()), files[0].skeleton))
    filled = [each.filled_boxes() for each in files]
    joined = replace(joined, boxes=np.concatenate(filled))
    return joined.select(np.isfinite(joined.boxes).all(1) & (joined.is_one_animal() | joined.is_crowd()))


def _begin(plan: Recipe, files: list[str]) -> tuple[SceneDetector, DetectorCard]:
    """The network with its starting weights, and its card, which inherits the data and terms of its start."""
    net, start = SceneDetector(), DetectorCard()
    if plan.start:
        folder = find_detector(plan.start)
        if folder is None:
            raise AlulaError(f"{plan.start}: is neither a folder with a {DETECTOR_CARD} nor a bundled detector")
        load_weights(net, folder / WEIGHTS)
        start = read_detector_card(folder)
    elif source := PRETRAINED if plan.pretrained == "auto" else plan.pretrained:
        load_backbone(net.backbone, source)
    card = DetectorCard(**plan.notes.model_dump(), recipe=shared_recipe(plan))
    card.data, card.licence = card.data or [*files, *start.data], card.licence or start.licence
    return net, card
