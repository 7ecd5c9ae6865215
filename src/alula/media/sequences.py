"""A folder of numbered frames as one video."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from statistics import median_low, mode

import numpy as np

from alula.core.errors import AlulaError
from alula.media.brightness import shared_white_level
from alula.media.images import IMAGE_SUFFIXES, image_date, image_size, read_pixels, to_rgb
from alula.media.reader import LazyFrame, Size, VideoInfo
from alula.media.stacks import is_stack

_NUMBER = re.compile(r"[0-9]+")
_RIVAL_SHARE = 0.1  # a second series this long, against the first, is no longer a few stray images
_STEP_TOLERANCE = 0.25  # of a step, since numbers that are clock readings jitter
_REGULAR_SHARE = 0.9  # of the gaps between numbers
_FILES_FOR_SIZE = 5


def numbered_frames(folder: str | Path) -> list[Path]:
    """The folder's own images in numeric order if they form one numbered sequence, and else nothing.

    Most of the images must have names that differ only in a frame number. Stray ones are left out, and numbers may
    be missing. Two series in one folder are no sequence, and neither are numbered stacks. Never raises.
    """
    return list(_sequence(Path(folder)).values())


def frame_times(folder: Path, fps: float) -> dict[Path, float]:
    """Each of `numbered_frames`, with its time in seconds."""
    sequence = _sequence(folder)
    return (
        {file: place / fps for file, place in zip(sequence.values(), _places(list(sequence)), strict=True)}
        if sequence
        else {}
    )


def read_info(path: Path, fps: float | None) -> VideoInfo:
    files, date = list(_required_sequence(path).values()), None
    with suppress(AlulaError):  # reported when the frame is read
        date = image_date(files[0])
    return VideoInfo(fps, len(files), date)


def lazy_frames(path: Path, fps: float | None) -> Iterator[LazyFrame]:
    sequence = _required_sequence(path)
    files = list(sequence.values())
    white = cache(lambda: shared_white_level(lambda index: read_pixels(files[index]), len(files)))
    size = _usual_size(files)

    def render(file: Path) -> np.ndarray:
        if is_stack(file):
            raise AlulaError(f"{file}: holds several frames, unlike the other files in its folder")
        pixels = read_pixels(file)
        height, width = pixels.shape[:2]
        if (width, height) != size:
            raise AlulaError(f"{file}: is {width}x{height}, unlike the other frames in its folder")
        return to_rgb(pixels, None if pixels.dtype == np.uint8 else white())

    for place, file in zip(_places(list(sequence)), files, strict=True):
        yield LazyFrame(place / (fps or math.nan), partial(render, file))


def _required_sequence(folder: Path) -> dict[int, Path]:
    if sequence := _sequence(folder):
        return sequence
    raise AlulaError(f"{folder}: its images are not one sequence of numbered frames")


def _sequence(folder: Path) -> dict[int, Path]:
    """The frames by their numbers, in order."""
    try:
        with os.scandir(folder) as entries:
            files = [Path(entry) for entry in entries if not entry.name.startswith(".") and entry.is_file()]
    except (OSError, ValueError):
        return {}
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    by_pattern = defaultdict(list)
    for image in images:
        by_pattern[_NUMBER.sub("0", image.stem)].append(image)
    longest, *others = sorted(by_pattern.values(), key=len, reverse=True) or [[]]
    has_rival = any(len(other) >= max(2, _RIVAL_SHARE * len(longest)) for other in others)
    if len(longest) < 2 or len(longest) <= len(images) / 2 or has_rival:
        return {}
    # A name can hold several numbers. One that is neither fixed nor new in each name, as in cam2_0001, splits them.
    columns = zip(*([int(digits) for digits in _NUMBER.findall(image.stem)] for image in longest), strict=True)
    counters = [column for column in columns if len(set(column)) > 1]
    if not counters or any(len(set(column)) < len(longest) for column in counters):
        return {}
    numbers = min(counters, key=lambda column: max(column) - min(column))  # the frame number, not a clock reading
    sequence = dict(sorted(zip(numbers, longest, strict=True)))
    return {} if is_stack(sequence[min(numbers)]) or is_stack(sequence[max(numbers)]) else sequence


def _places(numbers: list[int]) -> list[int]:
    """How many frames after the first each one comes. Numbers that rise by a regular step, such as 10, count by it."""
    gaps = np.array([later - earlier for earlier, later in pairwise(numbers)], float)
    steps = gaps / median_low(gaps)
    whole_steps = np.maximum(steps.round(), 1)
    is_regular = gaps.min() > 1 and np.mean(np.abs(steps - whole_steps) <= _STEP_TOLERANCE) >= _REGULAR_SHARE
    return [0, *map(int, np.cumsum(whole_steps if is_regular else gaps))]


def _usual_size(files: list[Path]) -> Size | None:
    """The commonest size among the first files, so that one odd file does not disqualify the rest."""
    sizes = []
    for file in files:
        with suppress(AlulaError):
            sizes.append(image_size(file))
        if len(sizes) == _FILES_FOR_SIZE:
            break
    return mode(sizes) if sizes else None
