"""Finding the photos and videos under the paths that a user gives, naming them, and knowing them by their content."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from alula.core.errors import AlulaError
from alula.media.sequences import numbered_frames
from alula.media.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES

RAW_SUFFIXES = frozenset({".cr2", ".cr3", ".nef", ".arw", ".dng", ".orf", ".raf", ".rw2"})
"""Photos that cannot be decoded. They count as failed inputs, unless a readable twin lies beside them."""

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES

# Bins, thumbnails and indexes that operating systems and network drives keep among a user's files.
_SYSTEM_NAMES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "thumbs.db", "desktop.ini", "__macosx", "lost+found"}
    | {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot"}
)
_BLOCK, _MAX_BLOCKS = 1 << 20, 256  # of a file that are read for its digest


class Stamp(NamedTuple):
    """What the file system says of a file. While it stays the same, the content is taken to be."""

    size: int = 0
    modified_ns: int = 0


@dataclass(frozen=True)
class Input:
    """A photo, a video or a folder of numbered frames."""

    path: Path  # absolute
    name: str  # the tables' `source`

    def stamp(self) -> Stamp:
        try:
            statuses = [file.stat() for file in self._files()]
        except OSError:
            return Stamp()
        return Stamp(sum(each.st_size for each in statuses), max((each.st_mtime_ns for each in statuses), default=0))

    def digest(self, size: int | None = None) -> str | None:
        """The SHA-256 of its content, or None if that cannot be read. With `size`, as it was when only so long.

        Of a file past 256 MiB, only that much is read, in evenly spaced blocks from the first to the last.
        """
        digest = hashlib.sha256()
        try:
            for path in self._files():
                if not path.is_file():  # opening a pipe could wait for ever
                    return None
                for block in _blocks(path, path.stat().st_size if size is None else size):
                    digest.update(block)
        except OSError:
            return None
        return digest.hexdigest()

    def _files(self) -> list[Path]:
        return numbered_frames(self.path) if self.path.is_dir() else [self.path]


class Footage(NamedTuple):
    inputs: list[Input]
    passed_over: list[str]  # the names of the other files in the folders


def find_footage(
    paths: Iterable[str | Path], sequences: bool = False, ignore: Callable[[Path], bool] = lambda _: False
) -> Footage:
    """Each file once, folders in sorted order, named by the path from the folder that holds them all.

    Args:
        paths: Files, and folders to search at any depth.
        sequences: Take each folder of numbered frames as one video.
        ignore: Says which of a folder's entries to leave out without a word.
    """
    given = [Path(os.path.abspath(path)) for path in paths]
    for path in given:
        if not (path.is_file() or path.is_dir()):
            raise AlulaError(f"{path}: no such file or folder")
    walk = _Walk(sequences, ignore)
    files = [file for path in given for file in walk.under(path)]
    levels = zip(*((path if path.is_dir() else path.parent).parts for path in given), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    passed_over = [name_from(file, shared) for file in walk.passed_over if file not in given]
    if not files:
        others = f", only {describe_files(passed_over)}" if passed_over else ""
        raise AlulaError(f"no photos or videos in {', '.join(map(str, given)) or 'an empty list'}{others}")
    return Footage([Input(file, name_from(file, shared) or printable(file.name)) for file in files], passed_over)


def describe_files(names: list[str], most: int = 10) -> str:
    """A count and the first names."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"{len(names):,} other {'file' if len(names) == 1 else 'files'}: {', '.join(names[:most])}{rest}"


def name_from(path: Path, level: int) -> str:
    """The path without its first `level` parts."""
    return printable("/".join(part.strip("/\\:") for part in path.parts[level:]).lstrip("/"))


def printable(text: str | Path) -> str:
    """Bytes of a file name that are not UTF-8 become escapes, so that the tables can hold it."""
    return os.fsencode(text).decode(errors="backslashreplace")


class _Walk:
    def __init__(self, sequences: bool, ignore: Callable[[Path], bool]) -> None:
        self.passed_over: list[Path] = []
        self._sequences, self._ignore = sequences, ignore
        self._visited: set[str] = set()

    def under(self, path: Path) -> Iterator[Path]:
        if (real := os.path.realpath(path)) in self._visited:  # named twice, or a loop of links
            return
        self._visited.add(real)
        if not path.is_dir():
            yield path
            return
        try:
            children = sorted(child for child in path.iterdir() if not (_is_system(child) or self._ignore(child)))
        except OSError:
            yield path  # reported like any other input that cannot be read
            return
        frames = set(numbered_frames(path)) if self._sequences else set()
        if frames:
            yield path
        photos = {child.stem for child in children if child.suffix.lower() in IMAGE_SUFFIXES}
        for child in (child for child in children if child not in frames):
            suffix = child.suffix.lower()
            if child.is_dir() or suffix in MEDIA_SUFFIXES or (suffix in RAW_SUFFIXES and child.stem not in photos):
                yield from self.under(child)
            else:
                self.passed_over.append(child)


def _is_system(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_NAMES


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        if size <= _BLOCK * _MAX_BLOCKS:
            for start in range(0, size, _BLOCK):
                yield file.read(min(_BLOCK, size - start))
            return
        yield str(size).encode()
        for number in range(_MAX_BLOCKS):
            file.seek((size - _BLOCK) * number // (_MAX_BLOCKS - 1))
            yield file.read(_BLOCK)
