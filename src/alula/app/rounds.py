"""Rounds of training in a study: its models, and their errors on frames that none of them has learned from."""

import json
import shutil
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from alula.app.labelled import LabelledFrame, Role, to_labels
from alula.app.study import MODELS, Study
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.skeleton import CARD, load_skeleton
from alula.metrics.pck import pixel_errors
from alula.metrics.truth import FEWEST_IMAGES, count_labels
from alula.runtime.estimator import Estimator
from alula.runtime.folder import bundled_models, find_model

FEWEST_TO_TRAIN = 5
"""Labelled frames."""

_SCORES = "scores.json"
_WORST_FRAMES = 8


def own_models(study: Study) -> list[str]:
    """The finished ones, the newest first."""
    names = [card.parent.name for card in (study.folder / MODELS).glob(f"*/{CARD}")]
    return sorted(names, key=lambda name: (len(name), name), reverse=True)


def usable_models(study: Study) -> list[str]:
    """The study's own, and then the bundled ones that know at least half of its keypoints."""
    skeleton = study.settings.skeleton
    names = skeleton.names if skeleton else []
    bundled = [name for name in bundled_models() if 2 * (load_skeleton(name).indices(names) >= 0).sum() >= len(names)]
    return own_models(study) + (bundled if names else [])


def model_folder(study: Study, name: str) -> Path:
    """Of one of the study's models, or a bundled one. No other path passes."""
    if name in own_models(study):
        return study.folder / MODELS / name
    if name in bundled_models():
        return find_model(name)
    raise AlulaError(f"{study.folder}: has no model named {name!r}")


def read_scores(study: Study) -> dict[str, Any]:
    """By model, what the last round measured."""
    path = study.folder / MODELS / _SCORES
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def train_round(study: Study, minutes: float = 5, start: str | None = None) -> str:
    """Train a new model on a study's finished frames, score it beside the earlier ones, and put it to use.

    Args:
        study: What `open_study` gives.
        minutes: How long to train for.
        start: One of the study's models or a bundled one, to go on from. By default, an ImageNet network.

    Returns:
        The model's name. Its folder is in the study's `models`.

    Raises:
        AlulaError: If fewer than five frames are labelled, or the `train` extra is missing.
    """
    from alula.training.api import train

    origin = None if start is None else str(model_folder(study, start))
    study.set_roles(new_roles(study.finished_frames()))
    frames, skeleton = study.finished_frames(), study.skeleton
    training = to_labels([frame for frame in frames if frame.role == "training"], skeleton, study.folder)
    held_out = [frame for frame in frames if frame.role == "held out"]
    name = next(name for number in count(1) if not (study.folder / MODELS / (name := f"round-{number}")).exists())
    validation = to_labels(held_out, skeleton, study.folder)
    folder = study.folder / MODELS / name
    try:
        train(training, folder, validation, minutes=minutes, start=origin)
    finally:
        if not (folder / CARD).exists():  # a checkpoint that no later round, on other labels, could resume
            shutil.rmtree(folder, ignore_errors=True)
    with study.changing_settings() as settings:
        settings.model = name
    # The held-out frames grow with the labels, so earlier models are measured again, on the same ones as this.
    trained_on = {model: scores["trained_on"] for model, scores in read_scores(study).items()}
    trained_on[name] = len(training.images)
    scores = {
        model: _score(study, model, held_out) | {"trained_on": trained_on.get(model)} for model in own_models(study)
    }
    write_text(study.folder / MODELS / _SCORES, json.dumps(scores, indent=1))
    return name


def new_roles(frames: list[LabelledFrame]) -> dict[int, Role]:
    """Hold out a fifth of the labelled frames until they give a steady score, and a tenth in the long run."""
    labelled = [frame for frame in frames if frame.labels.animals]
    if len(labelled) < FEWEST_TO_TRAIN:
        raise AlulaError(f"Training needs {FEWEST_TO_TRAIN} labelled frames or more, and there are {len(labelled)}")
    wanted = min(len(labelled) // 5, max(FEWEST_IMAGES, len(labelled) // 10))
    new = [frame.id for frame in labelled if not frame.role]
    lacking = min(wanted - sum(frame.role == "held out" for frame in labelled), len(new))
    held_out = {new[int((place + 0.5) * len(new) / lacking)] for place in range(lacking)}
    return {frame.id: "held out" if frame.id in held_out else "training" for frame in frames if not frame.role}


def _score(study: Study, model: str, frames: list[LabelledFrame]) -> dict[str, Any]:
    from alula.training.samples import with_boxes

    estimator, skeleton, renamed = Estimator(model_folder(study, model)), study.skeleton, study.settings.renamed
    labels = to_labels(frames, skeleton, study.folder)
    names = [renamed.get(name, name) for name in estimator.skeleton.names]
    known = with_boxes(labels).renamed(estimator.skeleton.model_copy(update={"names": names}))
    found, _ = estimator.estimate_labelled(known)
    errors = pixel_errors(found, known.keypoints)
    if not (measured := np.isfinite(errors)).any():
        return {"error_px": None, "count": "", "too_few": True, "worst": []}
    frame_of = np.broadcast_to(known.image_index[:, None], errors.shape)[measured]
    means = {place: float(errors[measured][frame_of == place].mean()) for place in np.unique(frame_of).tolist()}
    worst = []
    for place in sorted(means, key=means.__getitem__, reverse=True)[:_WORST_FRAMES]:
        own = measured & (known.image_index == place)[:, None]
        misses = np.stack([known.keypoints[own], found[own]], axis=1).round(1).tolist()  # from label to prediction
        worst.append({"id": frames[place].id, "error_px": means[place], "misses": misses})
    return {
        "error_px": float(np.median(errors[measured])),
        "count": str(count_labels(known)),
        "too_few": count_labels(known).too_few,
        "worst": worst,
    }
