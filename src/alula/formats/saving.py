"""Writing labels in a format given by name. Each writer is imported only when it is asked for."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from alula.core.errors import AlulaError
from alula.core.labels import Labels


class _Writer(NamedTuple):
    module: str
    function: str
    suffixes: tuple[str, ...]  # of the files that it writes
    folder: bool = False  # whether it fills a folder too


_WRITERS = {
    "coco": _Writer("coco_writing", "save_coco", (".json",)),
    "dlc": _Writer("dlc", "save_dlc", (".csv", ".h5"), folder=True),
    "sleap": _Writer("sleap_writing", "save_sleap", (".slp",)),
    "yolo": _Writer("yolo_writing", "save_yolo", (), folder=True),
    "csv": _Writer("table", "save_table", (".csv",)),
    "parquet": _Writer("table", "save_table", (".parquet",)),
    "coco-results": _Writer("coco_results", "save_results", (".json",)),
    "animal-kingdom": _Writer("mpii", "save_animal_kingdom", (".json",)),
}
FORMATS = tuple(_WRITERS)


def save_labels(labels: Labels, path: str | Path, format: str = "coco") -> Path:
    """Write a file, replacing any of that name, or fill a new folder. Returns what `load_labels` reads it from."""
    path = output_path(path, format)
    writer = _WRITERS[format]
    getattr(import_module(f"alula.formats.{writer.module}"), writer.function)(labels, path)
    return path


def output_path(path: str | Path, format: str) -> Path:
    """`path`, or `labels` with the format's suffix inside it, if it is a folder and the format is one file."""
    path = Path(path)
    if format not in _WRITERS:
        raise AlulaError(f"{format}: not a format that can be written ({', '.join(FORMATS)})")
    writer, suffix = _WRITERS[format], "" if path.is_dir() else path.suffix.lower()
    if suffix in writer.suffixes:
        return path
    if suffix in {".yaml", *(known for other in _WRITERS.values() for known in other.suffixes)}:
        raise AlulaError(f"{path}: {format} is written to {' or '.join([*writer.suffixes, 'a folder'])}")
    return path if writer.folder else path / f"labels{writer.suffixes[0]}"
