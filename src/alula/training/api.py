"""`alula.train`: from label files to a model folder."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from alula.core.extras import require_train_extra

require_train_extra("Training", "accelerate")

import torch
from accelerate import Accelerator

from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.labels import Labels
from alula.core.settings import read_settings
from alula.core.skeleton import CARD
from alula.formats import load_labels
from alula.formats.grouping import first_split
from alula.nn.finder import Finder
from alula.runtime.card import Card, FinderSpec, read_card
from alula.runtime.devices import choose_device, describe_device
from alula.runtime.folder import find_model
from alula.runtime.pytorch.weights import build_network, save_finder, save_model
from alula.training.checks import check_labels
from alula.training.choices import choose_skeleton, settle
from alula.training.finder_task import FinderTask
from alula.training.finish import describe, learn_prior, review
from alula.training.images import ImageStore
from alula.training.loop import fit
from alula.training.pose_task import PoseTask
from alula.training.pretrained import BACKBONES, continue_from, load_backbone
from alula.training.recipe import Recipe, load_recipe
from alula.training.samples import join, split, usable, with_boxes

LabelSource = str | Path | Labels

FINDER_SHARE = 0.25  # of the minutes
RUN_RECORD, CHECKPOINT, FINDER_CHECKPOINT = "unfinished.json", "checkpoint.safetensors", "checkpoint-finder.safetensors"

log = logging.getLogger(__name__)


def train(
    labels: LabelSource | Sequence[LabelSource],
    out: str | Path,
    val: LabelSource | Sequence[LabelSource] = (),
    recipe: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Card:
    """Train a model into the folder `out`, or resume the unfinished run there.

    Args:
        labels: One or more label files. They may name different keypoints.
        val: Labels to score on. Without them a tenth of `labels` is held out. They never steer the training.
        recipe: A built-in recipe's name, or a YAML file.
        overrides: Changes to the recipe by dotted name, such as `{"options.gate": False}`.
        settings: The same for its top level, such as `minutes=5`, `start="bird"` or `architecture="hrnet-w32"`.
    """
    out, changes = Path(out), {**settings, **(overrides or {})}
    if "minutes" in changes and changes.setdefault("epochs", None):
        raise AlulaError("give either epochs or minutes, not both")
    if (out / CARD).exists() and not (out / RUN_RECORD).exists():
        raise AlulaError(f"{out}: already holds a model. Choose another folder, or delete this one")
    plan = load_recipe(recipe, changes)
    files, validation = _read(labels), _read(val)
    if not validation:
        validation = {
            name: part
            for name, part in files.items()
            if {"val", "test"} & set(() if part.split is None else part.split)
        }
    training = _gather(files, validation, plan)
    start = find_model(plan.start) if plan.start else None
    plan = settle(plan, training, read_card(start) if start else None)
    if not validation:
        training, validation["held out"] = split(training, plan.seed)
    validation = {name: with_boxes(part) for name, part in validation.items() if len(part)}
    card = describe(plan, training.skeleton, list(files), read_card(start) if start else None)
    training = with_boxes(training)

    device = choose_device(device)
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)
    accelerator = Accelerator(cpu=device == "cpu")
    log.info("Training %s on %d animals, on %s", plan.architecture, len(training), describe_device(device))
    log.info("Mirroring is %s", "on" if plan.augmentation.flip else "off: it needs clear left/right names")
    torch.manual_seed(plan.seed)
    net, images = build_network(card), ImageStore(training)
    if start:
        log.info(
            "Keeping from %s: %s", plan.start, ", ".join(continue_from(net, card.skeleton, start)) or "its backbone"
        )
    elif plan.pretrained:
        load_backbone(net.get_submodule("backbone"), plan.pretrained)
    watched = next(iter(validation.values()), training.select(slice(0)))
    task = PoseTask(net, card, plan, training, images, watched, find_model(plan.teacher) if plan.teacher else None)
    with accelerator.main_process_first():
        _claim(out, plan, training, accelerator.num_processes)

    if plan.finder:
        card.finder = _train_finder(plan, net, training, images, out, accelerator)
    rest = plan.model_copy(update={"minutes": plan.minutes * (1 - FINDER_SHARE * bool(plan.finder))})
    position = fit(task, rest, out / CHECKPOINT, accelerator, "keypoints")
    if accelerator.is_main_process:
        card.skeleton = learn_prior(training)
        save_model(net, card, out, plan.bits)
        card = review(out, position.history, validation, device)
        for name in (RUN_RECORD, CHECKPOINT, FINDER_CHECKPOINT):
            (out / name).unlink(missing_ok=True)
    accelerator.wait_for_everyone()
    return card


def _read(sources: LabelSource | Sequence[LabelSource]) -> dict[str, Labels]:
    """Checked labels, by a name that shows no more of the user's folders than it must."""
    files = {}
    for index, source in enumerate([sources] if isinstance(sources, LabelSource) else sources):
        labels = source if isinstance(source, Labels) else load_labels(source)
        name = "labels" if isinstance(source, Labels) else Path(source).resolve().name
        problems = check_labels(labels)
        for problem in problems:
            log.log(logging.DEBUG if problem.fatal else logging.WARNING, "%s: %s", name, problem.message)
        if fatal := [problem.message for problem in problems if problem.fatal]:
            raise AlulaError(f"{name if source is labels else source}: {'; '.join(fatal)}")
        files[f"{name} ({index + 1})" if name in files else name] = labels
    return files


