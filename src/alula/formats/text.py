"""Label files that are lines of text."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from alula.core.encodings import text_encoding
from alula.core.errors import AlulaError
from alula.formats.assemble import check_bytes

Key = tuple[str, ...]
"""The name of a table's row or column, a part for each level."""


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding=text_encoding(path), newline="") as file:
            yield file
    except UnicodeError:
        raise AlulaError(f"{path}: not text in a known encoding; save it as UTF-8") from None
    except csv.Error as error:
        raise AlulaError(f"{path}: cannot be read as a table: {error}") from error


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, each with its number."""
    check_bytes(path.stat().st_size, path)
    with open_text(path) as file:
        return [(number, line) for number, line in enumerate(map(str.strip, file), 1) if line and line[0] != "#"]


def parse_numbers(words: Sequence[str], path: Path, line: int) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError as error:
        raise AlulaError(f"{path}, line {line}: {error}") from None
