"""Files of many pictures as videos: TIFF stacks, animations and NumPy arrays."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, count, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image

from alula.core.errors import AlulaError
from alula.media.brightness import shared_white_level
from alula.media.images import (
    OPENCV_DEEP,
    check_size,
    current_pixels,
    has_deep_colour,
    image_date,
    naming_errors,
    open_image,
    to_rgb,
)
from alula.media.reader import LazyFrame, VideoInfo, cached_per_file

ARRAY_SUFFIX = ".npy"
_STACK_SUFFIXES = frozenset({".tif", ".tiff", ".gif", ".png", ".apng", ".webp", ".avif", ARRAY_SUFFIX})
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # a JPEG's or HEIC's further images are previews or depth maps
_UNSTATED_DELAY_MS = 100  # what browsers give a frame without a delay
_THUMBNAIL_OR_MASK = 0b101  # in a TIFF page's NewSubfileType
_IMAGEJ_SECONDS = {
    "ms": 1e-3,
    "msec": 1e-3,
    "us": 1e-6,
    "usec": 1e-6,
    "\\u00b5s": 1e-6,
    "min": 60,
    "h": 3600,
    "hr": 3600,
}
_IMAGEJ_TYPES = {"L": "u1", "I;16": "<u2", "I;16B": ">u2", "F": "f4", "RGB": "3u1"}
_MAX_CHANNELS = 4  # of a single picture
_OPENCV_MAX_BYTES = 2**31 - 1


@dataclass(frozen=True)
class _Contents:
    """Where a file's frames lie, and when they are shown."""

    pages: range | list[int]
    fps: float | None = None
    times: list[float] | None = None  # if each frame states its own
    damage: str | None = None  # why there are no further frames


def is_stack(path: Path) -> bool:
    """Whether this file is an animation, a stack of several frames or an array of frames. Never raises."""
    if path.suffix.lower() not in _STACK_SUFFIXES or not os.path.isfile(path):
        return False
    try:
        return _has_frames(path)
    except AlulaError:
        return False


def read_info(path: Path, fps: float | None) -> VideoInfo:
    contents = _contents(path)
    return VideoInfo(contents.fps or fps, len(contents.pages), None if _is_array(path) else image_date(path))


def lazy_frames(path: Path, fps: float | None) -> Iterator[LazyFrame]:
    contents = _contents(path)
    with _page_reader(path) as read:

        def render(page: int) -> np.ndarray:
            pixels = read(page)
            return to_rgb(pixels, None if pixels.dtype == np.uint8 else _white_level(path))

        for index, page in enumerate(contents.pages):
            time = contents.times[index] if contents.times else index / (contents.fps or fps or math.nan)
            yield LazyFrame(time, partial(render, page))
    if contents.damage:
        raise AlulaError(f"{path}: only {len(contents.pages)} frames could be read: {contents.damage}")


@cached_per_file
def _has_frames(path: Path) -> bool:
    if _is_array(path):
        return len(_numpy_array(path)) > 0
    with open_image(path) as image:
        if image.format == "TIFF":
            return _imagej(image).frames > 1 or len(list(islice(_tiff_pages(image), 2))) > 1
        return image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False)


@cached_per_file
def _contents(path: Path) -> _Contents:
    if _is_array(path):
        return _Contents(range(len(_numpy_array(path))))
    with open_image(path) as image:
        if image.format == "TIFF":
            return _tiff_contents(path, image)
        return _animation_contents(image) if image.format in _ANIMATED_FORMATS else _Contents([0])


@cached_per_file
def _white_level(path: Path) -> float | None:
    pages = _contents(path).pages
    with _page_reader(path) as read:
        return shared_white_level(lambda index: read(pages[index]), len(pages))


@contextmanager
def _page_reader(path: Path) -> Iterator[Callable[[int], np.ndarray]]:
    """Gives a function from a page's number to its pixels, at the file's own depth."""
    if _is_array(path):
        yield partial(_copy_of, _numpy_array(path))
        return
    with open_image(path) as image:
        array = _imagej_array(path, image)
        yield partial(_read_page, path, image, image.size) if array is None else partial(_copy_of, array)


def _copy_of(array: np.ndarray, page: int) -> np.ndarray:
    return np.array(array[page])


def _read_page(path: Path, image: Image.Image, size: tuple[int, int], page: int) -> np.ndarray:
    with naming_errors(f"{path}, page {page}"):
        image.seek(page)
        if image.size != size:
            raise OSError(f"it is {image.width}x{image.height}, unlike the first")
        if image.format != "TIFF" or not _needs_opencv(image):
            return current_pixels(image)
        decoded, pages = cv2.imdecodemulti(np.memmap(path, mode="r"), OPENCV_DEEP, range=(page, page + 1))
        if not decoded:
            raise OSError("its pixels are damaged")
        return pages[0][..., ::-1] if pages[0].ndim == 3 else pages[0]


def _needs_opencv(tiff: Image.Image) -> bool:
    """Besides losing the depth of colour, Pillow swaps the bytes of compressed big-endian floats and integers."""
    is_swapped = tiff.mode in ("I", "F") and _tags(tiff).prefix == b"MM" and tiff.info.get("compression") != "raw"
    return is_swapped or has_deep_colour(tiff)


