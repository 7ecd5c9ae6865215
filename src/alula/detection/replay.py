"""Resuming inside a video, by keeping the two networks' answers.

Everything after the networks depends only on the frames and those answers. A resumed run therefore starts the
video again, reads the answers back instead of computing them, and passes through exactly the same states.
"""

import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from alula.detection.detections import Detections
from alula.detection.networks import DetectorNetwork, PoseNetwork
from alula.runtime.estimator import Estimates

_HEADER = struct.Struct("<II")  # bytes that follow; checksum of the question and those bytes
_MAX_ANSWER_BYTES = 1 << 26


class AnswerLog:
    """Answers from a file for as long as it has them. New ones are computed and appended."""

    def __init__(self, file: BinaryIO) -> None:
        """`file` is open for reading and appending."""
        self._file, self._reading = file, True
        file.seek(0)

    def answer(self, question: bytes, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """The result of `compute`, flattened and rounded to float32."""
        data = self._read(question) if self._reading else None
        if data is None:
            data = compute().astype("<f4").tobytes()
            self._file.write(_HEADER.pack(len(data), zlib.crc32(question + data)) + data)
        return np.frombuffer(data, "<f4").astype(float)

    def _read(self, question: bytes) -> bytes | None:
        start = self._file.tell()
        length, checksum = _HEADER.unpack(self._file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
        if length <= _MAX_ANSWER_BYTES and zlib.crc32(question + (data := self._file.read(length))) == checksum:
            return data
        self._reading = False  # the end, or a record that the interruption tore
        self._file.seek(start)
        self._file.truncate()
        return None


class ResumablePoseNetwork:
    """A pose network that runs only where the log has no answer."""

    def __init__(self, network: PoseNetwork, log: AnswerLog) -> None:
        self.skeleton, self._network, self._log = network.skeleton, network, log

    def locate(self, image: np.ndarray, boxes: np.ndarray) -> Estimates:
        count = len(self.skeleton)

        def compute() -> np.ndarray:
            found = self._network.locate(image, boxes)
            return np.column_stack([found.keypoints.reshape(-1, 2 * count), *found[1:]])

        rows = self._log.answer(b"locate" + boxes.tobytes(), compute).reshape(len(boxes), 3 * count + 5)
        keypoints, confidence, extent, presence = np.hsplit(rows, [2 * count, 3 * count, 3 * count + 4])
        return Estimates(keypoints.reshape(-1, count, 2), confidence, extent, presence.ravel())


class ResumableDetector:
    """A detector that runs only where the log has no answer."""

    def __init__(self, network: DetectorNetwork, log: AnswerLog) -> None:
        self.sight, self._network, self._log = network.sight, network, log

    def detect(self, image: np.ndarray, side: int, min_score: float = 0.0) -> Detections:
        def compute() -> np.ndarray:
            found = self._network.detect(image, side, min_score)
            return np.column_stack([found.boxes, found.score])

        question = repr(("boxes", image.shape, side, min_score)).encode() + image[0].tobytes()
        rows = self._log.answer(question, compute).reshape(-1, 5)
        return Detections(rows[:, :4], rows[:, 4])
