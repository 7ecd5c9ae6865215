"""The disk cache of compiled graphs. A damaged entry counts as absent, and one that cannot be written is let go."""

import hashlib
import json
import logging
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.files import atomic_write, cache_dir, file_digest

MAX_BYTES = 3_000_000_000
_QUICK_TO_DIGEST = 32_000_000  # bytes

log = logging.getLogger(__name__)


def fingerprint(*files: Path) -> str:
    """A digest of the files' contents, for a key."""
    digest = hashlib.sha256()
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def weights_digest(path: Path) -> str:
    """A file's SHA-256. That of a large file is remembered until the file is touched, which spares reading it."""
    status = path.stat()
    if status.st_size < _QUICK_TO_DIGEST:
        return file_digest(path)
    key = ["digest", str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if (remembered := read_entry(key)) is not None:
        return remembered.tobytes().hex()
    digest = file_digest(path)
    write_entry(key, np.frombuffer(bytes.fromhex(digest), np.uint8))
    return digest


def read_entry(key: Sequence[Any]) -> np.ndarray | None:
    try:
        entry = np.fromfile(_path(key), np.uint8)
    except OSError:
        return None
    return entry[:-4] if entry.size > 4 and entry[-4:].tobytes() == _checksum(entry[:-4]) else None


def write_entry(key: Sequence[Any], data: np.ndarray) -> None:
    path = _path(key)
    try:
        with atomic_write(path) as temporary, temporary.open("wb") as file:
            file.writelines([data.data, _checksum(data)])
    except OSError as error:
        _warn_once(cache_dir(), error.strerror)
    with suppress(OSError):  # another process may be trimming too
        total = 0
        for entry in sorted(path.parent.iterdir(), key=lambda entry: -entry.stat().st_mtime):
            total += entry.stat().st_size
            if total > MAX_BYTES:
                entry.unlink()


@cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning("%s: cannot be written (%s), so each start is slow. Set ALULA_CACHE to another folder", folder, cause)


def _path(key: Sequence[Any]) -> Path:
    return cache_dir() / "compiled" / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.blob"


def _checksum(data: np.ndarray) -> bytes:
    return zlib.crc32(data.data).to_bytes(4)
