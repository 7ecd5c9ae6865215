"""Writing overlay videos that keep their source's timing."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

_TICK = Fraction(1, 90_000)


class VideoWriter:
    """Writes H.264 that browsers play, with each frame at the time given. Use it in a `with` block.

    A full disk, or any other refusal by the system, is raised as a plain `OSError`.
    """

    def __init__(self, path: str | Path, quality: int = 23) -> None:
        """`quality` is x264's constant rate factor: lower is better and larger."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self._failure: OSError | None = None  # FFmpeg can crash if it is given packets after one
        self._path = str(Path(path).absolute())
        with self._plain_errors():
            self._container = av.open(self._path, "w", container_options={"movflags": "faststart"})
        self._options = {"crf": str(quality), "preset": "superfast", "bf": "0", "g": "60"}
        self._stream: VideoStream | None = None
        self._held: av.Packet | None = None
        self._last = -1
        self._step = round(1 / _TICK / 25)  # the length of a lone frame

    def write(self, image: np.ndarray, time: float) -> None:
        if self._failure is not None:
            raise self._failure
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # H.264 in 4:2:0 needs even sides
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", options=self._options)
            encoder = self._stream.codec_context
            encoder.height, encoder.width = image.shape[:2]
            encoder.pix_fmt = "yuv420p"
            self._stream.time_base = encoder.time_base = _TICK
            encoder.colorspace = 6  # BT.601, which OpenCV converts to
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts = self._last = max(round(time / _TICK), self._last + 1)
        frame.time_base = _TICK
        with self._plain_errors():
            self._mux(self._stream.encode(frame))

    def close(self) -> None:
        stream, self._stream = self._stream, None
        with self._plain_errors(), self._container:
            if stream is not None and self._failure is None:
                self._mux(stream.encode(None))
                self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.close()
        else:
            with suppress(OSError, av.FFmpegError):  # the first failure is the one to report
                self.close()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            if error.errno is None or error.errno not in errno.errorcode:
                raise
            self._failure = OSError(error.errno, os.strerror(error.errno), self._path)
            raise self._failure from None

    def _mux(self, packets: list[av.Packet]) -> None:
        # A packet is held until the next one gives its duration. The last lasts as long as the one before it.
        for packet in packets:
            if self._held is not None:
                self._step = (packet.pts or 0) - (self._held.pts or 0)
                self._release()
            self._held = packet

    def _release(self) -> None:
        if self._held is not None:
            self._held.duration = self._step
            self._container.mux(self._held)
            self._held = None
