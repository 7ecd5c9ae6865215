"""Telling photos from videos, and loading the images that labels refer to."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.media.images import IMAGE_SUFFIXES, read_image
from alula.media.sequences import numbered_frames
from alula.media.stacks import is_stack
from alula.media.video import anamorphic_stretch, read_chosen

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".asf"}
    | {".flv", ".3gp", ".ogv", ".mxf", ".mod", ".tod", ".vob", ".dv", ".m2t", ".m2v"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)


def is_video(path: Path) -> bool:
    """Whether this is a video, a stack, an animation or a folder of numbered frames. Never raises."""
    if os.path.isdir(path):
        return bool(numbered_frames(path))
    return path.suffix.lower() in VIDEO_SUFFIXES or is_stack(path)


def load_images(refs: Sequence[ImageRef]) -> Iterator[tuple[int, np.ndarray]]:
    """Each image with its position in `refs`: the photos first, then each video's frames in one pass."""
    videos: dict[Path, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, ref in enumerate(refs):
        if ref.data is None and is_frame(ref):
            videos[ref.path][ref.frame or 0].append(position)
        else:
            yield position, matching(ref, read_image(ref.path, ref.data))
    for path, positions in videos.items():
        for frame in read_chosen(path, positions):
            for position in positions[frame.index]:
                yield position, matching(refs[position], frame.image)


def load_animals(labels: Labels, wanted: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each image that has animals, or any of the (N,) `wanted` ones, with their rows."""
    groups = [rows if wanted is None else rows[wanted[rows]] for rows in labels.rows_by_image()]
    used = [index for index, rows in enumerate(groups) if len(rows)]
    for position, image in load_images([labels.images[index] for index in used]):
        yield groups[used[position]], image


def matching(ref: ImageRef, image: np.ndarray) -> np.ndarray:
    """`image`, unless its labels were made at another size or rotation and would land in the wrong place."""
    height, width = image.shape[:2]
    if ref.width and ref.height and (ref.width, ref.height) != (width, height):
        hint = ""
        if (ref.height, ref.width) == (width, height):
            hint = " (was it labelled without its rotation?)"
        elif ref.data is None and anamorphic_stretch(ref.path):
            hint = " (was it labelled on its stored pixels, which are not square?)"
        raise AlulaError(f"{ref.path}: is {width}x{height} upright, but its labels say {ref.width}x{ref.height}{hint}")
    return image


def is_frame(image: ImageRef) -> bool:
    """Whether the image lies in a video, a stack or a label file, rather than in a file of its own."""
    if image.data is not None:
        return True
    return image.frame is not None and (image.path.suffix.lower() not in IMAGE_SUFFIXES or is_stack(image.path))
