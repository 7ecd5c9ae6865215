"""From any path that a user gives to a study that holds it."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from alula.app.labelled import MAX_ANIMALS, FrameLabels, animals_of
from alula.app.study import MAX_FRAMES, NewFrame, Study
from alula.core.arguments import as_path
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.skeleton import Skeleton
from alula.formats import load_labels
from alula.formats.frames import available
from alula.formats.run import RECORD, load_run
from alula.formats.run.record import SOURCES, STUDY, is_run_output
from alula.media.discovery import MEDIA_SUFFIXES, find_footage, printable
from alula.media.sources import VIDEO_SUFFIXES, is_frame, is_video, load_images
from alula.runtime.folder import bundled_models

DEFAULT_STUDY = "alula-study"

_MOST_PREDICTED = 200  # frames taken from a model's predictions, each of which needs a picture and a person's look

log = logging.getLogger(__name__)


def open_study(path: str | Path = DEFAULT_STUDY, folder: str | Path | None = None) -> Study:
    """Open a study, or make one.

    Args:
        path: A study; a new or empty folder for one; or footage, labels or a run. Those go into a study beside them
            whose name ends in `-study`. Only a run is ever written to: corrections, zones and results.
        folder: The study to put them into instead.

    Raises:
        AlulaError: If `path` is none of these, or the study's folder holds something else.
    """
    path = Path(os.path.abspath(as_path(path, "path")))
    if folder is None and (path / STUDY).is_file():
        return Study(path)
    if folder is None and _is_unused(path) and (path.is_dir() or not path.suffix[1:2].isalpha()):
        return Study(path)
    contents = _contents(path)  # before any folder is made
    beside = path.parent if os.access(path.parent, os.W_OK) else Path.cwd()
    home = beside / f"{path.name if path.is_dir() else path.stem}-study" if folder is None else Path(folder)
    if not (_is_unused(home) or (home / STUDY).is_file()):
        raise AlulaError(f"{home}: holds other files, so it cannot be the study. Name another folder with --study")
    study = Study(home)
    for note in _add(study, path, contents):
        log.info(note)
    return study


def add_path(study: Study, path: str | Path) -> list[str]:
    """Add footage, labels or a run to a study, and return what to tell the user."""
    path = Path(os.path.abspath(os.path.expanduser(path)))
    return _add(study, path, _contents(path))


def _is_unused(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.glob("[!.]*")))


def _contents(path: Path) -> Labels | list[Path] | None:
    """The labels at a path, or its footage, or None for a run."""
    if not path.exists():
        raise AlulaError(f"{path}: no such file or folder")
    if (path / RECORD).is_file() and (path / SOURCES).is_file():
        return None
    if path.suffix.lower() in MEDIA_SUFFIXES or (path.is_file() and is_video(path)):
        return [path]
    try:
        labels = load_labels(path)
    except AlulaError as error:
        if not path.is_dir():
            raise
        try:
            footage = _footage(path)
        except AlulaError as other:
            raise AlulaError(f"{error}; and there are {other}") from None
        log.debug("%s is taken for footage: %s", path, error)
        return footage
    if path.is_dir() and labels.has_confidence:  # footage with another tool's predictions beside it
        with suppress(AlulaError):
            return _footage(path)
    if len(labels.images) > MAX_FRAMES and not labels.has_confidence:
        raise AlulaError(f"{path}: has {len(labels.images):,} frames, and a study holds at most {MAX_FRAMES:,}")
    if len(labels) and np.bincount(labels.image_index).max() > MAX_ANIMALS:
        raise AlulaError(f"{path}: has a frame with more than {MAX_ANIMALS} animals")
    return labels


def _footage(folder: Path) -> list[Path]:
    return [item.path for item in find_footage([folder], ignore=is_run_output).inputs]


def _add(study: Study, path: Path, contents: Labels | list[Path] | None) -> list[str]:
    if isinstance(contents, list):
        return [_add_footage(study, contents)]
    if isinstance(contents, Labels):
        return _import_labels(study, path, contents)
    run = load_run(path, corrected=False)
    _take_keypoints(study, run.skeleton)
    with study.changing_settings() as settings:
        settings.runs = list(dict.fromkeys([*settings.runs, str(path)]))
        if settings.model is None and run.settings.get("model") in bundled_models():
            settings.model = run.settings["model"]
    _add_footage(study, [Path(source.path) for source in run.sources if source.path and source.frames])
    return [f"The run {path.name} is ready to proofread"]


def _add_footage(study: Study, files: list[Path]) -> str:
    names = [str(file) for file in files if printable(file) == str(file)]
    with study.changing_settings() as settings:
        before = len(settings.footage)
        settings.footage = list(dict.fromkeys([*settings.footage, *names]))
    note = f"New photos and videos: {len(settings.footage) - before:,}"
    if odd := [printable(file) for file in files if printable(file) != str(file)]:
        note += f". Rename {len(odd):,} more, whose names are not UTF-8, such as {odd[0]}"
    return note


def _take_keypoints(study: Study, skeleton: Skeleton) -> None:
    if study.settings.skeleton is None:
        study.set_skeleton(skeleton)


def _import_labels(study: Study, path: Path, labels: Labels) -> list[str]:
    if str(path) in study.settings.imported:
        return [f"{path.name} was imported before, so the study's own labels stand"]
    _take_keypoints(study, labels.skeleton)
    skeleton, renamed, present = study.skeleton, study.settings.renamed, np.array(available(labels.images), bool)
    if not present.any():
        raise AlulaError(f"{path}: none of its {len(present):,} images was found. Put them beside it")
    wanted = np.flatnonzero(present)
    if labels.has_confidence:
        wanted = wanted[:: math.ceil(len(wanted) / _MOST_PREDICTED)]
    rows = [own[labels.is_one_animal()[own]] for own in labels.rows_by_image()]

    def new_frame(place: int, pixels: np.ndarray | None) -> NewFrame:
        image, animals = labels.images[place], animals_of(labels.select(rows[place]), skeleton, renamed)
        number = image.frame if is_frame(image) else None
        return NewFrame(image.path.absolute(), number, pixels, FrameLabels(animals=animals))

    def new_frames() -> Iterator[NewFrame]:
        inside = [place for place in wanted.tolist() if is_frame(labels.images[place])]
        yield from (new_frame(place, None) for place in np.setdiff1d(wanted, inside).tolist())
        for position, pixels in load_images([labels.images[place] for place in inside]):
            yield new_frame(inside[position], pixels)

    notes = [f"Frames imported from {path.name}: {len(study.add_frames(new_frames())):,}"]
    if len(wanted) < present.sum():
        notes.append(
            f"They are a sample of its {present.sum():,}. To proofread all, make a run of it with `alula lift`"
        )
    if not present.all():
        notes.append(f"Left out, as their images were not found: {(~present).sum():,}")
    names = np.array(labels.skeleton.names)
    if len(unknown := names[skeleton.indices(renamed.get(name, name) for name in labels.skeleton.names) < 0]):
        notes.append(f"Left out, as the study has no such keypoints: {', '.join(unknown)}")
    videos = {image.path.absolute() for image in labels.images if image.data is None and is_frame(image)}
    project = path if path.is_dir() else path.parent  # DeepLabCut keeps its videos in a folder there
    videos |= {file for file in [*project.glob("videos/*"), *path.glob("*")] if file.suffix.lower() in VIDEO_SUFFIXES}
    _add_footage(study, sorted(video for video in videos if video.exists()))
    with study.changing_settings() as settings:
        settings.imported.append(str(path))
    return notes
