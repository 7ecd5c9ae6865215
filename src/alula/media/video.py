"""Videos as upright RGB frames, each with its own presentation time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from alula.core.errors import AlulaError
from alula.media.images import check_size, to_rgb

_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_DEFAULT_FPS = 25


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]  # counts the decoded frames from 0
    time: float  # seconds from the start of the video, as a player shows it
    image: np.ndarray  # (H, W, 3) RGB


@dataclass(frozen=True)
class VideoInfo:
    """What a video's header says. Headers can be wrong, so nothing is sized from these."""

    fps: float
    frames: int | None
    date: str | None  # of the recording, in ISO 8601


def video_info(path: str | Path) -> VideoInfo:
    with _opened(path) as (container, stream):
        tags = {key.lower(): value for key, value in {**stream.metadata, **container.metadata}.items()}
        date = None
        with suppress(ValueError):
            stamp = tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", "")
            date = datetime.fromisoformat(stamp).isoformat()
        fps = _rate(stream)
        return VideoInfo(fps, stream.frames or round((container.duration or 0) / av.time_base * fps) or None, date)


def read_frames(
    path: str | Path, start: float | None = None, end: float | None = None, first: int = 0
) -> Iterator[Frame]:
    """The frames from index `first` on with `start <= time < end`, decoded in order and never by seeking.

    A damaged video yields every frame that can be decoded, and then raises `AlulaError`.
    """
    convert = VideoReformatter()
    for index, (time, frame) in enumerate(_decode(path)):
        if end is not None and time >= end:
            return
        if index >= first and (start is None or time >= start):
            yield Frame(index, time, _upright(frame, convert))


def read_chosen(path: str | Path, indices: Iterable[int]) -> Iterator[Frame]:
    """The frames with these indices, once each and in the video's order."""
    wanted, convert, index = set(indices), VideoReformatter(), -1
    for index, (time, frame) in enumerate(_decode(path)):
        if index in wanted:
            wanted.remove(index)
            yield Frame(index, time, _upright(frame, convert))
        if not wanted:
            return
    raise AlulaError(f"{path}: has {index + 1} frames, so there is no frame {min(wanted)}")


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    # A playlist saved under a video's name must not reach the network.
    options = {"protocol_whitelist": "file"}
    try:
        with av.open(str(Path(path).absolute()), options=options, metadata_errors="replace") as container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream) or stream.codec_context is None:
                raise AlulaError(f"{path}: holds no video that can be decoded")
            check_size(stream.width, stream.height, path)
            yield container, stream
    except av.FFmpegError as error:
        raise AlulaError(f"{path}: cannot be read as a video: {error.strerror}") from error


def _decode(path: str | Path) -> Iterator[tuple[float, av.VideoFrame]]:
    with _opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        step = 1 / _rate(stream)
        origin = (stream.start_time or 0) * (stream.time_base or 0)
        # AVI has no presentation times. It numbers its packets, and its header counts those the camera dropped too.
        is_avi = container.format.name == "avi"
        time, packets, count, damaged = -step, 0, 0, 0
        size: tuple[int, int] | None = None
        for packet in container.demux(stream):
            packets = max(packets, packet.dts + 1) if is_avi and packet.dts is not None else packets + (packet.size > 0)
            try:
                frames = [] if packet.is_corrupt else stream.decode(packet)
                damaged += packet.is_corrupt
            except av.FFmpegError:
                damaged += 1
                continue
            for frame in frames:
                ticks = frame.dts if is_avi else frame.pts
                stamp = time if ticks is None else float(ticks * (stream.time_base or 0) - origin)
                if count == 0 and ticks is not None and is_avi:
                    origin, stamp = origin + Fraction(stamp), 0.0
                time = stamp if stamp > time or (count == 0 and ticks is not None) else time + step
                count += 1
                size = size or (frame.width, frame.height)  # players too scale to the first frame's size
                yield time, frame if size == (frame.width, frame.height) else frame.reformat(*size)
        if problem := _shortfall(stream, packets, count, damaged, time + step):
            raise AlulaError(f"{path}: {problem}")


def _shortfall(stream: VideoStream, packets: int, count: int, damaged: int, end: float) -> str | None:
    if count == 0:
        return "holds no frame that can be decoded"
    if packets < stream.frames:
        return f"only {count} of the {stream.frames} frames in its header could be read, up to {end:.2f} s"
    if damaged:
        return f"{damaged} damaged frames were skipped, and {count} were read"
    with suppress(ValueError):  # Matroska has no frame count, only this tag
        hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "").split(":"))
        stated = 3600 * hours + 60 * minutes + seconds - float((stream.start_time or 0) * (stream.time_base or 0))
        if end < stated - max(0.25, 2 * end / count):
            return f"ends at {end:.2f} s, before the {stated:.2f} s in its header"
    return None


def _rate(stream: VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or _DEFAULT_FPS)


def _upright(frame: av.VideoFrame, convert: VideoReformatter) -> np.ndarray:
    deep_grey = frame.format.name.startswith("gray16")
    image = to_rgb((frame if deep_grey else convert.reformat(frame, format="rgb24")).to_ndarray())
    turn = _TURNS.get(round(frame.rotation / 90) * 90 % 360)
    return image if turn is None else cv2.rotate(image, turn)
