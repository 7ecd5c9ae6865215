"""Writing labels in a format given by name."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.formats.registry import FOLDER, FORMATS, SUFFIXES, WRITERS

_NEVER_WRITTEN = (".xlsx", ".xls", ".nwb", ".zip", ".npy", ".npz", ".pkl")  # asked for as files, not meant as folders


def save_labels(labels: Labels, path: str | Path, format: str = "coco") -> Path:
    """Write labels or predictions in another tool's format, or as Alula's table.

    What the format would misstate is left out: see `convert_labels`, which says what that was. A failure leaves no new
    file behind.

    Args:
        labels: What to write.
        path: A file, which is replaced if it exists, or a folder. A format that is one file is written there as
            `labels` with its suffix. A format that fills a folder needs a new or empty one.
        format: One of `FORMATS`.

    Returns:
        The path from which `load_labels` reads the result.

    Raises:
        AlulaError: The format is unknown or does not go with the path's suffix, a folder to fill is not empty, or an
            image that the format needs cannot be read.
    """
    from alula.formats.frames import images_beside
    from alula.formats.narrowing import narrow

    path = output_path(path, format)
    writer = WRITERS[format]
    labels, _ = narrow(labels, format)
    with _undone_on_failure([path, images_beside(path), *writer.companions(path)]):
        writer.write(labels, path)
    return path


def output_path(path: str | Path, format: str) -> Path:
    """`path`, or `labels` with the format's suffix inside it, if it is a folder and the format is one file."""
    path = Path(path)
    if format not in WRITERS:
        raise AlulaError(f"{format}: not a format that can be written ({', '.join(FORMATS)})")
    written, suffix = WRITERS[format].suffixes, "" if path.is_dir() else path.suffix.lower()
    if suffix in written:
        return path
    if suffix in (*SUFFIXES, *_NEVER_WRITTEN):
        files = [known for known in written if known != FOLDER]
        raise AlulaError(f"{path}: {format} is written to {' or '.join([*files, 'a folder'])}")
    return path if FOLDER in written else path / f"labels{written[0]}"


@contextmanager
def _undone_on_failure(paths: Iterable[Path]) -> Iterator[None]:
    """If the block fails, remove those of the paths that it made, and the folders that it made above them."""
    new = [path.absolute() for path in paths if not os.path.lexists(path)]
    above = {folder for path in new for folder in path.parents if not os.path.lexists(folder)}
    try:
        yield
    except BaseException:
        for path in new:
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for folder in sorted(above, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise
