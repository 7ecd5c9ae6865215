"""Decoding video files with FFmpeg: their frames, their times, and whether any are missing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from fractions import Fraction
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from alula.core.errors import AlulaError
from alula.media.brightness import white_level
from alula.media.display import Display, Timed, deinterlace, is_deep_grey
from alula.media.images import check_size
from alula.media.reader import LazyFrame, Stretch, VideoInfo, cached_per_file
from alula.media.timestamps import rising

# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_MOV = "mov,mp4,m4a,3gp,3g2,mj2"
_MAX_STREAM_FPS = 10_000  # past this, a raw stream states its encoder's clock and not a rate
_FALLBACK_FPS = 25  # only spaces frames that lack a timestamp among others that have one
_MAX_REORDERING = 32  # frames between a packet and its place; more means that the clock was reset
_CHECKED_FRAMES, _SEEK_TRIES = 24, 3
_WHITE_PLACES, _WHITE_FRAMES = 16, 16  # where 16-bit grey is sampled, and for how long


def read_info(path: Path, fps: float | None) -> VideoInfo:
    with _opened(path) as (container, stream):
        tags = {key.lower(): value for key, value in {**stream.metadata, **container.metadata}.items()}
        date = capture_fps = None
        with suppress(ValueError):
            stamp = tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", "")
            date = datetime.fromisoformat(stamp).isoformat()
        with suppress(ValueError):
            filmed_at = float(tags.get("com.android.capture.fps", ""))
            capture_fps = filmed_at if 0 < filmed_at < math.inf else None
        start = max(float(_seconds(stream, stream.start_time)), 0.0)
        return VideoInfo(_stated_rate(stream) or fps, _frame_count(container, stream), date, capture_fps, start)


def lazy_frames(path: Path, fps: float | None) -> Iterator[LazyFrame]:
    with _opened(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        decoder, rate = _Decoder(container, stream), _stated_rate(stream) or fps
        step = 1 / (rate or _FALLBACK_FPS)
        timed = decoder.counted(rate or math.nan) if _is_raw(stream) else rising(decoder.stamped(), step)
        display, time = None, 0.0
        for time, frame in deinterlace(timed):
            display = display or Display(path, stream, frame, _white_level(path) if is_deep_grey(frame) else None)
            yield LazyFrame(time, partial(display.render, frame))
        if problem := _shortfall(path, stream, decoder, time + step):
            raise AlulaError(f"{path}: {problem}")


class SeekIndex(NamedTuple):
    """A video's frames in the order in which they are shown, as its packets promise them."""

    stamps: np.ndarray  # (N,) in ticks
    times: np.ndarray  # (N,) as `lazy_frames` gives them
    key_frames: np.ndarray  # the places of those from which decoding can start


def read_seek_index(path: Path) -> SeekIndex | None:
    """Reads the whole file, but decodes only its start. None unless each frame can be told by its timestamp."""
    with _opened(path) as (container, stream):
        if _is_raw(stream):
            return None
        stamps, keys = [], []
        try:
            for packet in container.demux(stream):
                if packet.size and (packet.pts is None or packet.is_corrupt):
                    return None
                if packet.size and not packet.is_discard:
                    stamps.append(packet.pts)
                    keys.append(packet.is_keyframe)
        except av.FFmpegError:
            return None
        tick, origin = float(_seconds(stream, 1)), stream.start_time or 0
    order = np.argsort(np.array(stamps, np.int64), kind="stable")
    shown = np.array(stamps, np.int64)[order]
    if not stamps or (np.diff(shown) <= 0).any() or np.abs(order - np.arange(len(order))).max() > _MAX_REORDERING:
        return None
    index = SeekIndex(shown, (shown - origin) * tick, np.flatnonzero(np.array(keys)[order]))
    try:
        decoded = [frame.time for frame in islice(lazy_frames(path, None), min(len(shown), _CHECKED_FRAMES))]
    except AlulaError:
        return None
    return index if np.allclose(decoded, index.times[: len(decoded)], rtol=0, atol=1e-6) else None


def lazy_frames_from(path: Path, index: SeekIndex, key_frame: int) -> Iterator[LazyFrame]:
    """The frames from one of `index.key_frames` on. They end early at any frame that the index did not promise."""
    with _opened(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        first = next(_Decoder(container, stream).frames())
        display = Display(path, stream, first, _white_level(path) if is_deep_grey(first) else None)
        # Some containers land after the place that was asked for, so those are sent to earlier ones.
        for earlier in index.key_frames[index.key_frames <= key_frame][::-1][:_SEEK_TRIES]:
            container.seek(int(index.stamps[earlier]), stream=stream)
            frames = _Decoder(container, stream).frames()
            landed = next((frame for frame in frames if (frame.pts or 0) >= index.stamps[key_frame]), None)
            if landed is not None and landed.pts == index.stamps[key_frame]:
                promised = enumerate(chain([landed], frames), key_frame)
                places = takewhile(lambda pair: [pair[1].pts] == index.stamps[pair[0] :][:1].tolist(), promised)
                for time, frame in deinterlace((float(index.times[place]), frame) for place, frame in places):
                    yield LazyFrame(time, partial(display.render, frame))
                return


@cached_per_file
def anamorphic_stretch(path: Path) -> Stretch | None:
    with _opened(path) as (container, stream):
        if (stream.sample_aspect_ratio or 1) != 1:
            for frame in _Decoder(container, stream).frames():
                return Display(path, stream, frame).stretch
    return None


class _Decoder:
    """Decodes a stream to its end, past any damage, and counts what it meets."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        # AVI has no presentation times. It numbers its packets, and its header counts those the camera dropped too.
        self._is_avi = container.format.name == "avi"
        self.packets = self.decoded = self.damaged = 0
        self.failure: str | None = None  # why the file could not be read further

    def frames(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._stream):
                if self._is_avi and packet.dts is not None:
                    self.packets = max(self.packets, packet.dts + 1)
                else:
                    self.packets += packet.size > 0
                if packet.is_corrupt:
                    self.damaged += 1
                else:
                    yield from self._decode(packet)
        except av.FFmpegError as error:
            # FFmpeg trips over the line that closes a webcam's multipart stream.
            self.failure = None if self._container.format.name == "mpjpeg" else error.strerror
            yield from self._decode(None)  # the frames that the decoder still holds

    def counted(self, rate: float) -> Iterator[Timed]:
        """The frames of a stream without timestamps. A damaged one keeps its place."""
        for frame in self.frames():
            yield (self.decoded + self.damaged - 1) / rate, frame

    def stamped(self) -> Iterator[tuple[float | None, av.VideoFrame]]:
        """Each frame with its timestamp, if it has one, in seconds from the stream's start."""
        origin = _seconds(self._stream, self._stream.start_time)
        for frame in self.frames():
            ticks = frame.dts if self._is_avi else frame.pts
            if self._is_avi and self.decoded == 1 and ticks is not None:
                origin = _seconds(self._stream, ticks)
            yield None if ticks is None else float(_seconds(self._stream, ticks) - origin), frame

    def _decode(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            return
        for frame in frames:
            self.decoded += 1
            yield frame


@contextmanager
def _opened(path: Path, **options: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    options["protocol_whitelist"] = "file"  # a playlist saved under a video's name must not reach the network
    try:
        # Given as plain `options`, these crash PyAV before version 18 on MPEG files, whose streams appear late.
        with av.open(str(path.absolute()), container_options=options, **_ANY_TAGS) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream) or stream.codec_context is None:
                raise AlulaError(f"{path}: holds no video that can be decoded")
            check_size(stream.codec_context.width, stream.codec_context.height, path)
            yield container, stream
    except av.FFmpegError as error:
        raise AlulaError(f"{path}: cannot be read as a video: {error.strerror}") from error


def _shortfall(path: Path, stream: VideoStream, decoder: _Decoder, end: float) -> str | None:
    count = decoder.decoded
    if count == 0:
        return "holds no frame that can be decoded"
    if decoder.packets < stream.frames and not _is_whole_but_trimmed(path, stream):
        return f"only {count} of the {stream.frames} frames in its header could be read, up to {end:.2f} s"
    if decoder.failure:
        return f"cannot be read past its first {count} frames: {decoder.failure}"
    if decoder.damaged:
        return f"{decoder.damaged} damaged frames were skipped, and {count} were read"
    with suppress(ValueError):  # Matroska has no frame count, only this tag
        hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "").split(":"))
        stated = 3600 * hours + 60 * minutes + seconds - float(_seconds(stream, stream.start_time))
        if end < stated - max(0.25, 2 * end / count):
            return f"ends at {end:.2f} s, before the {stated:.2f} s in its header"
    return None


def _is_whole_but_trimmed(path: Path, stream: VideoStream) -> bool:
    """Phones and QuickTime trim a clip with an edit list, which hides frames that the header goes on counting."""
    if stream.container.format.name != _MOV:
        return False
    with _opened(path, ignore_editlist="1") as (container, whole), suppress(av.FFmpegError):
        return sum(packet.size > 0 for packet in container.demux(whole)) >= stream.frames
    return False


def _frame_count(container: InputContainer, stream: VideoStream) -> int | None:
    if _is_raw(stream):
        return None
    rate = _stated_rate(stream) or 0
    if container.format.name == _MOV and stream.frames and stream.duration and rate:
        return min(stream.frames, round(_seconds(stream, stream.duration) * rate)) or None  # less what is trimmed off
    return stream.frames or round((container.duration or 0) / av.time_base * rate) or None


def _is_raw(stream: VideoStream) -> bool:
    """Whether the frames lie in no container. FFmpeg then makes up timestamps, and a rate of 25."""
    layout = stream.container.format
    is_untimed = Flags.no_timestamps in Flags(layout.flags) and layout.name != "m4v"  # whose frames carry their own
    return is_untimed or layout.name.endswith("_pipe")


def _stated_rate(stream: VideoStream) -> float | None:
    if _is_raw(stream):
        rate = float(stream.codec_context.framerate or 0)
        return rate if 0 < rate <= _MAX_STREAM_FPS else None
    average = None if stream.container.format.name in ("dv", "m4v") else stream.average_rate  # made up for these
    return float(average or stream.guessed_rate or 0) or None


def _seconds(stream: VideoStream, ticks: int | None) -> Fraction:
    tick = stream.time_base
    return Fraction(ticks * tick.numerator, tick.denominator) if ticks and tick else Fraction(0)


@cached_per_file
def _white_level(path: Path) -> float | None:
    """One white level for a video in 16-bit grey, from short stretches spread over it."""
    levels: list[float] = []
    with _opened(path) as (container, stream), suppress(av.FFmpegError):  # damage is reported when it is reached
        duration = container.duration or 0
        for place in range(_WHITE_PLACES if duration else 1):
            if place:
                container.seek((container.start_time or 0) + duration * place // (_WHITE_PLACES - 1))
            frames = islice(_Decoder(container, stream).frames(), _WHITE_FRAMES)
            levels.extend(white_level(frame.to_ndarray()) for frame in frames if is_deep_grey(frame))
    return max(levels, default=None)
