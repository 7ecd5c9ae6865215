"""Turning a video's decoded frames into the pictures that a player shows."""

import math
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import groupby
from pathlib import Path

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from av.video.stream import VideoStream

from alula.core.errors import AlulaError
from alula.media.brightness import HDR_TRANSFERS, tone_map
from alula.media.images import check_size, to_rgb
from alula.media.reader import Size, Stretch

Timed = tuple[float, av.VideoFrame]

_SQUARE_TOLERANCE = 0.01  # resizing to even sides leaves ratios such as 1280:1281
# Colour matrices are numbered as in ITU-T H.273.
_UNSPECIFIED, _BT2020, _BT2020_CONSTANT_LUMINANCE = 2, 9, 10
_FLIP_CODES = {(True, False): 1, (False, True): 0, (True, True): -1}  # OpenCV's, by (left to right, top to bottom)


class Display:
    """Converts a video's frames to upright RGB with square pixels. As in a player, the first frame sets the size."""

    def __init__(self, path: Path, stream: VideoStream, first: av.VideoFrame, white: float | None = None) -> None:
        """`white` is the level that 16-bit grey is scaled from."""
        self._path, self._white = path, white
        self._size = _square_size(first.width, first.height, float(stream.sample_aspect_ratio or 1))
        check_size(*self._size, path)
        self._transposed, self._flips = _orientation(first)
        self._transfer, self._primaries = stream.codec_context.color_trc, stream.codec_context.color_primaries
        # Before version 17, PyAV heeds a frame's colour matrix only when asked for another. Tone mapping depends on it.
        matrix = Colorspace.ITU601 if self._transfer in HDR_TRANSFERS else None
        self._convert = partial(VideoReformatter().reformat, format="rgb24", dst_colorspace=matrix)
        stored = first.width, first.height
        upright = Stretch(stored[::-1], self._size[::-1]) if self._transposed else Stretch(stored, self._size)
        self.stretch = None if stored == self._size else upright

    def render(self, frame: av.VideoFrame) -> np.ndarray:
        try:
            image = to_rgb(frame.to_ndarray(), self._white) if is_deep_grey(frame) else self._rgb(frame)
        except (av.FFmpegError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise AlulaError(f"{self._path}: its {frame.format.name} pixels cannot be converted: {reason}") from error
        if self._transfer in HDR_TRANSFERS:
            image = tone_map(image, self._transfer, self._primaries)
        if (frame.width, frame.height) != self._size:
            image = cv2.resize(image, self._size, interpolation=cv2.INTER_CUBIC)
        if self._transposed:
            image = cv2.transpose(image)
        return cv2.flip(image, _FLIP_CODES[self._flips]) if any(self._flips) else image

    def _rgb(self, frame: av.VideoFrame) -> np.ndarray:
        try:
            converted = self._convert(frame)
        except av.FFmpegError:  # FFmpeg refuses rare and reserved matrices, which players take for a usual one
            frame.colorspace = _BT2020 if frame.colorspace == _BT2020_CONSTANT_LUMINANCE else _UNSPECIFIED
            converted = self._convert(frame)
        return to_rgb(converted.to_ndarray())


def is_deep_grey(frame: av.VideoFrame) -> bool:
    """Cameras store 10 to 14 bits this way without saying how many."""
    return frame.format.name.startswith("gray16")


def deinterlace(frames: Iterable[Timed]) -> Iterator[Timed]:
    """One whole frame for each, at the moment of its first field. Progressive frames pass untouched."""

    def kind(timed: Timed) -> tuple[int, int, str] | None:
        frame = timed[1]
        return (frame.width, frame.height, frame.format.name) if frame.interlaced_frame else None

    for layout, run in groupby(frames, kind):
        if layout is None:
            yield from run
        else:
            yield from _deinterlace_run(run, *layout)


def _deinterlace_run(frames: Iterable[Timed], width: int, height: int, pixels: str) -> Iterator[Timed]:
    graph = av.filter.Graph()
    source = graph.add_buffer(width=width, height=height, format=av.VideoFormat(pixels), time_base=Fraction(1))
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")).configure()
    times: deque[float] = deque()  # the filter looks a frame ahead

    def finished() -> Iterator[Timed]:
        with suppress(BlockingIOError, EOFError):
            while times:
                frame = graph.vpull()
                yield times.popleft(), frame

    for number, (time, frame) in enumerate(frames):
        frame.pts = number
        times.append(time)
        graph.vpush(frame)
        yield from finished()
    graph.vpush(None)
    yield from finished()


def _square_size(width: int, height: int, pixel_aspect: float) -> Size:
    """One side is stretched and none is shrunk, as in browsers, so no detail is lost."""
    if abs(pixel_aspect - 1) < _SQUARE_TOLERANCE:
        return width, height
    return (round(width * pixel_aspect), height) if pixel_aspect > 1 else (width, round(height / pixel_aspect))


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[bool, bool]]:
    """Whether to swap rows and columns, and then whether to flip left to right and top to bottom."""
    # The display matrix takes (x, y) to (a x + c y, b x + d y).
    angle = math.radians(frame.rotation)
    a, b, c, d = math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
    with suppress(KeyError, ValueError):  # there is none, or an older PyAV meets side data that it cannot name
        a, b, _, c, d = struct.unpack_from("5i", bytes(frame.side_data["DISPLAYMATRIX"]))
    transposed = abs(b) + abs(c) > abs(a) + abs(d)
    return transposed, (c < 0, b < 0) if transposed else (a < 0, d < 0)
