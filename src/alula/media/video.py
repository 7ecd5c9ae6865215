"""Videos, stacks and folders of numbered frames as RGB frames, each with its own presentation time."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.errors import AlulaError
from alula.media import sequences, stacks
from alula.media.images import IMAGE_SUFFIXES
from alula.media.reader import Reader, Stretch, VideoInfo

_PICTURE_SUFFIXES = IMAGE_SUFFIXES | {stacks.ARRAY_SUFFIX}


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]  # counts the decoded frames, the pages or the files from 0
    time: float  # seconds from the start of the video, as a player shows it; NaN without a rate
    image: np.ndarray  # (H, W, 3) RGB


def video_info(path: str | Path, fps: float | None = None) -> VideoInfo:
    """What the footage states about itself. `fps` stands in if it states no rate."""
    return reader_for(Path(path)).read_info(Path(path), _checked(fps))


def read_frames(
    path: str | Path, start: float | None = None, end: float | None = None, first: int = 0, fps: float | None = None
) -> Iterator[Frame]:
    """The frames from index `first` on with `start <= time < end`, decoded in order and never by seeking.

    `fps` only times footage that states no rate. Damaged footage yields every frame that can be decoded, and then
    raises `AlulaError`.
    """
    first_failure, failures = "", 0
    for index, (time, render) in enumerate(reader_for(Path(path)).lazy_frames(Path(path), _checked(fps))):
        if math.isnan(time) and (start is not None or end is not None):
            raise AlulaError(f"{path}: states no frame rate, so --start and --end need --fps")
        if end is not None and time >= end:
            break
        if index < first or (start is not None and time < start):
            continue
        try:
            image = render()
        except AlulaError as error:
            first_failure, failures = first_failure or str(error), failures + 1
        else:
            yield Frame(index, time, image)
    if failures:
        raise AlulaError(first_failure + (f"; {failures} frames were skipped in all" if failures > 1 else ""))


def read_chosen(path: str | Path, indices: Iterable[int], fps: float | None = None) -> Iterator[Frame]:
    """The frames with these indices, once each and in the video's order."""
    wanted, index = set(indices), -1
    for index, (time, render) in enumerate(reader_for(Path(path)).lazy_frames(Path(path), _checked(fps))):
        if index in wanted:
            wanted.remove(index)
            yield Frame(index, time, render())
        if not wanted:
            return
    raise AlulaError(f"{path}: has {index + 1} frames, so there is no frame {min(wanted)}")


def anamorphic_stretch(path: Path) -> Stretch | None:
    """None unless this is a video that can be read, and whose pixels are not square."""
    if path.suffix.lower() not in _PICTURE_SUFFIXES and os.path.isfile(path):
        from alula.media import decoding

        with suppress(AlulaError):
            return decoding.anamorphic_stretch(path)
    return None


def reader_for(path: Path) -> Reader:
    if os.path.isdir(path):
        return sequences
    if path.suffix.lower() in _PICTURE_SUFFIXES:
        return stacks
    from alula.media import decoding  # PyAV is slow to import, and photos do not need it

    return decoding


def _checked(fps: float | None) -> float | None:
    if fps is not None and not 0 < fps < math.inf:
        raise AlulaError(f"--fps must be a positive number, not {fps}")
    return fps
