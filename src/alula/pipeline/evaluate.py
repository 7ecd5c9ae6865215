"""`alula eval`: scoring models, or files of predictions, against labels."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.arguments import as_list, as_path
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import UNSET, Poses, Visibility
from alula.core.progress import Progress
from alula.core.skeleton import Skeleton
from alula.core.threads import prefetch
from alula.formats import load_labels, load_predictions
from alula.formats.assemble import assemble
from alula.formats.grouping import first_split, keep_animals
from alula.media.sources import load_animals, load_images
from alula.metrics.confidence import calibration
from alula.metrics.matching import match_animals
from alula.metrics.oks import rescore, without_duplicates
from alula.metrics.pck import are_right, score_each_keypoint, score_keypoints
from alula.metrics.precision import average_precision
from alula.metrics.truth import count_labels, guesses, without_guesses
from alula.pipeline.model import Model, load
from alula.runtime.estimator import Estimator

_Report = Callable[[int, int], None]  # takes the images done, and their total

log = logging.getLogger(__name__)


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
        right, count = are_right(self.truth, self.keypoints), count_labels(self.truth)
        return {
            **self.scores,
            "points": count.points,
            "images": count.images,
            "too_few_labels": count.too_few,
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
    models: str | Path | Model | Sequence[str | Path | Model] = (),
    predictions: str | Path | Sequence[str | Path] = (),
    detect: bool = False,
    boxes: str | Path | None = None,
    six_scales: bool = False,
) -> list[Evaluation]:
    """Score models, or files of predictions, against labels.

    All are scored on the keypoints that the labels share with every model. A point in `labels` that a model was
    unsure of, or that was filled in, is left out.

    Args:
        labels: A label file, a project or `Labels`. Of a data set with official splits, the held-out one is scored.
        models: One or more names, folders, or what `alula.load` gives. By default they are given the labelled boxes.
        predictions: One or more files of keypoints in any format, folders of runs, or COCO result lists.
        detect: Let each model find the animals in the whole images.
        boxes: A file of a detector's boxes, such as a COCO result list, to give the models instead.
        six_scales: Average the heatmaps of six sizes of each box, as is usual on MPII.

    Returns:
        An `Evaluation` for each model, then for each file. Its `summary()` has the counts that its `scores` rest on.

    Raises:
        AlulaError: If there is nothing to score, the options contradict each other, a file cannot be read, or a model
            shares no keypoint with the labels.
    """
    models, predictions = as_list(models, "models", Model), as_list(predictions, "predictions")
    if not (models or predictions):
        raise AlulaError("nothing to score: give --model or --predictions")
    if (detect or boxes or six_scales) and not models:
        raise AlulaError("--detect, --boxes and --six-scales say how to run a --model, and there is none")
    if detect and (boxes or six_scales):
        raise AlulaError("--detect finds its own boxes, so it goes with neither --boxes nor --six-scales")
    source = "the labels" if isinstance(labels, Labels) else as_path(labels, "labels")
    truth = _truth(labels if isinstance(labels, Labels) else load_labels(labels), source)
    loaded = [model if isinstance(model, Model) else load(model) for model in models]
    read = [_read(Path(path), truth) for path in predictions]
    names = entry_names(loaded, predictions)
    shared = _shared_skeleton(truth.skeleton, loaded, source)
    animals = truth.select(_scorable(truth))
    boxed = _boxes(as_path(boxes, "boxes"), truth) if boxes else replace(animals, score=UNSET)
    count = count_labels(animals.renamed(shared))
    if count.points and count.too_few:
        log.warning("%s", count.caveat())
    if loaded and not (detect or boxes) and np.isnan(animals.boxes).any():
        log.warning("Boxes were made from the labelled keypoints, which helps a model. --detect scores whole frames")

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
        with Progress() as progress:
            report = partial(progress.update, name, unit="images")
            if detect:
                poses = _detect_animals(model, truth, report)
            else:
                poses = _estimate_boxes(model.estimator, boxed, six_scales, report)
        results.append(judge(name, poses, None if detect or boxes else np.arange(len(animals)), model))
    return [*results, *map(judge, names[len(loaded) :], read)]


def summarise(results: Sequence[Evaluation]) -> dict[str, Any]:
    """One entry's summary, or for several, each summary under its name."""
    return results[0].summary() if len(results) == 1 else {result.name: result.summary() for result in results}


def entry_names(models: Sequence[Model], predictions: Sequence[str | Path]) -> list[str]:
    """Each model's or file's own name, numbered where two are the same."""
    paths = [*(model.estimator.folder for model in models), *map(Path, predictions)]
    names = [path.resolve().name for path in paths]
    return [name if names.count(name) == 1 else f"{place + 1}-{name}" for place, name in enumerate(names)]


def _estimate_boxes(estimator: Estimator, boxed: Labels, six_scales: bool, report: _Report) -> Labels:
    """A pose for each row of `boxed`, ranked by the row's `score`, if any, times its keypoints' confidence."""
    boxes, total = boxed.filled_boxes(), len(np.unique(boxed.image_index))
    groups: list[np.ndarray] = []  # the rows of each image that has been read

    def images() -> Iterator[np.ndarray]:
        for rows, image in prefetch(load_animals(boxed), 2):
            report(len(groups), total)
            groups.append(rows)
            yield image

    keypoints = np.empty((len(boxed), len(estimator.skeleton), 2))
    confidence = np.empty(keypoints.shape[:2])
    if six_scales:
        for image in images():
            keypoints[groups[-1]], confidence[groups[-1]] = estimator.estimate_at_six_scales(image, boxes[groups[-1]])
    elif total:
        # One call lets the network take crops of several images at once. It asks for each image before its boxes.
        found = estimator.estimate_many(images(), (boxes[rows] for rows in groups))
        order = np.concatenate(groups)
        keypoints[order], confidence[order] = found
    score = rescore(np.nan_to_num(boxed.score, nan=1.0), confidence)
    return assemble(
        estimator.skeleton, boxed.images, boxed.image_index, keypoints, None, boxes, confidence, score=score
    )


def _detect_animals(model: Model, labels: Labels, report: _Report) -> Labels:
    """What `Model.predict` finds in each whole image. The labelled animals play no part."""
    found: dict[int, Poses] = {}
    for position, image in prefetch(load_images(labels.images), 2):
        report(len(found), len(labels.images))
        found[position] = model.predict(image)
    index = np.repeat(list(found), [len(poses) for poses in found.values()])
    poses = Poses.concatenate(list(found.values()))
    score = rescore(np.ones(len(index)), poses.confidence)
    return assemble(
        model.skeleton, labels.images, index, poses.keypoints, None, poses.boxes, poses.confidence, score=score
    )


def _truth(labels: Labels, source: object) -> Labels:
    """The held-out split, if there is one, without a model's guesses."""
    held = first_split(labels, "val", "test")
    labels = keep_animals(labels, held) if held.any() else labels
    if not labels.images:
        raise AlulaError(f"{source}: has no images")
    truth = without_guesses(labels)
    if guessed := int((guesses(labels) & labels.placed).sum()):
        if not truth.placed.any():
            raise AlulaError(f"{source}: has no labels to score against: every point is a model's guess")
        log.warning("%s: a model's unsure or filled-in points are no labels, and are left out (%d)", source, guessed)
    return truth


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
