"""Recognising a label format from a path. Each reader is imported only when its format turns up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.coco import parse_coco
from alula.formats.coco_results import parse_results
from alula.formats.jsonfile import read_json
from alula.formats.paths import usual_folders


def load_labels(
    path: str | Path, skeleton: str | Path | Skeleton | None = None, images: str | Path | None = None
) -> Labels:
    path = Path(path)
    wanted = None if skeleton is None else load_skeleton(skeleton)
    with _blaming(path):
        labels = parse_coco(read_json(path), path, [Path(images)] if images else usual_folders(path), wanted)
    return labels if wanted is None else labels.renamed(wanted)


def load_predictions(path: str | Path, truth: Labels) -> Labels:
    path = Path(path)
    with _blaming(path):
        if path.suffix.lower() == ".json" and isinstance(data := read_json(path), list):
            return parse_results(data, path, truth)
    return load_labels(path, truth.skeleton)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Content of an unexpected shape is the file's fault, and is reported as such."""
    try:
        yield
    except AlulaError:
        raise
    except KeyError as error:
        raise AlulaError(f"{path}: lacks the entry {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise AlulaError(f"{path}: cannot be read: {error}") from error
