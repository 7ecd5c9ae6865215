"""Picking the frames that are most worth labelling, and starting their labels with a model."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from alula.core.arguments import as_list
from alula.core.boxes import box_centres, box_sizes
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import SEEN, Poses
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble
from alula.formats.output import require_new
from alula.formats.run.record import is_run_output
from alula.formats.saving import output_path, save_labels
from alula.media.discovery import find_footage
from alula.media.images import read_image
from alula.media.sources import is_video
from alula.media.video import read_frames, video_info

if TYPE_CHECKING:
    from alula.pipeline.model import Model

_CANDIDATES_EACH = 10  # frames that the model sees for each one picked
_FEWEST_CANDIDATES = 200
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
    model: "str | Path | Model" = "bird",
    format: str = "dlc",
    skeleton: str | Path | Skeleton | None = None,
    device: str = "auto",
) -> Suggestion:
    """Pick the frames most worth labelling, and write them as a project with a model's confident points filled in.

    Args:
        inputs: Videos, photos, and folders of them.
        out: A new folder for the project.
        count: How many frames to pick. They are varied, and favour those where the model is unsure.
        model: The model that starts the labels: a name, a folder, or what `alula.load` gives.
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
    if isinstance(model, str | Path):
        from alula.pipeline.model import load

        model = load(model, device=device)

    skipped: list[str] = []
    candidates = _survey(files, model, max(count * _CANDIDATES_EACH, _FEWEST_CANDIDATES), skipped)
    if not candidates:
        raise AlulaError(f"no frame could be read: {'; '.join(skipped[:3])}")
    chosen = pick_varied(_features(candidates), np.array([_doubt(one.poses) for one in candidates]), count)
    labels = _prelabelled([candidates[place] for place in sorted(chosen)], model.skeleton).renamed(
        wanted or model.skeleton
    )
    labels = labels.select(np.isfinite(labels.keypoints).any((1, 2)))
    if format == "sleap":
        from alula.formats.sleap.writing import save_sleap

        save_sleap(labels, path, suggest=True)
    else:
        save_labels(replace(labels, confidence=np.full_like(labels.confidence, np.nan)), path, format)
    return Suggestion(path, labels, skipped)


def pick_varied(features: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Farthest-point sampling: each pick has the largest weight times distance to the picks before it."""
    distance = np.full(len(features), np.inf)
    chosen = [int(weights.argmax())]
    while len(chosen) < min(count, len(features)):
        distance = np.minimum(distance, np.linalg.norm(features - features[chosen[-1]], axis=1))
        distance[chosen[-1]] = -1
        chosen.append(int((distance * weights).argmax()))
    return chosen


def _survey(files: list[Path], model: "Model", budget: int, skipped: list[str]) -> list[_Candidate]:
    """The model's answer on about `budget` evenly spaced frames. Nothing else is kept, however long the videos."""
    lengths = dict.fromkeys(files, 1)
    for file in filter(is_video, files):
        with suppress(AlulaError):  # reported when it is read
            lengths[file] = video_info(file).frames or 1
    step = max(sum(lengths.values()) // budget, 1)
    photos = [file for file in files if not is_video(file)]
    candidates: list[_Candidate] = []
    for file in [*filter(is_video, files), *photos[:: len(photos) // budget + 1]]:
        own: list[_Candidate] = []
        stride = min(step, lengths[file])
        try:
            for image, pixels in _images(file):
                if (image.frame or 0) % stride == 0:
                    grey = cv2.cvtColor(
                        cv2.resize(pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY
                    )
                    own.append(_Candidate(image, grey, model.predict(pixels)))
                if len(own) > 2 * budget:  # the header understated the length
                    own, stride = own[::2], 2 * stride
        except AlulaError as error:
            skipped.append(str(error))
        candidates += own
    return candidates


def _images(file: Path) -> Iterator[tuple[ImageRef, np.ndarray]]:
    if not is_video(file):
        pixels = read_image(file)
        yield ImageRef(file, None, pixels.shape[1], pixels.shape[0], video=file.parent.name), pixels
        return
    for index, time, pixels in read_frames(file):
        known_time = None if np.isnan(time) else time
        yield ImageRef(file, index, pixels.shape[1], pixels.shape[0], video=file.name, time=known_time), pixels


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