def _gather(files: dict[str, Labels], validation: dict[str, Labels], plan: Recipe) -> Labels:
    """Join the training files. Also puts each file of both kinds into the model's keypoint order, in place."""
    if not files:
        raise AlulaError("no label file was given")
    if plan.shares and len(plan.shares) != len(files):
        raise AlulaError(f"the recipe has `shares` for {len(plan.shares)} label files, but {len(files)} were given")
    skeleton = choose_skeleton(list(files.values()), plan)
    for group, splits in ((files, ["train"]), (validation, ["val", "test"])):
        for name, labels in group.items():
            if labels.split is not None:
                labels = labels.select(first_split(labels, *splits))
            labels = labels.renamed(skeleton)
            group[name] = labels.select(usable(labels))
            if not len(group[name]):
                raise AlulaError(
                    f"{name}: has nothing to {splits[0]} on with any of these keypoints: {', '.join(skeleton.names)}"
                )
    return join(list(files.values()), skeleton)


def _claim(out: Path, plan: Recipe, training: Labels, processes: int) -> None:
    """Record what is being trained in `out`, so that only the same run can resume there."""
    digest = hashlib.sha256(training.keypoints.tobytes() + training.visibility.tobytes()).hexdigest()
    record = {**plan.model_dump(mode="json"), "labels": digest, "processes": processes}
    if any((out / name).exists() for name in (CHECKPOINT, FINDER_CHECKPOINT)):
        earlier = read_settings(out / RUN_RECORD)
        if changed := [name for name in record if earlier.get(name, record[name]) != record[name]]:
            raise AlulaError(
                f"{out}: holds an unfinished run with other {', '.join(changed)}. "
                "Repeat its command to resume it, or choose another folder"
            )
        log.info("Resuming the run in %s", out)
    write_text(out / RUN_RECORD, json.dumps(record, indent=1))


def _train_finder(
    plan: Recipe, pose_net: torch.nn.Module, training: Labels, images: ImageStore, out: Path, accelerator: Accelerator
) -> FinderSpec:
    net = Finder()
    if plan.architecture == "gated-resnet-18":  # the same first stages, so nothing more to download
        net.backbone.load_state_dict(pose_net.get_submodule("backbone").state_dict(), strict=False)
    elif plan.pretrained or plan.start:
        load_backbone(net.backbone, BACKBONES["resnet-18"])
    task = FinderTask(net, plan, training, images)
    short = Recipe(epochs=plan.epochs, minutes=plan.minutes * FINDER_SHARE, seed=plan.seed)
    fit(task, short, out / FINDER_CHECKPOINT, accelerator, "finder")
    if accelerator.is_main_process:
        save_finder(net, out, plan.bits)
    return FinderSpec(input_side=task.input_side)
