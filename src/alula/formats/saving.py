"""Writing labels in a format given by name. Each writer is imported only when it is asked for."""

from importlib import import_module
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.labels import Labels

_WRITERS = {
    "coco": ("coco", "save_coco"),
    "coco-results": ("coco_results", "save_results"),
}
FORMATS = tuple(_WRITERS)


def save_labels(labels: Labels, path: str | Path, format: str = "coco") -> None:
    if format not in _WRITERS:
        raise AlulaError(f"{format}: not a format that can be written ({', '.join(FORMATS)})")
    module, function = _WRITERS[format]
    getattr(import_module(f"alula.formats.{module}"), function)(labels, Path(path))
