"""What a recipe leaves open, settled by looking at the labels."""

import re
from collections.abc import Sequence

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.skeleton import Skeleton, builtin_skeletons, load_skeleton
from alula.detection.detector import DEFAULT_ANIMALS
from alula.nn.architectures import Architecture, find_architecture
from alula.runtime.card import Card
from alula.runtime.importing.foreign import ANIMAL_KINGDOM, animal_kingdom_skeleton
from alula.training.recipe import Recipe

_NEIGHBOURS = 0.2
_TRANSFORMER_RATES = {"rate": 1e-3, "backbone_factor": 0.15, "layer_decay": 0.85, "clip": 3.0}


def choose_skeleton(files: Sequence[Labels], recipe: Recipe) -> Skeleton:
    """The recipe's or its teacher's; else the one that all files share; else one that covers them all."""
    if named := recipe.skeleton or recipe.teacher:
        return load_skeleton(named)
    names = list(dict.fromkeys(name for labels in files for name in labels.skeleton.names))
    for skeleton in [*(labels.skeleton for labels in files), *map(load_skeleton, builtin_skeletons())]:
        if set(skeleton.indices(names).tolist()) == set(range(len(skeleton))):
            # A COCO file names its skeleton after its animal.
            animal = skeleton.name.lower() if skeleton.name.lower() in DEFAULT_ANIMALS else None
            return skeleton.model_copy(update={"category": skeleton.category or animal})
    edges = list(dict.fromkeys(edge for labels in files for edge in labels.skeleton.edges))
    return Skeleton(names=names, edges=edges, category=files[0].skeleton.category)


def for_the_right_animal(skeleton: Skeleton, files: Sequence[Labels], start: Card | None) -> Skeleton:
    """Animal Kingdom's keypoints are taken for a bird's, unless the labels or the starting model say otherwise."""
    if skeleton != load_skeleton(ANIMAL_KINGDOM):
        return skeleton
    stated = [labels.animal_parent_class for labels in files if labels.animal_parent_class is not None]
    if classes := {str(name).lower() for names in stated for name in names if name}:
        return animal_kingdom_skeleton(classes.pop() if len(classes) == 1 else None)
    if start and start.skeleton.names == skeleton.names:
        return animal_kingdom_skeleton(start.skeleton.category)
    return skeleton


def keeps_finder(start: Card, skeleton: Skeleton) -> bool:
    """Whether a model's finder serves on untrained. It does not for another animal that the default detector knows."""
    another_animal = skeleton.category != start.skeleton.category and skeleton.names != start.skeleton.names
    return start.finder is not None and not (another_animal and skeleton.category in DEFAULT_ANIMALS)


def settle(recipe: Recipe, labels: Labels, start: Card | None) -> Recipe:
    """The recipe with every open setting filled in."""
    recipe, skeleton = recipe.model_copy(deep=True), labels.skeleton
    if start:
        recipe.architecture, recipe.options, recipe.pretrained = (
            start.architecture,
            start.options | recipe.options,
            None,
        )
        if "loss" not in recipe.model_fields_set and start.decoder != "softmax":
            recipe.loss, recipe.sigma = "mse", 2.0
    architecture = find_architecture(recipe.architecture)
    if recipe.pretrained == "auto":
        recipe.pretrained = architecture.pretrained
    if architecture.transformer:
        unset = _TRANSFORMER_RATES.keys() - recipe.optimiser.model_fields_set
        recipe.optimiser = recipe.optimiser.model_copy(update={name: _TRANSFORMER_RATES[name] for name in unset})
    if architecture.hierarchical:
        if len(skeleton.parts) != 5:
            raise AlulaError(f"{recipe.architecture} needs a skeleton with five `parts`: four limbs, then the torso")
        recipe.options["parts"] = [skeleton.indices(names).tolist() for names in skeleton.parts.values()]
    recipe.preprocessing = recipe.preprocessing or _choose_crop(architecture, labels, start)
    if recipe.finder is None:
        recipe.finder = skeleton.category not in DEFAULT_ANIMALS
    can_learn_extent = recipe.loss == "softmax" and not architecture.hierarchical
    if recipe.extent and not can_learn_extent:
        raise AlulaError("`extent` needs the softmax loss, and a network that is not hierarchical")
    if recipe.extent is None:
        recipe.extent = can_learn_extent
    augmentation = recipe.augmentation
    if augmentation.neighbours is None:
        augmentation.neighbours = _NEIGHBOURS if recipe.extent and np.bincount(labels.image_index).max() > 1 else 0.0
    if augmentation.flip is None:
        augmentation.flip = can_mirror(skeleton)
    if augmentation.spin is None and "rotation" not in augmentation.model_fields_set:
        # An animal that we know nothing of may turn round later, though it never did while it was labelled.
        augmentation.spin = 1.0 if faces_every_way(labels.keypoints) else 0.5 * recipe.finder
    return recipe


def _choose_crop(architecture: Architecture, labels: Labels, start: Card | None) -> Preprocessing:
    side = architecture.input_side
    spec = start.preprocessing if start else Preprocessing(width=side, height=side)
    if np.isnan(labels.boxes).any(-1).mean() > 0.5:  # the animal reaches beyond a box around its keypoints
        spec = spec.model_copy(update={"padding": 1.5 if len(labels.skeleton) > 3 else 2.5})
    if architecture.smallest_side and not start:  # enlarging a small animal would only cost time
        pixels = spec.padding * np.median(box_sizes(labels.filled_boxes()).max(-1))
        side = int(np.clip(32 * round(pixels / 32), architecture.smallest_side, side))
        spec = spec.model_copy(update={"width": side, "height": side})
    return spec


def can_mirror(skeleton: Skeleton) -> bool:
    """Whether the pairs account for every name that may have a side. `paw1` and `paw2` may, for instance."""
    paired = {name for pair in skeleton.pairs for name in pair}
    rest = [name.lower() for name in skeleton.names if name not in paired]
    sided = any(re.search(r"left|right|(?<![a-z])[lr](?![a-z])", name) for name in rest)
    axial = ("spine", "tail", "body", "back", "neck", "abdomen")
    numbered = any(re.search(r"\d|[_ -][ab]$", name) and not any(word in name for word in axial) for name in rest)
    return bool(paired) and not sided and not numbered


def faces_every_way(keypoints: np.ndarray) -> bool:
    """Whether the animals lie at any angle, as seen from above, rather than upright and facing left or right."""
    some = keypoints[:: len(keypoints) // 500 + 1, :64]
    spans = np.nan_to_num(some[:, :, None] - some[:, None])
    lengths = np.linalg.norm(spans, axis=-1)
    # Under gravity, some keypoint is nearly always above some other one.
    above = np.abs(spans[..., 1].sum(0)) / np.maximum(np.abs(spans[..., 1]).sum(0), 1e-9)
    long_enough = lengths.sum(0) > 0.25 * lengths.sum(0).max()
    return bool(np.max(above * long_enough) < 0.75)