def _animation_contents(image: Image.Image) -> _Contents:
    first = int(bool(image.info.get("default_image")))  # a PNG's still for viewers that cannot animate
    is_gif = image.format == "GIF"  # which does not state how many frames it has
    delays, damage = [], None
    try:
        for page in count() if is_gif else range(first, getattr(image, "n_frames", 1)):
            image.seek(page)
            image.load()  # WebP gives a frame's delay only with its pixels
            delays.append(image.info.get("duration") or 0)
    except Exception as error:  # on damaged data, Pillow raises nearly every kind
        if not (is_gif and isinstance(error, EOFError)):
            damage = str(error)
    pages = range(first, first + len(delays))
    if not any(delays):
        return _Contents(pages, damage=damage)
    *times, end = (ms / 1000 for ms in accumulate((delay or _UNSTATED_DELAY_MS for delay in delays), initial=0))
    return _Contents(pages, len(times) / end, times, damage)


def _tiff_contents(path: Path, image: Image.Image) -> _Contents:
    imagej, array = _imagej(image), _imagej_array(path, image)
    if array is not None:
        pages = range(0, len(array), imagej.planes)
        cut_short = f"its header states {imagej.frames}" if len(pages) < imagej.frames else None
        return _Contents(pages, imagej.fps, damage=cut_short)
    if _needs_opencv(image) and path.stat().st_size > _OPENCV_MAX_BYTES:
        raise AlulaError(f"{path}: is past the limit of 2 GB for a stack with this kind of pixel")
    found, damage = [], None
    try:
        for page in _tiff_pages(image):
            found.append(page)
    except Exception as error:  # as above
        damage = f"a later page is damaged ({error})"
    return _Contents(found, imagej.fps, damage=damage)


def _tiff_pages(image: Image.Image) -> Iterator[int]:
    """The pages that are frames: no thumbnails, masks or levels of a pyramid, and no further channels."""
    width, height = image.size
    planes = _imagej(image).planes
    yield 0
    with suppress(EOFError):
        for page in count(planes, planes):
            image.seek(page)
            is_extra = _tags(image).get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK
            if not is_extra and image.width * image.height >= width * height:
                yield page


@dataclass(frozen=True)
class _ImageJ:
    """What ImageJ and Fiji note in a TIFF's description."""

    frames: int = 1
    planes: int = 1  # pages for each frame: its channels and depths
    fps: float | None = None


def _imagej(image: Image.Image) -> _ImageJ:
    description = str(_tags(image).get(ExifTags.Base.ImageDescription))
    if not description.startswith("ImageJ="):
        return _ImageJ()
    notes = dict(line.partition("=")[::2] for line in description.splitlines())

    def number(name: str) -> float:
        with suppress(ValueError):
            if 0 < (value := float(notes.get(name, ""))) < math.inf:
                return value
        return 0

    # A plain stack calls its frames slices. They are depths only beside frames.
    depths = number("slices") if number("frames") > 1 else 1
    # Python's tifffile calls them channels unless it is told otherwise.
    channels = 1 if number("images") == number("channels") > _MAX_CHANNELS else number("channels")
    planes = math.ceil(channels or 1) * math.ceil(depths or 1)
    interval = number("finterval") * _IMAGEJ_SECONDS.get(notes.get("tunit", "").lower(), 1)
    return _ImageJ(int(number("images")) // planes, planes, 1 / interval if interval else number("fps") or None)


def _imagej_array(path: Path, image: Image.Image) -> np.ndarray | None:
    """The pages of an ImageJ stack that describes only its first, as those past 4 GB and those cut short do."""
    if image.format != "TIFF":
        return None
    imagej, tags, size = _imagej(image), _tags(image), path.stat().st_size
    is_raw = image.info.get("compression") == "raw" and image.mode in _IMAGEJ_TYPES and not has_deep_colour(image)
    if imagej.frames < 2 or not is_raw or 0 < tags.next < size:
        return None
    pixel = np.dtype(_IMAGEJ_TYPES[image.mode]).newbyteorder(">" if tags.prefix == b"MM" else "<")
    offset = tags[ExifTags.Base.StripOffsets][0]
    pages = min(imagej.frames * imagej.planes, (size - offset) // (image.width * image.height * pixel.itemsize))
    return np.memmap(path, pixel, "r", offset, (pages, image.height, image.width))


def _tags(image: Image.Image) -> Any:
    return image.tag_v2  # type: ignore[attr-defined]


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ARRAY_SUFFIX


def _numpy_array(path: Path) -> np.ndarray:
    """(frames, height, width, channels), as SLEAP stores a video, or grey without the last."""
    with naming_errors(path):
        array = np.lib.format.open_memmap(path, "r")  # which never unpickles
    is_grey = array.ndim == 3 and array.shape[2] > 4  # narrower, it is one photo or a table of points
    if not (is_grey or (array.ndim == 4 and array.shape[3] in (1, 3, 4))) or array.dtype.kind not in "buif":
        raise AlulaError(f"{path}: expected numbers of shape (frames, height, width, channels), not {array.shape}")
    if array.size == 0:
        raise AlulaError(f"{path}: is empty")
    check_size(array.shape[2], array.shape[1], path)
    return array
