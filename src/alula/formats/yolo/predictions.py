"""The folder that `yolo predict` or `yolo track` fills with `save_txt`: labels/*.txt, and no YAML file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.formats.assemble import assemble, unnamed_skeleton
from alula.formats.footage import with_times
from alula.formats.frames import with_sizes
from alula.formats.labelfile import LabelFile
from alula.formats.text import numbered_lines
from alula.formats.yolo.lines import BEFORE_KEYPOINTS, read_poses
from alula.media.images import IMAGE_SUFFIXES
from alula.media.sources import VIDEO_SUFFIXES, is_frame


def is_saved(folder: LabelFile) -> bool:
    has_settings = any(folder.path.glob("*.yaml")) or any(folder.path.glob("*.yml"))
    return bool(_text_files(folder.path)) and not has_settings


def load_saved(folder: LabelFile) -> Labels:
    """A text file is named after its photo, or after its video and the frame's number, counted from 1."""
    files = _text_files(folder.path)
    first = next((line for file in files for _, line in numbered_lines(file)), "")
    numbers = len(first.split()) - BEFORE_KEYPOINTS
    # Up to two numbers follow the keypoints, so the count tells how many there are if each has three.
    count, depth = numbers // 3, 3
    if folder.skeleton is not None and count != len(folder.skeleton) and 0 <= numbers - 2 * len(folder.skeleton) <= 2:
        count, depth = len(folder.skeleton), 2
    if count < 1:
        raise AlulaError(f"{folder.path}: its text files have no keypoints")
    skeleton = unnamed_skeleton(count, folder.skeleton, folder.path)
    catalogues = [_by_stem(footage) for footage in _footage(folder)]
    images = {file: image for file in files if (image := _image_of(file, catalogues))}
    # Against labels, predictions on other images are left out anyway.
    if len(images) < len(files) and (folder.truth is None or not images):
        lost = next(file for file in files if file not in images)
        raise AlulaError(f"{lost}: its photo or video was not found, and YOLO's positions need its size; see --images")
    sized = with_sizes(assemble(skeleton, list(images.values()), [], [])).images
    return with_times(read_poses(list(images), sized, skeleton, depth))


def _text_files(folder: Path) -> list[Path]:
    files = (folder / "labels").glob("[!.]*.txt")
    return sorted(files, key=lambda file: (file.stem.rpartition("_")[0], len(file.stem), file.stem))  # 9 before 10


def _footage(folder: LabelFile) -> list[list[Path]]:
    """Sets of photos and videos, the best first. The folder's own are copies with the predictions drawn on them."""
    labelled = [] if folder.truth is None else list({image.path for image in folder.truth.images})
    places = [folder.images] if folder.images else [folder.path / "images", folder.path]
    return [labelled, *(sorted(place.absolute().glob("[!.]*")) for place in places)]


def _by_stem(paths: Sequence[Path]) -> dict[str, list[Path]]:
    stems = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            stems[path.stem].append(path)
    return stems


def _image_of(file: Path, catalogues: list[dict[str, list[Path]]]) -> ImageRef | None:
    numbered = re.fullmatch(r"(.+)_([1-9]\d*)", file.stem)
    for catalogue in catalogues:
        found = [ImageRef(path) for path in catalogue.get(file.stem, ()) if path.suffix.lower() in IMAGE_SUFFIXES]
        if numbered and not found:
            frames = (ImageRef(path, int(numbered[2]) - 1, video=path.name) for path in catalogue.get(numbered[1], ()))
            found = list(filter(is_frame, frames))
        if len(found) > 1:
            raise AlulaError(f"{file}: could belong to {found[0].path} or to {found[1].path}")
        if found:
            return found[0]
    return None
