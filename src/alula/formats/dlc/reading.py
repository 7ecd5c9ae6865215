"""Reading DeepLabCut's projects, labels and predictions. Lightning Pose uses the same tables."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.settings import read_settings
from alula.core.skeleton import skeleton_for
from alula.formats.assemble import assemble, blank_array, track_columns
from alula.formats.dlc.csv_layout import read_csv
from alula.formats.grouping import concatenate
from alula.formats.paths import locate
from alula.formats.text import Key
from alula.media.sources import is_video

CONFIG = "config.yaml"
LABELED = "labeled-data"
_FIELDS = ("x", "y", "likelihood", "visible")


def is_project(folder: Path) -> bool:
    """Whether `load_project` reads this folder."""
    return (folder / LABELED).is_dir() or any(folder.glob("CollectedData*")) or any(folder.glob("*DLC_alula.h5"))


def load_project(folder: Path, folders: Sequence[Path]) -> Labels:
    """The labels of a project or of one of its videos' folders, or the predictions that `save_dlc` put in a folder."""
    if (folder / "CollectedData.csv").is_file():
        return load_dlc(folder / "CollectedData.csv", folders)
    if not (folder / LABELED).is_dir() and (written := sorted(folder.glob("*DLC_alula.h5"))):
        return concatenate([load_dlc(table, [*folders, folder.parent]) for table in written], folder)
    homes = sorted(folder.glob(f"{LABELED}/*/")) or [folder]
    config = folder / CONFIG
    settings = read_settings(config) if config.is_file() else {}
    tables = [table for home in homes if (table := _pick_table(home, settings.get("scorer")))]
    if not tables:
        raise AlulaError(f"{folder}: has no {LABELED}/*/CollectedData file, so nothing has been labelled yet")
    labels = concatenate([load_dlc(table, folders) for table in tables], folder)
    names = labels.skeleton.names
    links = [tuple(map(str, link)) for link in settings.get("skeleton") or []]
    edges = [link for link in links if len(link) == 2 and set(link) <= set(names)]
    return replace(labels, skeleton=skeleton_for(names, config, edges=edges))


def load_dlc(path: Path, folders: Sequence[Path]) -> Labels:
    """One table of labels or predictions, CSV or HDF5. An individual without any point in a row is absent."""
    if path.suffix.lower() in (".h5", ".hdf5"):
        from alula.formats.dlc.pandas_hdf import read_frame

        keys, columns, values = read_frame(path)
    else:
        keys, columns, values = read_csv(path)
    rows, values = _without_repeats(["/".join(key).replace("\\", "/") for key in keys], values, path)
    individuals, names, grid = _unfold(columns, values, path)
    skeleton = skeleton_for(names, path)
    scored = any(key[-1] == "likelihood" for key in columns)
    grid[grid[..., 2] < 0] = np.nan  # how the PyTorch engine marks an animal that it did not find
    found = np.isfinite(grid[..., :2]).all(-1).any(-1)
    index, individual = np.nonzero(found)
    points, flags = grid[found][..., :2], grid[found][..., 3]
    visibility = np.select(  # Lightning Pose's optional flags
        [flags == 0, (flags == 1) & np.isnan(points[..., 0]), flags == 1],
        [Visibility.UNLABELLED, Visibility.HIDDEN, Visibility.OCCLUDED],
        Visibility.VISIBLE,
    )
    numbered = all(row.isdigit() for row in rows)
    images = _frames(rows, path, folders) if numbered else _images(rows, path, folders)
    if individuals != [""]:
        tracks = track_columns(individuals, individual)
    else:
        tracks = {"track": individual} if numbered else {}
    confidence = np.nan_to_num(grid[found][..., 2]) if scored else None
    return assemble(skeleton, images, index, points, visibility, confidence=confidence, **tracks)


def project_of(table: Path) -> Path | None:
    """The project in which a label table lies. Its image names start from there."""
    above = table.absolute().parent.parent
    return above.parent if above.name == LABELED else None


def _pick_table(folder: Path, scorer: object) -> Path | None:
    """DeepLabCut saves each table as both CSV and HDF5. The newer one has the last edit."""
    tables = [path for path in folder.glob("CollectedData*") if path.suffix.lower() in (".csv", ".h5")]
    tables = [path for path in tables if path.stem == f"CollectedData_{scorer}"] or tables
    if len({path.stem for path in tables}) > 1:
        raise AlulaError(f"{folder}: has the labels of several scorers; name one of the files")
    return max(tables, key=lambda path: (path.stat().st_mtime_ns, path.suffix), default=None)


def _without_repeats(rows: list[str], values: np.ndarray, path: Path) -> tuple[list[str], np.ndarray]:
    first: dict[str, int] = {}
    for place, row in enumerate(rows):
        if first.setdefault(row, place) != place and not np.array_equal(values[first[row]], values[place], True):
            raise AlulaError(f"{path}: has two different rows for {row}")
    return list(first), values[list(first.values())]


def _unfold(columns: list[Key], values: np.ndarray, path: Path) -> tuple[list[str], list[str], np.ndarray]:
    """The individuals, the keypoint names, and a (rows, individuals, keypoints, fields) array."""
    places: dict[Key, int] = {}
    for place, key in enumerate(columns):
        if len(key) not in (3, 4):
            raise AlulaError(f"{path}: its columns are not scorer, bodyparts and coords, as DeepLabCut's are")
        if key[-1] in _FIELDS and places.setdefault((key[1] if len(key) == 4 else "", *key[-2:]), place) != place:
            raise AlulaError(f"{path}: has two columns for {' '.join(key[1:])}")
    for individual, name, _ in places:
        if not {(individual, name, "x"), (individual, name, "y")} <= places.keys():
            raise AlulaError(f"{path}: {name} needs both an x and a y column")
    individuals, names = ({n: i for i, n in enumerate(dict.fromkeys(key[at] for key in places))} for at in (0, 1))
    grid = blank_array((len(values), len(individuals), len(names), len(_FIELDS)), path)
    for (individual, name, field), place in places.items():
        grid[:, individuals[individual], names[name], _FIELDS.index(field)] = values[:, place]
    return list(individuals), list(names), grid


def _images(names: list[str], table: Path, folders: Sequence[Path]) -> list[ImageRef]:
    if strays := [name for name in names if name.isdigit()]:
        raise AlulaError(f"{table}: mixes image names and frame numbers, such as {strays[0]}")
    project = project_of(table)
    paths = locate(names, [project, *folders] if project else folders)
    if len({path.parent for path in paths}) == 1 and not any(path.is_file() for path in paths):
        beside = locate([path.name for path in paths], [table.parent, *folders])  # the folder was renamed
        paths = beside if any(path.is_file() for path in beside) else paths
    return [ImageRef(path, video=path.parent.name) for path in paths]


def _frames(numbers: list[str], table: Path, folders: Sequence[Path]) -> list[ImageRef]:
    """Predictions do not name their video, but their file's name starts with the video's."""
    stem = re.split(r"(?<=.)(?:DLC_|DeepCut_)", table.stem)[0]
    places = [folder / inner for folder in folders for inner in ("", "videos")]
    found = (path for place in places for path in sorted(place.glob(f"{glob.escape(stem)}.*")) if is_video(path))
    video = next((path for path in found if path.stem == stem), table.parent / f"{stem}.mp4").absolute()
    return [ImageRef(video, int(number), video=video.name) for number in numbers]
