"""Writing for DeepLabCut: a project from labels, and its analysis tables from predictions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import yaml

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.formats.assemble import MAX_LABEL_BYTES
from alula.formats.dlc.csv_layout import write_csv
from alula.formats.dlc.reading import CONFIG, LABELED, project_of
from alula.formats.frames import export_images, folder_names, with_image_files, with_sizes
from alula.formats.grouping import animal_slots, split_images
from alula.formats.output import new_folder
from alula.formats.paths import relative_name
from alula.formats.text import Key
from alula.media.sources import is_frame

_SCORER = "alula"
_UNIQUE = "single"  # the individual that holds the points of no animal, such as the corners of an arena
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


def save_dlc(labels: Labels, path: Path) -> None:
    """A .csv or .h5 path gets one table. A folder gets a project, or for predictions a table for each video."""
    if not labels.images:
        raise AlulaError(f"{path}: there are no images to write a table of")
    if path.suffix.lower() in (".csv", ".h5"):
        if not labels.has_confidence:
            labels = with_image_files(labels, path)
        _save_table(labels, [path])
    elif not labels.has_confidence:
        _save_project(labels, path)
    else:
        # Photos share one table.
        names = folder_names([image if is_frame(image) else replace(image, video=None) for image in labels.images])
        with new_folder(path):
            for name, part in split_images(labels, names):
                _save_table(part, [path / f"{name}DLC_{_SCORER}{suffix}" for suffix in (".csv", ".h5")])


def _save_project(labels: Labels, folder: Path) -> None:
    labels = with_sizes(labels)
    names = folder_names(labels.images)
    individuals, slots = animal_slots(labels)
    layout = _layout(labels, individuals, slots)
    videos = {
        str(image.path if is_frame(image) and image.path.stem == name else Path("videos", f"{name}.mp4")): {
            "crop": f"0, {image.width or 0}, 0, {image.height or 0}"
        }
        for name, image in dict(zip(names, labels.images, strict=True)).items()
    }
    animals = [name for name in layout if name != _UNIQUE]
    parts = layout[animals[0]] if animals else []
    body = {
        "bodyparts": "MULTI!",
        "individuals": animals,
        "multianimalbodyparts": parts,
        "uniquebodyparts": layout.get(_UNIQUE, []),
    }
    settings = {
        "Task": _SCORER,
        "scorer": _SCORER,
        "date": f"{date.today():%b%d}",
        "multianimalproject": "" not in layout,
        "identity": False,
        "project_path": str(folder.absolute()),
        "video_sets": videos,
        **({"bodyparts": parts} if "" in layout else body),
        "skeleton": [list(edge) for edge in labels.skeleton.edges],
    }
    with new_folder(folder):
        (folder / "videos").mkdir()
        (folder / CONFIG).write_text(yaml.safe_dump(settings | _SETTINGS, sort_keys=False), encoding="utf-8")
        images = export_images(labels.images, [folder / LABELED / name for name in names])
        for name, part in split_images(replace(labels, images=images, track=slots), names):
            rows = [(LABELED, name, image.path.name) for image in part.images]
            paths = [folder / LABELED / name / f"CollectedData_{_SCORER}{suffix}" for suffix in (".csv", ".h5")]
            _write(part, paths, rows, part.image_index, layout, part.track)


def _save_table(labels: Labels, paths: list[Path]) -> None:
    individuals, slots = animal_slots(labels)
    rows: Sequence[Key] | range
    if any(map(is_frame, labels.images)):
        if len({image.path for image in labels.images}) > 1:
            raise AlulaError(f"{paths[0]}: a DeepLabCut table holds one video; give a folder to get a table for each")
        frames = np.array([image.frame for image in labels.images])
        rows, index = range(frames.max() + 1), frames[labels.image_index]  # readers take row n for frame n
    else:
        root = project_of(paths[0]) or paths[0].parent
        rows, index = [(relative_name(image.path, root),) for image in labels.images], labels.image_index
    _write(labels, paths, rows, index, _layout(labels, individuals, slots), slots)


def _layout(labels: Labels, individuals: list[str], slots: np.ndarray) -> dict[str, list[str]]:
    """The keypoints of each individual. A lone animal without a name gets the single-animal layout."""
    names = labels.skeleton.names
    if len(individuals) <= 1 and not any(labels.track_name):
        return {"": names}
    layout = dict.fromkeys(individuals or [""], names)
    if _UNIQUE in individuals and not labels.has_confidence:
        placed, unique = np.isfinite(labels.keypoints[..., 0]), slots == individuals.index(_UNIQUE)
        own = placed[unique].any(0)
        if not (own & placed[~unique].any(0)).any():
            layout = dict.fromkeys(individuals, np.array(names)[~own].tolist())
            layout[_UNIQUE] = np.array(names)[own].tolist()
    return layout


def _write(
    labels: Labels,
    paths: list[Path],
    rows: Sequence[Key] | range,
    index: np.ndarray,
    layout: dict[str, list[str]],
    slots: np.ndarray,
) -> None:
    """Write each animal into the row `index` and the columns of the individual `slots`."""
    points = np.dstack([labels.keypoints, labels.confidence]) if labels.has_confidence else labels.keypoints
    shape = len(rows), len(layout), *points.shape[1:]
    if 8 * np.prod(shape, dtype=float) > MAX_LABEL_BYTES:
        raise AlulaError(
            f"{paths[0]}: {len(rows):,} rows of {len(layout):,} individuals are too many for DeepLabCut's wide table; "
            "write csv, parquet or sleap instead"
        )
    grid = np.full(shape, np.nan)
    grid[index, slots] = points
    blocks = [grid[:, slot, labels.skeleton.indices(names)] for slot, names in enumerate(layout.values())]
    values = np.concatenate(blocks, axis=1).reshape(len(rows), -1)
    levels = ("scorer", "bodyparts", "coords") if "" in layout else ("scorer", "individuals", "bodyparts", "coords")
    columns = [
        (_SCORER, *([individual] if individual else []), name, field)
        for individual, names in layout.items()
        for name in names
        for field in ("x", "y", "likelihood")[: points.shape[2]]
    ]
    for path in paths:
        if path.suffix.lower() == ".h5":
            from alula.formats.dlc.pandas_hdf import write_frame

            write_frame(path, "df_with_missing", rows, columns, levels, values)
        else:
            write_csv(path, rows, columns, levels, values)
