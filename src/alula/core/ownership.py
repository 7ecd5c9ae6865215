"""The one rule for output: Alula replaces or deletes only what it can tell that it wrote."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from alula.core.errors import AlulaError
from alula.core.files import atomic_write, file_digest

MANIFEST = ".alula-files"


class OutputFolder:
    """A folder that may also hold a user's files. Names are relative to it, with forward slashes.

    A hidden list in the folder has the digest of each file that Alula wrote. A file that is not on the list, or that
    was edited since, is the user's.
    """

    def __init__(self, path: str | Path) -> None:
        """The folder need not exist yet."""
        self.path = Path(path)
        if in_the_way := next((place for place in (self.path, *self.path.parents) if place.is_file()), None):
            raise AlulaError(f"{in_the_way}: is a file, so the folder {path} cannot be written")
        manifest = self.path / MANIFEST
        lines = manifest.read_text("utf-8", "replace").split("\n") if manifest.is_file() else []
        self._digests: dict[str, set[str]] = {}
        for digest, _, name in (line.partition("  ") for line in lines if line):
            self._digests.setdefault(name, set()).add(digest)

    @property
    def names(self) -> list[str]:
        """Every name that Alula has written here."""
        return list(self._digests)

    def owns(self, name: str) -> bool:
        """Whether the file is there, as Alula wrote it."""
        path = self.path / name
        if name not in self._digests or path.is_symlink() or not path.is_file():
            return False
        return path.resolve().is_relative_to(self.path.resolve()) and file_digest(path) in self._digests[name]

    def require_free(self, names: Iterable[str]) -> None:
        """Raise if writing any of these would replace a user's file. Call it before long work."""
        for name in names:
            path = self.path / name
            if (path.exists() or path.is_symlink()) and not self.owns(name):
                cause = "was changed after Alula wrote it" if name in self._digests else "was not written by Alula"
                raise AlulaError(f"{path}: {cause}, and would be replaced. Move it, or choose another place to write")

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which becomes the file once the block succeeds."""
        self.require_free([name])
        with atomic_write(self.path / name) as temporary:
            yield temporary
            self._record(name, temporary)  # first, so that an interruption leaves no file of ours unlisted

    def write_text(self, name: str, text: str) -> None:
        with self.write(name) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def adopt(self, names: Iterable[str]) -> None:
        """List files that the caller knows by other means to be Alula's."""
        for name in names:
            if (self.path / name).is_file():
                self._record(name, self.path / name)

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of these files that are as Alula wrote them."""
        for name in filter(self.owns, names):
            (self.path / name).unlink()

    def _record(self, name: str, content: Path) -> None:
        digest = file_digest(content)
        if digest not in self._digests.setdefault(name, set()):
            self._digests[name].add(digest)
            with (self.path / MANIFEST).open("a", encoding="utf-8", newline="") as manifest:
                manifest.write(f"{digest}  {name}\n")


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
