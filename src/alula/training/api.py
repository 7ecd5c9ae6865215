"""`alula.train`: from label files to a model folder."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from alula.core.extras import require_train_extra

require_train_extra("Training", "accelerate")

import torch
from torch import nn

from alula.core.arguments import as_list, as_path
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.ownership import staged
from alula.core.skeleton import CARD
from alula.metrics.truth import count_labels, guesses, without_guesses
from alula.nn.architectures import ARCHITECTURES
from alula.nn.finder import Finder
from alula.runtime.card import FINDER, Card, FinderSpec, read_card
from alula.runtime.devices import choose_device, describe_device
from alula.runtime.folder import find_model
from alula.runtime.pytorch.weights import build_network, load_weights, save_finder, save_model
from alula.training.choices import choose_skeleton, for_the_right_animal, keeps_finder, settle
from alula.training.finder_task import FinderTask
from alula.training.finish import describe, learn_prior, review
from alula.training.images import ImageStore
from alula.training.loop import fit
from alula.training.pose_task import PoseTask
from alula.training.pretrained import continue_from, load_backbone
from alula.training.processes import Processes
from alula.training.recipe import Recipe, load_plan
from alula.training.run_folder import CHECKPOINT, FINDER_CHECKPOINT, RunFolder
from alula.training.samples import join, split, usable, with_boxes
from alula.training.sources import (
    Background,
    LabelSource,
    find_background,
    has_official_split,
    read_files,
    usable_animals,
)

FINDER_SHARE = 0.25  # of the minutes

log = logging.getLogger(__name__)


class _Run(NamedTuple):
    """What is settled before the first step."""

    plan: Recipe
    card: Card
    start: Path | None
    training: Labels
    validation: dict[str, Labels]
    background: Background


def train(
    labels: LabelSource | Sequence[LabelSource],
    out: str | Path,
    val: LabelSource | Sequence[LabelSource] = (),
    recipe: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Card:
    """Train a pose model on labels, or resume an unfinished run.

    A point that a model was unsure of, or that was filled in, is no label. A person's point always is one.

    Args:
        labels: One or more label files, projects or `Labels`. They may name different keypoints.
        out: The model folder to write. If it holds an unfinished run of the same labels and settings, that goes on.
        val: Labels to score on. Without them a tenth of `labels` is held out. They never steer the training.
        recipe: A built-in recipe's name, or a YAML file.
        overrides: Changes to the recipe by dotted name, such as `{"options.gate": False}`.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        settings: Changes to the recipe's top level, such as `minutes=5`, `start="bird"` or `architecture="hrnet-w32"`.

    Returns:
        The model's card. Its `scores` hold, for each validation file, the measures and the number of `points`,
        `animals` and `images` that they rest on.

    Raises:
        AlulaError: If an argument, a setting or the labels are faulty, or if `out` holds a finished model, another
            run or a user's file that would be replaced. All of these come before training. Also if the loss diverges.
    """
    sources, val_sources = as_list(labels, "labels", Labels), as_list(val, "val", Labels)
    plan = load_plan(recipe, overrides, settings)
    device = choose_device(str(device))
    folder = RunFolder(as_path(out, "out"))
    if plan.task == "detector":
        raise AlulaError("this recipe trains a detector: call `alula.train_detector`")
    run = _prepare(plan, read_files(sources, bool(plan.teacher)), read_files(val_sources), folder.began_in_0_2)

    count = count_labels(run.training)
    log.info("Training %s on %s, on %s", run.plan.architecture, count, describe_device(device))
    if count.too_few:
        log.warning("Too few labels to learn much from: %s. Label 50 to 100 varied frames", count)
    log.info("Mirroring is %s", "on" if run.plan.augmentation.flip else "off: it needs clear left/right names")
    processes = Processes(device)
    with processes.borrowing_torch():
        card = _train(run, folder, processes, device)
    processes.wait()
    return card


def _prepare(plan: Recipe, files: dict[str, Labels], val_files: dict[str, Labels], began_in_0_2: bool) -> _Run:
    """A run that 0.2.0 began ends on the animals and the skeleton that it began with, or it could not resume."""
    if not files:
        raise AlulaError("no label file was given")
    plan.check_shares(len(files))
    start = find_model(plan.start) if plan.start else None
    start_card = read_card(start) if start else None
    skeleton = choose_skeleton(list(files.values()), plan)
    if not began_in_0_2:
        skeleton = for_the_right_animal(skeleton, list(files.values()), start_card)
    else:
        plan = plan.model_copy(update={"extent": False})
        if any(guesses(labels).any() for labels in files.values()):
            log.warning("Alula 0.2.0 began this run with a model's guesses as labels. A new folder would drop them")

    training = join(
        list(usable_animals(files, skeleton, ["train"], began_in_0_2, bool(plan.teacher)).values()), skeleton
    )
    val_files = val_files or {name: labels for name, labels in files.items() if has_official_split(labels)}
    validation = usable_animals(val_files, skeleton, ["val", "test"])
    plan = settle(plan, training, start_card)
    if not validation:
        training, held = split(training, plan.seed, keep_files=bool(plan.shares) and not began_in_0_2)
        held = without_guesses(held)
        validation["held out"] = held.select(usable(held))
    return _Run(
        plan,
        describe(plan, skeleton, list(files), start_card),
        start,
        with_boxes(training),
        {name: with_boxes(labels) for name, labels in validation.items() if len(labels)},
        find_background(files, val_files, skeleton),
    )


def _train(run: _Run, folder: RunFolder, processes: Processes, device: str) -> Card:
    plan, card, start, training, validation, background = run
    processes.seed(plan.seed)
    net, images = _working_network(card), ImageStore(training, background.empty_images)
    if start:
        kept = continue_from(net, card, start)
        log.info("Keeping from %s: %s", plan.start, ", ".join(kept) or "its backbone")
    elif plan.pretrained:
        load_backbone(net.get_submodule("backbone"), plan.pretrained)
    watched = next(iter(validation.values()), training.select(slice(0)))
    teacher = find_model(plan.teacher) if plan.teacher else None
    task = PoseTask(net, card, plan, training, images, watched, teacher, background)
    folder.claim(plan, training, processes.count, write=processes.is_main)

    if plan.finder:
        card.finder = _train_finder(run, net, images, folder, processes)
    elif start and keeps_finder(read_card(start), card.skeleton):
        log.info("Keeping the finder of %s as it is", plan.start)
        card.finder = read_card(start).finder
        if processes.is_main:
            with staged(folder.files) as aside:
                save_finder(load_weights(Finder(), start / FINDER), aside)
    rest = plan.model_copy(update={"minutes": plan.minutes * (1 - FINDER_SHARE * bool(plan.finder))})
    position = fit(task, rest, folder.path / CHECKPOINT, processes, "keypoints")
    if not processes.is_main:
        return card
    card.skeleton = learn_prior(training)
    with staged(folder.files, last=CARD) as aside:
        save_model(net, card, aside, plan.bits)
    card = review(folder.files, position.history, validation, device)
    folder.finish()
    return card


def _working_network(card: Card) -> nn.Module:
    """The card's network, tried on one image, so that bad options are refused before anything is written."""
    height, width = card.preprocessing.height, card.preprocessing.width
    try:
        net = build_network(card).eval()
        with torch.no_grad():
            net(torch.zeros(1, 3, height, width))
    except AlulaError:
        raise
    except (RuntimeError, ValueError, LookupError, ArithmeticError) as error:
        raise AlulaError(
            f"{card.architecture} does not work on {width}x{height} crops with the options {card.options}: {error}"
        ) from error
    return net


def _train_finder(
    run: _Run, pose_net: nn.Module, images: ImageStore, folder: RunFolder, processes: Processes
) -> FinderSpec:
    plan, net = run.plan, Finder()
    if run.start and read_card(run.start).finder:
        log.info("Going on from the finder of %s", plan.start)
        load_weights(net, run.start / FINDER)
    elif ARCHITECTURES[plan.architecture].holds_finder_backbone:  # so there is nothing more to download
        net.backbone.load_state_dict(pose_net.get_submodule("backbone").state_dict(), strict=False)
    elif plan.pretrained or plan.start:
        load_backbone(net.backbone, str(ARCHITECTURES["resnet-18"].pretrained))
    if empty := len(run.background.empty_images):
        log.info("Frames without an animal, which the finder learns as empty: %d", empty)
    task = FinderTask(net, plan, run.training.select(usable(run.training)), images, run.background)
    short = Recipe(epochs=plan.epochs, minutes=plan.minutes * FINDER_SHARE, seed=plan.seed)
    fit(task, short, folder.path / FINDER_CHECKPOINT, processes, "finder")
    if processes.is_main:
        with staged(folder.files) as aside:
            save_finder(net, aside, plan.bits)
    return FinderSpec(input_side=task.input_side)
