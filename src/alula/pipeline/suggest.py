"""Picking the frames that are most worth labelling, and starting their labels with a model."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from alula.core.arguments import as_list
from alula.core.boxes import box_centres, box_sizes
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import SEEN, Poses
from alula.core.progress import Progress
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble
from alula.formats.output import require_new
from alula.formats.run.record import is_run_output
from alula.formats.saving import output_path, save_labels
from alula.media.discovery import find_footage
from alula.media.images import read_image
from alula.media.sources import is_video
from alula.media.video import reader_for, video_info

if TYPE_CHECKING:
    from alula.pipeline.model import Model

_CANDIDATES_EACH = 10  # frames that the model sees for each one picked
_FEWEST_CANDIDATES = 200
_PICKS_A_STRETCH = 2
_THUMBNAIL = (24, 24)


class Suggestion(NamedTuple):
    path: Path  # of the project
    labels: Labels
    skipped: list[str]  # why an input could not be read, or not to its end


@dataclass
class _Candidate:
    image: ImageRef
    thumbnail: np.ndarray
    poses: Poses


def suggest_frames(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    count: int = 20,
    model: "str | Path | Model | None" = "bird",
    format: str = "dlc",
    skeleton: str | Path | Skeleton | None = None,
    device: str = "auto",
) -> Suggestion:
    """Pick the frames most worth labelling, and write them as a project with a model's confident points filled in.

    Args:
        inputs: Videos, photos, and folders of them.
        out: A new folder for the project.
        count: How many frames to pick. They are varied, spread over the footage, and favour the model's doubts.
        model: The model that starts the labels: a name, a folder, or what `alula.load` gives. None runs no
            model, and neither does one that has none of the `skeleton`'s keypoints.
        format: "dlc" or "sleap".
        skeleton: The keypoints to label, if not the model's. They match the model's by name.
        device: Where the model runs.

    Returns:
        The project's path, its labels, and why any input was skipped.

    Raises:
        AlulaError: If `out` already holds something, or no frame can be read.
    """
    if format not in ("dlc", "sleap") or count < 1:
        raise AlulaError(f"suggestions are 1 or more frames for dlc or sleap, not {count} for {format}")
    path = output_path(Path(out), format)
    require_new(path)
    if format == "sleap":
        from alula.formats.sleap import import_sleap_io

        import_sleap_io()  # fail before the work, not after it
    files = [item.path for item in find_footage(as_list(inputs, "inputs"), ignore=is_run_output).inputs]
    wanted = None if skeleton is None else load_skeleton(skeleton)
    if isinstance(model, str | Path) and wanted and not _shares_keypoints(wanted, model):
        model = None  # it could start no label, and its doubt would be about another animal
    if isinstance(model, str | Path):
        from alula.pipeline.model import load

        model = load(model, device=device)
    if (wanted := wanted or (model.skeleton if model else None)) is None:
        raise AlulaError("without a model, give the skeleton to label")
    labels, skipped = pick_frames(files, count, wanted, model)
    if format == "sleap":
        from alula.formats.sleap.writing import save_sleap

        save_sleap(labels, path, suggest=True)
    else:
        save_labels(replace(labels, confidence=np.full_like(labels.confidence, np.nan)), path, format)
    return Suggestion(path, labels, skipped)


def pick_frames(
    files: list[Path],
    count: int,
    skeleton: Skeleton,
    model: "Model | None",
    is_taken: Callable[[ImageRef], bool] = lambda _: False,
) -> tuple[Labels, list[str]]:
    """Frames worth labelling, with the model's confident points, and why any file could not be read to its end."""
    skipped: list[str] = []
    budget = max(count * _CANDIDATES_EACH, _FEWEST_CANDIDATES)
    candidates = _survey(files, model.predict if model else lambda _: Poses.empty(skeleton), budget, is_taken, skipped)
    if not candidates:
        raise AlulaError(f"no frame could be read: {'; '.join(skipped[:3])}" if skipped else "no frame is left to pick")
    chosen = pick_varied(_features(candidates), np.array([_doubt(one.poses) for one in candidates]), count)
    labels = _prelabelled([candidates[place] for place in sorted(chosen)], model.skeleton if model else skeleton)
    labels = labels.renamed(skeleton)
    return labels.select(labels.placed.any(1)), skipped


