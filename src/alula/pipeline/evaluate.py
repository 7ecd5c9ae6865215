"""`alula eval`: scoring models, or files of predictions, against labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import UNSET, Visibility
from alula.core.skeleton import Skeleton
from alula.formats import load_labels, load_predictions
from alula.formats.grouping import first_split, keep_animals
from alula.metrics.confidence import calibration
from alula.metrics.matching import match_animals
from alula.metrics.oks import rescore
from alula.metrics.pck import are_right, score_each_keypoint, score_keypoints
from alula.metrics.precision import average_precision
from alula.pipeline.evaluate_model import detect_animals, estimate_boxes, without_duplicates
from alula.pipeline.model import Model, load


@dataclass
class Evaluation:
    """How one model or file did. `keypoints` and `confidence` follow the rows and skeleton of `truth`."""

    name: str
    scores: dict[str, float]
    truth: Labels  # the animals and keypoints that were scored
    keypoints: np.ndarray  # (N, K, 2), NaN for an animal that was missed
    confidence: np.ndarray | None  # (N, K)
    poses: Labels  # every prediction, paired or not, in the labels' own skeleton
    unscored: list[str]  # labelled keypoints that a model lacks
    model: Model | None

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        right = are_right(self.truth, self.keypoints)
        return {
            **self.scores,
            "animals": len(self.truth),
            "found": int(np.isfinite(self.keypoints).any((1, 2)).sum()),
            "keypoints": score_each_keypoint(self.truth, self.keypoints),
            "unscored_keypoints": self.unscored,
            "calibration": []
            if self.confidence is None
            else calibration(self.confidence, self.truth.visibility, right),
        }


def evaluate(
    labels: str | Path | Labels,
    models: Sequence[str | Path | Model] = (),
    predictions: Sequence[str | Path] = (),
    detect: bool = False,
    boxes: str | Path | None = None,
    six_scales: bool = False,
) -> list[Evaluation]:
    """Score each model, then each file of predictions, on the keypoints that all the models share with the labels.

    Args:
        labels: Of a data set with official splits, only the held-out one is scored.
        models: Names, folders, or what `alula.load` gives. By default they are given the labelled boxes.
        detect: Let each model find the animals in the whole images.
        boxes: A file of a detector's boxes, such as a COCO result list, to give them instead.
        six_scales: Average the heatmaps of six sizes of each box, as is usual on MPII.
    """
    if not (models or predictions):
        raise AlulaError("nothing to score: give --model or --predictions")
    if (detect or boxes or six_scales) and not models:
        raise AlulaError("--detect, --boxes and --six-scales say how to run a --model, and there is none")
    if detect and (boxes or six_scales):
        raise AlulaError("--detect finds its own boxes, so it goes with neither --boxes nor --six-scales")
    source = "the labels" if isinstance(labels, Labels) else labels
    truth = _held_out(labels if isinstance(labels, Labels) else load_labels(labels))
    if not truth.images:
        raise AlulaError(f"{source}: has no images")
    loaded = [model if isinstance(model, Model) else load(model) for model in models]
    read = [_read(Path(path), truth) for path in predictions]
    names = _short_names([*(model.estimator.folder for model in loaded), *map(Path, predictions)])
    shared = _shared_skeleton(truth.skeleton, loaded, source)
    animals = truth.select(_scorable(truth))
    boxed = _boxes(Path(boxes), truth) if boxes else replace(animals, score=UNSET)

    categories = _categories(truth) or _categories(boxed)

    def judge(name: str, poses: Labels, matches: np.ndarray | None = None, model: Model | None = None) -> Evaluation:
        poses = poses.renamed(truth.skeleton)
        if len(categories) == 1:  # COCO's tools look for results under the labels' own number
            poses.category_id = np.repeat(categories, len(poses))
        paired = _paired(poses.renamed(shared), match_animals(animals, poses) if matches is None else matches)
        # An animal's size does not depend on which of its keypoints are scored.
        scored = replace(animals, boxes=animals.filled_boxes()).renamed(shared)
        unscored = [name for name in truth.skeleton.names if name not in shared.names]
        scores = score_keypoints(scored, *paired)
        if model is not None:
            poses = without_duplicates(poses, model.estimator.card.preprocessing)
        if scores and truth.skeleton.sigmas is not None and not unscored:
            scores |= average_precision(truth, poses)
        return Evaluation(name, scores, scored, *paired, poses, unscored, model)

    results = []
    for name, model in zip(names, loaded, strict=False):
        poses = detect_animals(model, truth) if detect else estimate_boxes(model.estimator, boxed, six_scales)
        results.append(judge(name, poses, None if detect or boxes else np.arange(len(animals)), model))
    return [*results, *map(judge, names[len(loaded) :], read)]


def summarise(results: Sequence[Evaluation]) -> dict[str, Any]:
    """One entry's summary, or for several, each summary under its name."""
    return results[0].summary() if len(results) == 1 else {result.name: result.summary() for result in results}


def _held_out(labels: Labels) -> Labels:
    held = first_split(labels, "val", "test")
    return keep_animals(labels, held) if held.any() else labels


def _scorable(labels: Labels) -> np.ndarray:
    """(N,) whether a row is one animal with labels. A test set withholds all of them, and there a box will do."""
    labelled = (labels.visibility != Visibility.UNLABELLED).any(1)
    return labels.is_one_animal() & np.isfinite(labels.filled_boxes()).all(1) & (labelled | ~labelled.any())


def _categories(labels: Labels) -> list[int]:
    return [] if labels.category_id is None else np.unique(labels.category_id).tolist()


def _boxes(path: Path, truth: Labels) -> Labels:
    found = load_predictions(path, truth)
    if truth.category_id is None and len(kinds := _categories(found)) > 1:
        raise AlulaError(f"{path}: has boxes of {len(kinds)} categories, and no labels say which is meant: keep one")
    return found.select(np.isfinite(found.filled_boxes()).all(1))


def _read(path: Path, truth: Labels) -> Labels:
    """Predictions with a score each, by which AP ranks them."""
    poses = load_predictions(path, truth)
    placed = np.isfinite(poses.keypoints).any((1, 2))
    if not placed.any() and np.isfinite(poses.boxes).any():
        raise AlulaError(f"{path}: has boxes but no keypoints; to run a model on them, use --model NAME --boxes {path}")
    score = rescore(np.ones(len(poses)), poses.confidence) if poses.has_confidence else np.ones(len(poses))
    return replace(poses, score=np.where(np.isnan(poses.score), score, poses.score), category_id=None).select(placed)


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's own name, numbered where two are the same."""
    names = [path.resolve().name for path in paths]
    return [name if names.count(name) == 1 else f"{place + 1}-{name}" for place, name in enumerate(names)]


def _shared_skeleton(labelled: Skeleton, models: list[Model], source: object) -> Skeleton:
    kept = np.ones(len(labelled), bool)
    for model in models:
        name, other = model.estimator.folder, model.skeleton
        kept &= other.indices(labelled.names) >= 0
        if not kept.any():
            raise AlulaError(
                f"{name}: shares no keypoint name with {source}: it has {', '.join(other.names[:8])}, "
                f"and the labels have {', '.join(labelled.names[:8])}"
            )
    return labelled.part(kept)


def _paired(poses: Labels, matches: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The keypoints and confidence of each match, and NaN where that is -1."""

    def pick(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[matches]

    return pick(poses.keypoints), pick(poses.confidence) if poses.has_confidence else None
