"""Output that overwrites nothing, under names that stay inside its folder."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from alula.core.errors import AlulaError

_UNSAFE = re.compile(r'[<>:"/\\|?*$`;\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]')
_LONGEST_NAME = 220  # bytes; file systems allow 255, and writers add an ending


def safe_name(text: str) -> str:
    """A file name without separators, and without a start that tools take for an option or a hidden file.

    All else is kept, since other tools find a video by the name of its table or its folder of frames.
    """
    name = _UNSAFE.sub("_", text).lstrip(". -+")
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore").rstrip(". ") or "_"


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that would repeat on a file system that ignores case."""
    uses: dict[str, int] = {}
    result = []
    for name in names:
        while (key := name.casefold()) in uses:
            uses[key] += 1
            name = f"{name}_{uses[key]}"
        uses[key] = 1
        result.append(name)
    return result


def require_new(path: Path) -> None:
    if any(path.iterdir()) if path.is_dir() else os.path.lexists(path):
        raise AlulaError(f"{path}: already exists and is never overwritten; choose another name or remove it")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A new or empty folder to fill, which is left as it was if that fails."""
    require_new(path)
    existed = path.is_dir()
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield path
    except BaseException:
        for item in list(path.iterdir()) if existed else [path]:
            shutil.rmtree(item) if item.is_dir() else item.unlink()
        raise
