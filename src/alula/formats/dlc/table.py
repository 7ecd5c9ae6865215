"""DeepLabCut's wide table, whether it comes from CSV or HDF5."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alula.core.errors import AlulaError
from alula.formats.assemble import blank_array
from alula.formats.dlc.csv_layout import read_csv
from alula.formats.text import Key

FIELDS = ("x", "y", "likelihood", "visible")
_ROUNDING = 0.01  # a spreadsheet saves fewer digits than it was given

log = logging.getLogger(__name__)


class Column(NamedTuple):
    individual: str  # "" in the single-animal layout
    bodypart: str
    field: str


@dataclass(frozen=True)
class Table:
    """A row for each image or frame, and a column for each field of each individual's bodyparts."""

    path: Path
    scorer: str
    rows: list[str]
    columns: dict[Column, np.ndarray]

    def grid(self, individuals: list[str], bodyparts: list[str]) -> np.ndarray:
        """(rows, individuals, bodyparts, `FIELDS`), with NaN for columns that the table lacks."""
        grid = blank_array((len(self.rows), len(individuals), len(bodyparts), len(FIELDS)), self.path)
        slots, places = ({name: place for place, name in enumerate(names)} for names in (individuals, bodyparts))
        for (individual, bodypart, field), values in self.columns.items():
            if individual in slots and bodypart in places:
                grid[:, slots[individual], places[bodypart], FIELDS.index(field)] = values
        return grid


def read_table(path: Path) -> Table:
    if path.suffix.lower() in (".h5", ".hdf5"):
        from alula.formats.dlc.pandas_hdf import read_frame

        row_keys, column_keys, values = read_frame(path)
    else:
        row_keys, column_keys, values = read_csv(path)
    rows, values = _without_repeats(["/".join(key).replace("\\", "/") for key in row_keys], values, path)
    columns = {column: values[:, place] for column, place in _column_places(column_keys, path).items()}
    return Table(path, next(key[0] for key in column_keys if key[-1] == "x"), rows, columns)


def read_twins(paths: list[Path]) -> Table:
    """One table that was saved as CSV, as HDF5 or as both.

    DeepLabCut writes both whenever it saves labels, so they differ only after an edit outside it, and the CSV file is
    the one that people can edit. File times say nothing, since a copy changes them.
    """
    preferred, *twins = sorted(paths, key=lambda path: path.suffix.lower() != ".csv")
    table = read_table(preferred)
    for twin in twins:
        try:
            differing = _differing_rows(table, read_table(twin))
        except (AlulaError, ValueError, KeyError):
            continue  # such as a table of pickled values, for which the CSV file is the way in
        if differing:
            log.warning(
                f"{preferred}: differs from {twin.name} in {len(differing):,} rows, such as {differing[0]}. The CSV "
                f"file was read, as the one that people correct; if {twin.name} is the right one, remove the CSV file"
            )
    return table


def _differing_rows(table: Table, twin: Table) -> list[str]:
    columns = [column for column in table.columns | twin.columns if column.field in ("x", "y")]
    places = {row: place for place, row in enumerate(dict.fromkeys(table.rows + twin.rows))}
    values = blank_array((2, len(places), len(columns)), table.path)
    for side, each in zip(values, (table, twin), strict=True):
        rows = np.array([places[row] for row in each.rows], int)
        for place, column in enumerate(columns):
            side[rows, place] = each.columns.get(column, np.nan)
    same = np.isclose(values[0], values[1], rtol=0, atol=_ROUNDING, equal_nan=True).all(1)
    return [row for row, place in places.items() if not same[place]]


def _without_repeats(rows: list[str], values: np.ndarray, path: Path) -> tuple[list[str], np.ndarray]:
    first: dict[str, int] = {}
    for place, row in enumerate(rows):
        if first.setdefault(row, place) != place and not np.array_equal(values[first[row]], values[place], True):
            raise AlulaError(f"{path}: has two different rows for {row}")
    return list(first), values[list(first.values())]


def _column_places(keys: list[Key], path: Path) -> dict[Column, int]:
    if any(len(key) not in (3, 4) for key in keys) or not any(key[-1] == "x" for key in keys):
        raise AlulaError(f"{path}: its columns are not scorer, bodyparts and coords, as DeepLabCut's are")
    if any(key[-1] == "z" for key in keys):
        raise AlulaError(f"{path}: holds 3D positions, not pixels; give the table of one camera")
    places: dict[Column, int] = {}
    for place, key in enumerate(keys):
        column = Column(key[1] if len(key) == 4 else "", key[-2], key[-1])
        if column.field in FIELDS and places.setdefault(column, place) != place:
            raise AlulaError(f"{path}: has two columns for {' '.join(key[1:])}")
    for column in places:
        if column._replace(field="x") not in places or column._replace(field="y") not in places:
            raise AlulaError(f"{path}: {column.bodypart} needs both an x and a y column")
    return places
