"""Writing a large CSV table from arrays, quickly and a piece at a time."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from alula.formats.delimited import as_text

_HELD_CELLS = 400_000
_DECIMALS, _LARGEST_FIXED = 6, 1e12
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


class TableWriter:
    """Appends rows to an open file. NaN is an empty cell, and users' text is escaped for spreadsheets."""

    def __init__(self, file: BinaryIO, columns: Mapping[str, type], fixed_point: bool = False) -> None:
        """`columns` has each one's type: `str`, `int` or `float`.

        With `fixed_point`, numbers keep their trailing zeros, which is several times faster to write.
        """
        self._file, self._types, self._fixed_point = file, columns, fixed_point
        self._held: list[tuple[int, Mapping[str, Any]]] = []
        self._rows = 0
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(as_text, columns))
        file.write(header.getvalue().encode())

    def add(self, columns: Mapping[str, Any]) -> None:
        """Rows from arrays and single values, which fill their column. Single values alone are one row.

        A column that is not given stays empty, and one that the table lacks is left out.
        """
        count = next((len(values) for values in columns.values() if isinstance(values, np.ndarray)), 1)
        if count:
            self._held.append((count, columns))
            self._rows += count
        if self._rows * len(self._types) >= _HELD_CELLS:
            self.flush()

    def flush(self) -> None:
        if not self._rows:
            return
        arrays, quoted = [], False
        for name, kind in self._types.items():
            values, row = np.empty(self._rows, object if kind is str else float), 0
            for count, columns in self._held:
                values[row : row + count] = columns.get(name, "" if kind is str else np.nan)
                row += count
            if kind is str:
                coded = pa.array(values, pa.string()).dictionary_encode()
                words = [as_text(word) or None for word in coded.dictionary.to_pylist()]
                quoted |= any(_NEEDS_QUOTES.search(word) for word in words if word)
                arrays.append(pa.array(words, pa.string()).take(coded.indices))
            elif kind is float and self._fixed_point and not (np.abs(values) > _LARGEST_FIXED).any():
                arrays.append(_fixed_point(values))
            else:
                numbers = pa.array(values.round(_DECIMALS) + 0.0, mask=~np.isfinite(values))  # the sum turns -0 into 0
                arrays.append(numbers.cast(pa.int64()) if kind is int else numbers)
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
        pyarrow.csv.write_csv(pa.table(arrays, list(self._types)), self._file, options)
        self._held, self._rows = [], 0


def _fixed_point(values: np.ndarray) -> pa.Array:
    known = np.isfinite(values)
    low = np.rint(np.where(known, values, 0) * 10**_DECIMALS).astype(np.int64)
    buffers = np.packbits(known, bitorder="little"), np.column_stack([low, low >> 63])  # 128 bits, with the sign
    return pa.Array.from_buffers(pa.decimal128(19, _DECIMALS), len(values), list(map(pa.py_buffer, buffers)))
