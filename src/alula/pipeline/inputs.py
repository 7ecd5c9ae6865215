"""Finding the photos and videos under the paths that a user gives, and naming them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from alula.core.errors import AlulaError
from alula.formats.run import RECORD, SOURCES
from alula.media.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES

OVERLAYS = "overlays"
# Photos that cannot be decoded. They are reported, unless a readable twin lies beside them.
UNSUPPORTED = frozenset({".heic", ".heif", ".cr2", ".cr3", ".nef", ".arw", ".dng", ".orf", ".raf", ".rw2"})
_MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_GENERATED = (OVERLAYS, "analysis", "report")


@dataclass(frozen=True)
class Input:
    path: Path  # absolute
    name: str  # the tables' `source`

    @property
    def stamp(self) -> tuple[int, int]:
        """Size and time of change, to notice a replaced file."""
        try:
            status = self.path.stat()
        except OSError:
            return 0, 0
        return status.st_size, status.st_mtime_ns

    def overlay(self, suffix: str) -> str:
        """Where its overlay goes in a run's folder. `a.png` gives `a.png.jpg`, which no other name does."""
        plain = self.name.endswith(suffix) and Path(Path(self.name).stem).suffix.lower() not in _MEDIA
        return f"{OVERLAYS}/{self.name}{'' if plain else suffix}"


def find_inputs(paths: Iterable[str | Path]) -> list[Input]:
    """Each file once, folders in sorted order, named by the path from the folder that holds them all."""
    given = [Path(os.path.abspath(path)) for path in paths]
    for path in given:
        if not (path.is_file() or path.is_dir()):
            raise AlulaError(f"{path}: no such file or folder")
    seen: set[Path] = set()
    files = [file for path in given for file in _files_under(path, seen)]
    if not files:
        raise AlulaError(f"no photos or videos in {', '.join(map(str, given))}")
    levels = zip(*((path if path.is_dir() else path.parent).parts for path in given), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [Input(file, name_from(file, shared)) for file in files]


def name_from(path: Path, level: int) -> str:
    """The path without its first `level` parts."""
    return printable("/".join(part.strip("/\\:") for part in path.parts[level:]).lstrip("/"))


def printable(text: str | Path) -> str:
    """Bytes of a file name that are not UTF-8 become escapes, so that the tables can hold it."""
    return os.fsencode(text).decode(errors="backslashreplace")


def _files_under(path: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := Path(os.path.realpath(path))) in seen:  # named twice, or a loop of links
        return
    seen.add(real)
    if not path.is_dir():
        yield path
        return
    try:
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    except OSError:
        yield path  # reported like any other input that cannot be read
        return
    is_run = (path / RECORD).is_file() and (path / SOURCES).is_file()
    photos = {child.stem for child in children if child.suffix.lower() in IMAGE_SUFFIXES}
    for child in children:
        suffix = child.suffix.lower()
        if child.is_dir():
            wanted = not (is_run and child.name in _GENERATED)
        else:
            wanted = suffix in _MEDIA or (suffix in UNSUPPORTED and child.stem not in photos)
        if wanted:
            yield from _files_under(child, seen)
