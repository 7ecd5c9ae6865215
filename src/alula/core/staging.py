"""Filling an `OutputFolder` through writers that take a plain folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder


def output_folder(path: Path) -> OutputFolder:
    """The folder at `path`, which need not exist yet. Raises if a file is in its way."""
    for place in (path, *path.parents):
        if place.exists() and not place.is_dir():
            raise AlulaError(f"{place}: is a file, so the folder {path} cannot be written")
    return OutputFolder(path)


@contextmanager
def staged(folder: OutputFolder, last: str = "") -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` once the block succeeds, unless one is a user's there.

    The file called `last` moves after the others, for a folder that counts as whole once it has that one.
    """
    folder.path.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.path) as aside:
        yield Path(aside)
        files = sorted(Path(aside).iterdir(), key=lambda file: file.name == last)
        folder.require_free(file.name for file in files)
        for file in files:
            with folder.write(file.name) as temporary:
                file.replace(temporary)