def pick_varied(features: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Farthest-point sampling: each pick has the largest weight times distance to the picks before it.

    The rows are in order of time. They are cut into equal stretches, and each stretch gives two picks at most.
    """
    count = min(count, len(features))
    stretch = np.arange(len(features)) * math.ceil(count / _PICKS_A_STRETCH) // len(features)
    distance = np.full(len(features), np.inf)
    chosen = [int(weights.argmax())]
    while len(chosen) < count:
        distance = np.minimum(distance, np.linalg.norm(features - features[chosen[-1]], axis=1))
        merit = np.where(np.bincount(stretch[chosen], minlength=count)[stretch] < _PICKS_A_STRETCH, distance, -1)
        merit = merit * weights
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return chosen


def _shares_keypoints(skeleton: Skeleton, model: str | Path) -> bool:
    try:
        return bool((load_skeleton(model).indices(skeleton.names) >= 0).any())
    except AlulaError:  # a hub id, or a fault that loading the model will name
        return True


def _survey(
    files: list[Path],
    predict: Callable[[np.ndarray], Poses],
    budget: int,
    is_taken: Callable[[ImageRef], bool],
    skipped: list[str],
) -> list[_Candidate]:
    """The model's answer on about `budget` evenly spaced frames. Nothing else is kept, however long the videos."""
    lengths = dict.fromkeys(files, 1)
    for file in filter(is_video, files):
        with suppress(AlulaError):  # reported when it is read
            lengths[file] = video_info(file).frames or 1
    step = max(sum(lengths.values()) // budget, 1)
    photos = [file for file in files if not is_video(file) and not is_taken(ImageRef(file))]
    chosen = [*filter(is_video, files), *photos[:: len(photos) // budget + 1]]
    candidates: list[_Candidate] = []
    done, total = 0, sum(lengths[file] for file in chosen)
    with Progress() as progress:
        for file in chosen:
            own: list[_Candidate] = []
            stride = min(step, lengths[file])
            try:
                for image, render in _images(file):
                    progress.update("Looking through the footage", done := done + 1, total, "frames")
                    if (image.frame or 0) % stride == 0 and not is_taken(image):
                        own.append(_candidate(image, render(), predict))
                    if len(own) > 2 * budget:  # the header understated the length
                        own, stride = own[::2], 2 * stride
            except AlulaError as error:
                skipped.append(str(error))
            candidates += own
    return candidates


def _images(file: Path) -> Iterator[tuple[ImageRef, Callable[[], np.ndarray]]]:
    if not is_video(file):
        yield ImageRef(file, video=file.parent.name), partial(read_image, file)
        return
    for index, (time, render) in enumerate(reader_for(file).lazy_frames(file, None)):
        yield ImageRef(file, index, video=file.name, time=None if np.isnan(time) else time), render


def _candidate(image: ImageRef, pixels: np.ndarray, predict: Callable[[np.ndarray], Poses]) -> _Candidate:
    grey = cv2.cvtColor(cv2.resize(pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    return _Candidate(replace(image, width=pixels.shape[1], height=pixels.shape[0]), grey, predict(pixels))


def _doubt(poses: Poses) -> float:
    """From 0.25 if the model is sure of every animal, up to 1.25. A frame with none may be a miss, so it counts."""
    return 0.25 + float(1 - np.nan_to_num(poses.confidence).mean(1).min()) if len(poses) else 0.25


def _features(candidates: list[_Candidate]) -> np.ndarray:
    """The scene, the shape of the least certain animal, and a little of the time, which parts equal frames."""
    shapes = np.zeros((len(candidates), len(candidates[0].poses.skeleton), 2))
    for row, candidate in enumerate(candidates):
        if len(poses := candidate.poses):
            animal = np.nan_to_num(poses.confidence).mean(1).argmin()
            box = poses.boxes[animal]
            shapes[row] = np.nan_to_num(poses.keypoints[animal] - box_centres(box)) / max(box_sizes(box).max(), 1)
    scenes = np.array([candidate.thumbnail for candidate in candidates], dtype=np.float32)
    parts = []
    for values, weight in ((scenes, 1), (shapes, 1), (np.arange(len(candidates)), 0.1)):
        centred = (values - values.mean(0)).reshape(len(candidates), -1)
        parts.append(weight * centred / max(np.sqrt(centred.var(0).sum()), 1e-6))
    return np.hstack(parts, dtype=np.float32)


def _prelabelled(candidates: list[_Candidate], skeleton: Skeleton) -> Labels:
    keypoints = np.concatenate([candidate.poses.keypoints for candidate in candidates])
    confidence = np.concatenate([candidate.poses.confidence for candidate in candidates])
    return assemble(
        skeleton,
        [candidate.image for candidate in candidates],
        np.repeat(np.arange(len(candidates)), [len(candidate.poses) for candidate in candidates]),
        np.where(confidence[..., None] >= SEEN, keypoints, np.nan),
        confidence=confidence,
    )
