"""JSON label files, read and written whole."""

import json
from pathlib import Path
from typing import Any

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.formats.assemble import check_bytes


def read_json(path: Path) -> Any:
    check_bytes(path.stat().st_size, path)
    try:
        return json.loads(path.read_bytes())
    except RecursionError:
        raise AlulaError(f"{path}: nested too deeply to be a label file") from None
    except ValueError as error:
        raise AlulaError(f"{path}: not valid JSON: {error}") from error


def write_json(data: Any, path: Path) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(data, separators=(",", ":"), allow_nan=False), encoding="utf-8")
