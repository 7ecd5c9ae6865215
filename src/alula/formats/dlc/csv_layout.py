"""DeepLabCut's CSV layout, with its three or four header rows, also after a spreadsheet has saved it."""

import csv
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.formats.delimited import as_text, from_text
from alula.formats.text import Key, open_text, parse_numbers

_HEADER_WITHIN = 30
_LONGEST_LINE = 1 << 20
_BLANK = {"", "na", "n/a", "#n/a", "null", "none"}
_COORDINATES = {"x", "y", "z", "likelihood", "visible"}


def find_separator(path: Path) -> str | None:
    """The separator of the header rows, or None if this is another kind of table."""
    with open_text(path) as file:
        for line in islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _HEADER_WITHIN):
            for separator in ",;\t|":
                cells = [cell.strip().strip('"').lower() for cell in line.split(separator)]
                if len(cells) > 1 and {"bodyparts", "coords"} & set(cells):
                    return separator
    return None


def read_csv(path: Path) -> tuple[list[Key], list[Key], np.ndarray]:
    """The row keys, column keys and (rows, columns) values."""
    separator = find_separator(path)
    if separator is None:
        raise AlulaError(f"{path}: has no 'coords' header row, so it is not a DeepLabCut table")
    rows, values, marks = [], array("d"), set()
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        columns, start, width = _read_header(reader, path)
        for cells in reader:
            if any(cell.strip() for cell in cells[width:]):
                raise AlulaError(f"{path}, line {reader.line_num}: has more cells than the header")
            cells += [""] * (width - len(cells))
            numbers = [cells[place] for place in columns]
            joined = "".join(numbers)
            marks |= {mark for mark in ".," if mark in joined}
            if "," in marks and ("." in marks or separator == ","):
                raise AlulaError(
                    f"{path}, line {reader.line_num}: a comma in its numbers may mark decimals or thousands; "
                    "save it with decimal points only"
                )
            key = tuple(from_text(cell.strip()) for cell in cells[:start] if cell.strip())
            if joined.strip() and not key:
                raise AlulaError(f"{path}, line {reader.line_num}: names no image or frame")
            if joined.strip() or (key and (key[-1].isdigit() or Path(key[-1]).suffix[1:].isalpha())):  # not a note
                rows.append(key)
                words = ["nan" if cell.strip().lower() in _BLANK else cell.replace(",", ".") for cell in numbers]
                values.extend(parse_numbers(words, path, reader.line_num))
    return rows, list(columns.values()), np.array(values).reshape(len(rows), len(columns))


def write_csv(path: Path, rows: Sequence[Key] | range, columns: Sequence[Key], levels: Key, values: np.ndarray) -> None:
    keys = [(str(row),) if isinstance(row, int) else row for row in rows]
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for level, names in zip(levels, zip(*columns, strict=True), strict=True):
            writer.writerow([level, *[""] * (len(keys[0]) - 1), *map(as_text, names)])
        for key, row in zip(keys, values, strict=True):
            writer.writerow([*map(as_text, key), *(value if value == value else "" for value in row.tolist())])


def _read_header(reader: Iterator[list[str]], path: Path) -> tuple[dict[int, Key], int, int]:
    """The key of each column of coordinates, where the row keys end, and the number of columns."""
    header: dict[str, list[str]] = {}
    for cells in islice(reader, _HEADER_WITHIN):
        cells = [from_text(cell.strip()) for cell in cells]
        place, name = next(((place, cell.lower()) for place, cell in enumerate(cells) if cell), (0, ""))
        header[name] = [""] * (place + 1) + cells[place + 1 :]
        if name == "coords":
            break
    coordinates = [cell.lower() for cell in header.get("coords", [])]
    if "bodyparts" not in header or "x" not in coordinates:
        raise AlulaError(f"{path}: needs a row that starts with 'bodyparts', and then one with 'coords', x and y")
    header.setdefault("scorer", [])
    names = [name for name in ("scorer", "individuals", "bodyparts") if name in header]
    levels = [_unmerged(header[name], len(coordinates)) for name in names]
    keys = enumerate(zip(*levels, coordinates, strict=False))
    columns = {place: key for place, key in keys if key[-1] in _COORDINATES}
    return columns, min(columns), max(map(len, header.values()))


def _unmerged(cells: list[str], width: int) -> Iterator[str]:
    """A merged cell is saved in its first column only."""
    return accumulate(cells + [""] * (width - len(cells)), lambda last, cell: cell or last)
