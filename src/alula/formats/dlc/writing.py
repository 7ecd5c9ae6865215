"""Writing for DeepLabCut: a project from labels, and its analysis tables from predictions."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from alula.core.errors import AlulaError
from alula.core.labels import UNIQUE, Labels
from alula.core.poses import NO_TRACK, PlacedBy
from alula.formats.assemble import MAX_LABEL_BYTES
from alula.formats.dlc.csv_layout import write_csv
from alula.formats.dlc.landmarks import landmarks_of, set_landmarks_apart
from alula.formats.dlc.layout import COLLECTED, CONFIG, LABELED, OWN_ENDING, OWN_SCORER, TRACKED, project_of
from alula.formats.frames import export_images, folder_names, with_image_files, with_sizes
from alula.formats.grouping import animal_slots, split_images
from alula.formats.output import new_folder
from alula.formats.paths import relative_name
from alula.formats.text import Key
from alula.media.anamorphic import on_stored_pixels
from alula.media.sources import is_frame

_TWINS = (".csv", ".h5")
_NUMBERED_TRACK = re.compile(r"track_\d+")  # what SLEAP and Alula call a track that nobody has named
_CORRECTED, _FILLED = 1.0, 0.01  # the likelihoods that DeepLabCut gives such points when tracks are refined
_SETTINGS = {
    "start": 0,
    "stop": 1,
    "numframes2pick": 20,
    "skeleton_color": "black",
    "pcutoff": 0.6,
    "dotsize": 8,
    "alphavalue": 0.7,
    "colormap": "rainbow",
    "TrainingFraction": [0.95],
    "iteration": 0,
    "engine": "pytorch",
    "default_net_type": "resnet_50",
    "default_augmenter": "default",
    "default_track_method": "ellipse",
    "snapshotindex": -1,
    "batch_size": 8,
    "cropping": False,
    "corner2move2": [50, 50],
    "move2corner": True,
}

log = logging.getLogger(__name__)


class _Layout(NamedTuple):
    individuals: list[str]  # [""] in the single-animal layout
    landmarks: list[str]

    @property
    def is_multi_animal(self) -> bool:
        return self.individuals != [""]


def save_dlc(labels: Labels, path: Path, suffixes: Sequence[str] = _TWINS) -> None:
    """A .csv or .h5 path gets one table. A folder gets a project, or for predictions a table for each video.

    `suffixes` are the kinds of file in which a folder gets each table of predictions.
    """
    if not labels.images:
        raise AlulaError(f"{path}: there are no images to write a table of")
    labels = set_landmarks_apart(labels)
    scored = labels.has_confidence
    if path.suffix.lower() in _TWINS:
        labels = labels if scored else with_image_files(labels, path)
        _save_table(*_arrange(labels), [path], scored)
    elif not scored:
        _save_project(labels, path)
    else:
        # Photos share one table.
        names = folder_names([image if is_frame(image) else replace(image, video=None) for image in labels.images])
        with new_folder(path):
            for name, part in split_images(labels, names):
                part, layout = _arrange(part)
                stem = name + OWN_ENDING + (TRACKED if layout.is_multi_animal else "")
                _save_table(part, layout, [path / (stem + suffix) for suffix in suffixes], scored)


def save_dlc_h5(labels: Labels, path: Path) -> None:
    """Without the CSV twins of predictions, which keypoint-MoSeq would take for a second recording of the same name."""
    save_dlc(labels, path, (".h5",))


def _arrange(labels: Labels) -> tuple[Labels, _Layout]:
    """The table's layout, and the labels with each animal's place among its individuals as their track."""
    landmarks = landmarks_of(labels.images)[0]
    names = {name for name in labels.track_name.tolist() if name and not _NUMBERED_TRACK.fullmatch(name)}
    is_always_alone = len(np.unique(labels.image_index)) == len(labels)
    if is_always_alone and not names and not landmarks:
        if (pieces := len(np.unique(labels.track))) > 1 and is_frame(labels.images[0]):
            log.info(f"{labels.images[0].path.name}: {pieces:,} tracks that never overlap were written as one animal")
        return replace(labels, track=np.zeros(len(labels), int)), _Layout([""], [])
    individuals, slots = animal_slots(_one_track_for_each_name(labels))
    return replace(labels, track=slots), _Layout(individuals or ["individual1"], landmarks)


def _one_track_for_each_name(labels: Labels) -> Labels:
    """Pieces of track with one name are one animal, and tracks of one number in different videos need not be."""
    pairs = zip(labels.track.tolist(), labels.track_name.tolist(), strict=True)
    names = [name or ("" if track == NO_TRACK else f"track_{track}") for track, name in pairs]
    in_order = dict.fromkeys(names[row] for row in np.argsort(labels.track, kind="stable"))
    numbers = {name: number for number, name in enumerate(in_order)} | {"": NO_TRACK}
    return replace(labels, track=np.array([numbers[name] for name in names], int), track_name=np.array(names, object))


def _save_project(labels: Labels, folder: Path) -> None:
    labels, layout = _arrange(with_sizes(labels))
    names, columns = folder_names(labels.images), _columns(labels, layout, scored=False)
    videos = {
        str(image.path if is_frame(image) and image.path.stem == name else Path("videos", f"{name}.mp4")): {
            "crop": f"0, {image.width or 0}, 0, {image.height or 0}"
        }
        for name, image in dict(zip(names, labels.images, strict=True)).items()
    }
    multi_animal = {
        "bodyparts": "MULTI!",
        "individuals": layout.individuals,
        "multianimalbodyparts": labels.skeleton.names,
        "uniquebodyparts": layout.landmarks,
    }
    settings = {
        "Task": OWN_SCORER,
        "scorer": OWN_SCORER,
        "date": f"{date.today():%b%d}",
        "multianimalproject": layout.is_multi_animal,
        "identity": False,
        "project_path": str(folder.absolute()),
        "video_sets": videos,
        **(multi_animal if layout.is_multi_animal else {"bodyparts": labels.skeleton.names}),
        "skeleton": [list(edge) for edge in labels.skeleton.edges],
    }
    with new_folder(folder):
        (folder / "videos").mkdir()
        (folder / CONFIG).write_text(yaml.safe_dump(settings | _SETTINGS, sort_keys=False), encoding="utf-8")
        images = export_images(labels.images, [folder / LABELED / name for name in names])
        for name, part in split_images(replace(labels, images=images), names):
            rows = [(LABELED, name, image.path.name) for image in part.images]
            paths = [folder / LABELED / name / f"{COLLECTED}_{OWN_SCORER}{suffix}" for suffix in _TWINS]
            _check_size(len(rows), columns, paths[0])
            _write(paths, rows, columns, _points(part, layout)[..., :2])


def _save_table(labels: Labels, layout: _Layout, paths: list[Path], scored: bool) -> None:
    columns, fields = _columns(labels, layout, scored), slice(3 if scored else 2)
    if not any(map(is_frame, labels.images)):
        root = project_of(paths[0]) or paths[0].parent
        _check_size(len(labels.images), columns, paths[0])
        rows = [(relative_name(image.path, root),) for image in labels.images]
        _write(paths, rows, columns, _points(labels, layout)[..., fields])
        return
    if len({image.path for image in labels.images}) > 1:
        raise AlulaError(f"{paths[0]}: a DeepLabCut table holds one video; give a folder to get a table for each")
    video, frames = labels.images[0].path, np.array([image.frame for image in labels.images])
    _check_size(int(frames.max()) + 1, columns, paths[0])
    points = _points(on_stored_pixels(labels), layout)
    every_frame = np.full((frames.max() + 1, *points.shape[1:]), np.nan)  # readers take row n for frame n
    every_frame[frames] = points
    _write(paths, range(len(every_frame)), columns, every_frame[..., fields], relative_name(video, paths[0].parent))


def _columns(labels: Labels, layout: _Layout, scored: bool) -> list[Key]:
    bodyparts = [(individual, name) for individual in layout.individuals for name in labels.skeleton.names]
    bodyparts += [(UNIQUE, name) for name in layout.landmarks]
    return [
        (OWN_SCORER, individual, name, field) if layout.is_multi_animal else (OWN_SCORER, name, field)
        for individual, name in bodyparts
        for field in (("x", "y", "likelihood") if scored else ("x", "y"))
    ]


def _points(labels: Labels, layout: _Layout) -> np.ndarray:
    """(images, bodyparts of all individuals, 3) x, y and likelihood, in the order of `_columns`."""
    likelihood = np.where(labels.placed & (labels.placed_by == PlacedBy.PERSON), _CORRECTED, labels.confidence)
    likelihood[labels.placed & (labels.placed_by == PlacedBy.INTERPOLATION)] = _FILLED
    animals = np.full((len(labels.images), len(layout.individuals), len(labels.skeleton), 3), np.nan)
    animals[labels.image_index, labels.track] = np.dstack([labels.keypoints, likelihood])
    landmarks = np.full((len(labels.images), len(layout.landmarks), 3), np.nan)
    names, points = landmarks_of(labels.images)
    landmarks[:, [layout.landmarks.index(name) for name in names]] = points
    return np.concatenate([animals.reshape(len(animals), -1, 3), landmarks], axis=1)


def _check_size(rows: int, columns: list[Key], path: Path) -> None:
    if 8 * rows * len(columns) > MAX_LABEL_BYTES:
        raise AlulaError(
            f"{path}: {rows:,} rows of {len(columns):,} columns are too many for DeepLabCut's wide table; "
            "write csv, parquet or sleap instead"
        )


def _write(
    paths: list[Path], rows: Sequence[Key] | range, columns: list[Key], points: np.ndarray, video: str = ""
) -> None:
    levels = (
        ("scorer", "individuals", "bodyparts", "coords") if len(columns[0]) == 4 else ("scorer", "bodyparts", "coords")
    )
    values = points.reshape(len(rows), -1)
    for path in paths:
        if path.suffix.lower() == ".h5":
            from alula.formats.dlc.pandas_hdf import write_frame

            write_frame(path, rows, columns, levels, values, video)
        else:
            write_csv(path, rows, columns, levels, values)
