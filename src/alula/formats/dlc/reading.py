"""From one of DeepLabCut's or Lightning Pose's tables to `Labels`."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import UNIQUE, ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import skeleton_for
from alula.formats.assemble import assemble, track_columns
from alula.formats.dlc.footage import find_footage
from alula.formats.dlc.landmarks import landmarks_of, with_landmarks
from alula.formats.dlc.layout import COLLECTED, project_of
from alula.formats.dlc.table import Table, read_table
from alula.formats.paths import locate
from alula.media.anamorphic import on_shown_pixels

_FRAME = re.compile(r"(?:frame)?([0-9]+)")  # SuperAnimal's TensorFlow models write "frame007"

log = logging.getLogger(__name__)


def load_dlc(path: Path, folders: Sequence[Path]) -> Labels:
    """One table of labels or predictions, CSV or HDF5."""
    return noting_landmarks(labels_of(read_table(path), folders), path)


def labels_of(table: Table, folders: Sequence[Path], bodyparts: Sequence[str] = ()) -> Labels:
    """The table's animals, with these bodyparts or else all of theirs. One without any point in a row is absent."""
    everyone = _distinct(column.individual for column in table.columns)
    individuals = [name for name in everyone if name != UNIQUE]
    if not individuals and not bodyparts:  # with no one else, it is the animal
        individuals = everyone
    names = list(bodyparts) or _distinct(each.bodypart for each in table.columns if each.individual in individuals)
    landmark_names = _distinct(each.bodypart for each in table.columns if each.individual not in individuals)
    animals, landmarks = table.grid(individuals, names), table.grid([UNIQUE], landmark_names)[:, 0]

    # Labelling tools leave a likelihood column among a person's labels, which DeepLabCut ignores.
    scored = not table.path.name.startswith(COLLECTED) and bool(np.isfinite(animals[..., 2]).any())
    frames = [int(match[1]) for row in table.rows if (match := _FRAME.fullmatch(row))]
    footage = find_footage(table, folders) if len(frames) == len(table.rows) else None
    for grid in (animals, landmarks):
        if scored:
            grid[grid[..., 2] < 0] = np.nan  # how the PyTorch engine marks an animal that it did not find
        if footage:
            grid[..., :2] += footage.corner
    if footage:
        video, fps = footage.video, footage.fps
        images = [ImageRef(video, frame, video=video.name, time=frame / fps if fps else None) for frame in frames]
    else:
        images = _images(table, folders)
    if landmark_names:
        images = [with_landmarks(image, landmark_names, landmarks[row, :, :3]) for row, image in enumerate(images)]

    found = np.isfinite(animals[..., :2]).all(-1).any(-1)
    image_index, individual = np.nonzero(found)
    points, likelihood, flags = animals[found][..., :2], animals[found][..., 2], animals[found][..., 3]
    visibility = np.select(  # Lightning Pose's optional flags
        [flags == 0, (flags == 1) & np.isnan(points[..., 0]), flags == 1],
        [Visibility.UNLABELLED, Visibility.HIDDEN, Visibility.OCCLUDED],
        Visibility.VISIBLE,
    )
    if individuals not in ([""], [UNIQUE]):
        tracks = track_columns(individuals, individual)
    else:
        tracks = {"track": individual} if footage else {}
    skeleton, confidence = skeleton_for(names, table.path), np.nan_to_num(likelihood) if scored else None
    labels = assemble(skeleton, images, image_index, points, visibility, confidence=confidence, **tracks)
    return on_shown_pixels(labels)


def noting_landmarks(labels: Labels, source: Path) -> Labels:
    if names := landmarks_of(labels.images)[0]:
        log.info(f"{source}: the unique bodyparts ({', '.join(names)}) are no animal; only `--to dlc` keeps them")
    return labels


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _images(table: Table, folders: Sequence[Path]) -> list[ImageRef]:
    if strays := [row for row in table.rows if row.isdigit()]:
        raise AlulaError(f"{table.path}: mixes image names and frame numbers, such as {strays[0]}")
    project = project_of(table.path)
    paths = locate(table.rows, [project, *folders] if project else folders)
    if len({path.parent for path in paths}) == 1 and not any(path.is_file() for path in paths):
        beside = locate([path.name for path in paths], [table.path.parent, *folders])  # the folder was renamed
        paths = beside if any(path.is_file() for path in beside) else paths
    return [ImageRef(path, video=path.parent.name) for path in paths]
