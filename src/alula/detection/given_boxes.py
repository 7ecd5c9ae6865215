"""Boxes from a label file, in place of the detector."""

import filecmp
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import NO_TRACK
from alula.core.skeleton import Skeleton
from alula.formats import load_labels
from alula.media.sequences import numbered_frames
from alula.media.sources import matching

log = logging.getLogger(__name__)


class _LabelledImage(NamedTuple):
    ref: ImageRef
    boxes: np.ndarray  # (N, 4)
    tracks: np.ndarray  # (N,)


class GivenBoxes:
    """The boxes of one photo or video. An animal without a box gets the one around its keypoints."""

    def __init__(self) -> None:
        self._frames: dict[int, list[_LabelledImage]] = defaultdict(list)
        self.tracked = True  # whether the labels give each animal an identity

    def add(self, frame: int, image: _LabelledImage) -> None:
        self._frames[frame].append(image)
        tracks = [track for each in self._frames[frame] for track in each.tracks.tolist()]
        self.tracked &= NO_TRACK not in tracks and len(set(tracks)) == len(tracks)

    def at(self, frame: int, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 4) boxes and (N,) tracks. Raises if they were drawn on an image of another size."""
        boxes, tracks = np.empty((0, 4)), np.empty(0, int)
        for labelled in self._frames.get(frame, ()):
            matching(labelled.ref, image)
            boxes, tracks = np.vstack([boxes, labelled.boxes]), np.append(tracks, labelled.tracks)
        return boxes, tracks


def load_boxes(path: Path, inputs: Sequence[Path], skeleton: Skeleton) -> dict[Path, GivenBoxes]:
    """The boxes of each input that the label file names. A folder of numbered frames may be named by its files."""
    labels = _read(path, inputs, skeleton)
    boxes = labels.filled_boxes()
    usable = np.isfinite(boxes).all(1) & labels.is_one_animal()
    by_file: dict[Path, list[_LabelledImage]] = defaultdict(list)
    for ref, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        rows = rows[usable[rows]]
        by_file[ref.path].append(_LabelledImage(ref, boxes[rows], labels.track[rows]))
    frame_numbers = {
        file: number for each in inputs if each.is_dir() for number, file in enumerate(numbered_frames(each))
    }
    found: dict[Path, GivenBoxes] = defaultdict(GivenBoxes)
    named = any(labels.track_name)
    for labelled, file in match_files(by_file, [*inputs, *frame_numbers]).items():
        for image in by_file[labelled]:
            if file in frame_numbers:  # numbers within single photos are no identities
                tracks = image.tracks if named else np.full_like(image.tracks, NO_TRACK)
                found[file.parent].add(frame_numbers[file], image._replace(tracks=tracks))
            else:
                found[file].add(image.ref.frame or 0, image)
    if not found:
        raise AlulaError(
            f"{path}: names none of the inputs, such as {inputs[0]}. Its own files are like {next(iter(by_file), '')}"
        )
    return dict(found)


def match_files(labelled: Iterable[Path], files: Sequence[Path]) -> dict[Path, Path]:
    """For each file that labels name, the one of `files` that it is, if any.

    Cameras give the same name to many photos. So a labelled file that still exists matches only itself or a copy,
    and one that has moved matches the file whose path ends most like its own.
    """
    by_real_path = {os.path.realpath(file): file for file in files}
    matches = {name: file for name in labelled if (file := by_real_path.get(os.path.realpath(name)))}
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for file in set(files) - set(matches.values()):
        namesakes[file.name].append(file)
    pairs = [
        (_shared_ending(name, file), name, file)
        for name in labelled
        if name not in matches
        for file in namesakes[name.name]
        if not (name.is_file() and file.is_file()) or filecmp.cmp(name, file, shallow=False)
    ]
    folders_agree = bool(matches) or any(depth > 1 for depth, _, _ in pairs)
    closest: dict[Path, int] = defaultdict(int)
    for depth, name, file in pairs:
        closest[name], closest[file] = max(closest[name], depth), max(closest[file], depth)
    ties = Counter(path for depth, *pair in pairs for path in pair if depth == closest[path])
    by_name_alone = []
    for depth, name, file in pairs:
        if not (depth == closest[name] == closest[file] and ties[name] == ties[file] == 1):
            continue
        if depth == 1 and not name.is_file():
            if _are_other_folders(name.parent, file.parent) or (
                folders_agree and not name.parent.is_relative_to(file.parent)
            ):
                continue
            by_name_alone.append(f"{file} for {name}")
        matches[name] = file
    if by_name_alone:
        log.warning(f"{len(by_name_alone):,} files were matched by name alone, such as {by_name_alone[0]}")
    return matches


def _read(path: Path, inputs: Sequence[Path], skeleton: Skeleton) -> Labels:
    """Detectors such as MegaDetector name their images from the folder that they were run on, and find people too."""
    folders: list[str | None] = [None]
    with suppress(ValueError):  # the inputs lie on several drives
        folders.append(os.path.commonpath([each.parent for each in inputs]))
    for folder, kind in product(folders, [skeleton, None] if skeleton.category == "person" else [None]):
        with suppress(AlulaError):
            labels = load_labels(path, kind, folder)
            if any(image.path.exists() for image in labels.images):
                return labels
    return load_labels(path)


def _shared_ending(first: Path, second: Path) -> int:
    """How many names at the ends of two paths agree."""
    names = zip(reversed(first.parts), reversed(second.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], names)))


def _are_other_folders(first: Path, second: Path) -> bool:
    """Folders side by side, or numbered ones such as 2023 and 2024, hold different photos."""
    numbered = all(any(character.isdigit() for character in folder.name) for folder in (first, second))
    return numbered or first.parent == second.parent
