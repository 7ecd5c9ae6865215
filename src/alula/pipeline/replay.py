"""Resuming inside a video, by keeping the networks' answers.

Everything after the networks depends only on the frames and those answers. A resumed run therefore starts the
video again, reads the answers back instead of computing them, and passes through exactly the same states.
"""

import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

_HEADER = struct.Struct("<II")  # bytes that follow; checksum of the question and those bytes
_LONGEST = 1 << 26


class Replay:
    """Answers from a file for as long as it has them. New ones are computed and appended."""

    def __init__(self, file: BinaryIO) -> None:
        """`file` is open for reading and appending."""
        self._file, self._reading = file, True
        file.seek(0)

    def answer(self, question: bytes, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """The result of `compute`, as flat float32."""
        data = self._read(question) if self._reading else None
        if data is None:
            data = compute().astype("<f4").tobytes()
            self._file.write(_HEADER.pack(len(data), zlib.crc32(question + data)) + data)
        return np.frombuffer(data, "<f4").astype(float)

    def _read(self, question: bytes) -> bytes | None:
        start = self._file.tell()
        length, checksum = _HEADER.unpack(self._file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
        if length <= _LONGEST and zlib.crc32(question + (data := self._file.read(length))) == checksum:
            return data
        self._reading = False  # the end, or a record that the interruption tore
        self._file.seek(start)
        self._file.truncate()
        return None
