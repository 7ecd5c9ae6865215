"""Named columns of a long CSV or Parquet table, also after a spreadsheet has saved it."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alula.core.encodings import text_encoding
from alula.core.errors import AlulaError

if TYPE_CHECKING:
    import pyarrow as pa

_FORMULA = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")
_HEADER_WITHIN = 20
_LONGEST_LINE = 1 << 16
_BLOCK = 1 << 20


def as_text(text: str) -> str:
    """`text` behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_columns(path: Path, schema: "pa.Schema", required: Sequence[str]) -> Iterator["pa.RecordBatch"]:
    """Batches of `schema`. Other columns and empty rows are dropped, and columns that the file lacks are null."""
    import pyarrow as pa

    try:
        if is_parquet(path):
            import pyarrow.parquet as pq

            with pq.ParquetFile(path) as file:
                if missing := [name for name in required if name not in file.schema_arrow.names]:
                    raise AlulaError(f"{path}: lacks the columns {', '.join(missing)}")
                for batch in file.iter_batches():
                    yield _complete({name: batch[name] for name in batch.schema.names}, schema, len(batch))
        else:
            yield from _read_csv(path, schema, required)
    except (pa.ArrowException, UnicodeError, csv.Error) as error:
        raise AlulaError(f"{path}: cannot be read as a table: {error}") from error


def find_columns(path: Path, required: Sequence[str]) -> list[str]:
    """The column names as a CSV file spells them, or none if it has no header with the `required` ones."""
    try:
        return _find_header(path, text_encoding(path), required)[2]
    except (AlulaError, UnicodeError, csv.Error):
        return []


def _read_csv(path: Path, schema: "pa.Schema", required: Sequence[str]) -> Iterator["pa.RecordBatch"]:
    import pyarrow as pa
    import pyarrow.csv

    encoding = text_encoding(path)
    skipped, separator, header, has_rows = _find_header(path, encoding, required)
    header = [_column_name(name, schema.names) for name in header]
    wanted = [name for name in schema.names if name in header]
    if repeated := [name for name in wanted if header.count(name) > 1]:
        raise AlulaError(f"{path}: has more than one column named {repeated[0]}")
    if not has_rows:
        return

    def batches(types: "dict[str, pa.DataType]") -> Iterator["pa.RecordBatch"]:
        with pa.OSFile(str(path)) as file:
            for batch in pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=header, skip_rows=skipped, encoding=encoding, block_size=_BLOCK, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=_skip_if_blank
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=wanted, null_values=[""], strings_can_be_null=True
                ),
            ):
                yield batch.filter(_any_valid(batch))

    done = 0
    if separator == ",":  # plain numbers parse several times faster, so try that up to the first odd cell
        with suppress(pa.ArrowInvalid):
            for batch in batches({name: schema.field(name).type for name in wanted}):
                yield _complete({name: batch[name] for name in wanted}, schema, len(batch))
                done += 1
            return
    marks: set[str] = set()
    for batch in islice(batches(dict.fromkeys(wanted, pa.string())), done, None):
        columns = {name: _parse(batch[name], schema.field(name), separator, marks, path) for name in wanted}
        yield _complete(columns, schema, len(batch))


def _find_header(path: Path, encoding: str, required: Sequence[str]) -> tuple[int, str, list[str], bool]:
    """The number of the header's line, the separator, the column names, and whether anything follows."""
    with path.open(encoding=encoding, newline="") as file:
        for number, line in enumerate(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _HEADER_WITHIN), 1):
            for separator in ",;\t|":
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = [cell.strip() for cell in cells]
                if set(required) <= {name.lower() for name in names}:
                    return number, separator, names, bool(file.read(1))
    raise AlulaError(f"{path}: none of its first {_HEADER_WITHIN} lines names the columns {', '.join(required)}")


def _column_name(title: str, names: Sequence[str]) -> str:
    """The one of `names` that a header means: `Placed by` is `placed_by`."""
    name = title.lower()
    return name if name in names else re.sub("[ -]", "_", name)


def _skip_if_blank(row: Any) -> str:
    return "error" if row.text.strip(" \t,;\x1a") else "skip"


def _any_valid(batch: "pa.RecordBatch") -> "pa.Array":
    import pyarrow.compute as pc

    filled = batch.column(0).is_valid()
    for column in batch.columns[1:]:
        filled = pc.or_(filled, column.is_valid())
    return filled


def _parse(cells: "pa.Array", field: "pa.Field", separator: str, marks: set[str], path: Path) -> "pa.Array":
    """Text or numbers from a column's cells. `marks` gathers the decimal marks that the file has used so far."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if field.type == pa.string():
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    marks.update(mark for mark in ".," if pc.any(pc.match_substring(cells, mark)).as_py())
    if "," in marks:
        if "." in marks or separator == ",":
            raise AlulaError(f"{path}: a comma in its numbers may mark decimals or thousands; save it with points only")
        cells = pc.replace_substring(cells, ",", ".")
    blank = pc.match_substring_regex(cells, r"^(|#?n/?a|nan|null|none)$", ignore_case=True)
    try:
        return pc.if_else(blank, pa.nulls(len(cells), pa.string()), cells).cast(pa.float64()).cast(field.type)
    except pa.ArrowInvalid as error:
        raise AlulaError(f"{path}: column {field.name}: {error}") from error


def _complete(columns: "dict[str, pa.Array]", schema: "pa.Schema", length: int) -> "pa.RecordBatch":
    import pyarrow as pa

    arrays = [columns[f.name].cast(f.type) if f.name in columns else pa.nulls(length, f.type) for f in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
