"""What surrounds the weights in a trained model's folder: its card, 3D prior, scores and pictures."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.files import write_text
from alula.core.labels import Labels
from alula.core.ownership import OutputFolder, staged
from alula.core.skeleton import Skeleton
from alula.drawing.plots import plot_curves
from alula.drawing.sheets import worst_cases
from alula.lifting.learning import fit_prior
from alula.metrics.pck import score_keypoints
from alula.metrics.truth import LabelCount, count_labels
from alula.runtime.card import Card, write_card
from alula.runtime.estimator import Estimator
from alula.training.recipe import Recipe
from alula.training.run_folder import CURVES, HISTORY, WORST

log = logging.getLogger(__name__)


def describe(recipe: Recipe, skeleton: Skeleton, files: Sequence[str], start: Card | None) -> Card:
    """The card of the model that a settled recipe trains. A model inherits the data and terms of its start."""
    assert recipe.preprocessing is not None
    unbiased = recipe.preprocessing.alignment == "udp"
    notes = recipe.notes
    return Card(
        architecture=recipe.architecture,
        options=recipe.options,
        skeleton=skeleton,
        preprocessing=recipe.preprocessing,
        decoder="softmax" if recipe.loss == "softmax" else "dark" if unbiased else "quarter",
        extent=bool(recipe.extent),
        flip_test=recipe.flip_test,
        description=notes.description,
        data=notes.data or [*files, *(start.data if start else [])],
        licence=notes.licence or (start.licence if start else ""),
        known_failures=list(notes.known_failures),
        recipe=shared_recipe(recipe),
    )


def shared_recipe(recipe: Recipe) -> dict[str, Any]:
    """Cards get shared, so they name the models that a run read but not where those lay."""
    places = {
        name: Path(place).name
        for name in ("start", "teacher", "skeleton", "pretrained")
        if (place := getattr(recipe, name)) and Path(place).exists()
    }
    return recipe.model_dump(mode="json", exclude={"notes"}) | places


def learn_prior(labels: Labels) -> Skeleton:
    """The labels' skeleton, with a 3D shape prior if it has one or the labels can give one."""
    if labels.skeleton.prior is not None:
        return labels.skeleton
    prior = fit_prior(labels)
    log.info("Learned a 3D shape from the labels" if prior else "These labels cannot give depth, so 3D will stay empty")
    return labels.skeleton.model_copy(update={"prior": prior})


def review(
    files: OutputFolder, history: Sequence[Mapping[str, float]], validation: Mapping[str, Labels], device: str
) -> Card:
    """Score the saved model as users will run it, and draw its curves and worst cases."""
    estimator = Estimator(files.path, device)
    if not validation:
        log.warning("Too few labels to hold any out, so this model has no score")
    with staged(files) as aside:
        write_text(aside / HISTORY, json.dumps(history, indent=1))
        plot_curves(history, aside / CURVES)
        for index, (name, labels) in enumerate(validation.items()):
            log.info("Scoring on %s", name)
            keypoints = add_scores(estimator, name, labels)
            if index == 0:
                worst_cases(labels, keypoints, aside / WORST)
        write_card(estimator.card, aside)
    return estimator.card


def add_scores(estimator: Estimator, name: str, labels: Labels) -> np.ndarray:
    """Put the model's scores on `labels`, and their count, into `estimator.card`. Returns the keypoints found."""
    keypoints, confidence = estimator.estimate_labelled(labels)
    scores, count = score_keypoints(labels, keypoints, confidence), count_labels(labels)
    estimator.card.scores[name] = card_scores(scores, count)
    if count.too_few:
        estimator.card.known_failures.append(f"{name}: {count.caveat()}")
        log.warning("%s: %s", name, count.caveat())
    return keypoints


def card_scores(scores: Mapping[str, float], count: LabelCount) -> dict[str, float]:
    """Scores as a card keeps them: rounded, with the count that they rest on."""
    return {measure: round(value, 4) for measure, value in scores.items()} | count._asdict()
