"""JSON label files, read and written whole."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from alula.core.encodings import text_encoding
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.formats.assemble import check_bytes

Record = dict[str, Any]


def read_json(path: Path) -> Any:
    check_bytes(path.stat().st_size, path)
    try:
        return json.loads(path.read_text(text_encoding(path)))
    except RecursionError:
        raise AlulaError(f"{path}: nested too deeply to be a label file") from None
    except ValueError as error:
        raise AlulaError(f"{path}: not valid JSON: {error}") from error


def write_json(data: Any, path: Path) -> None:
    write_text(path, json.dumps(data, separators=(",", ":"), allow_nan=False))


def as_records(columns: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
