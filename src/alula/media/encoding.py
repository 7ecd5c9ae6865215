"""Writing overlay videos that keep their source's timing."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

_TICK = Fraction(1, 90_000)


class VideoWriter:
    """Writes H.264 that browsers play, with each frame at the time given. Use it in a `with` block."""

    def __init__(self, path: str | Path, quality: int = 23) -> None:
        """`quality` is x264's constant rate factor: lower is better and larger."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(Path(path).absolute()), "w", options={"movflags": "faststart"})
        self._options = {"crf": str(quality), "preset": "superfast", "bf": "0", "g": "60"}
        self._stream: VideoStream | None = None
        self._held: av.Packet | None = None
        self._last = -1
        self._step = round(1 / _TICK / 25)  # the length of a lone frame

    def write(self, image: np.ndarray, time: float) -> None:
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # H.264 in 4:2:0 needs even sides
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", options=self._options)
            self._stream.height, self._stream.width = image.shape[:2]
            self._stream.pix_fmt = "yuv420p"
            self._stream.time_base = self._stream.codec_context.time_base = _TICK
            self._stream.codec_context.colorspace = 6  # BT.601, which OpenCV converts to
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts = self._last = max(round(time / _TICK), self._last + 1)
        frame.time_base = _TICK
        self._mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            if self._stream is not None:
                self._mux(self._stream.encode(None))
                self._stream = None
                self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
