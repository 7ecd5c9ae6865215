"""What every reader is given."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from alula.core.labels import Labels
from alula.core.skeleton import Skeleton
from alula.formats.jsonfile import Record, read_json
from alula.formats.paths import usual_folders


@dataclass(frozen=True)
class LabelFile:
    """A file or folder to read, with what the user said about it, as `load_labels` and `load_predictions` take it."""

    path: Path
    skeleton: Skeleton | None = None
    images: Path | None = None
    split: str | None = None
    truth: Labels | None = None  # for predictions that know their images only by a number or a stem

    @property
    def home(self) -> Path:
        """The folder itself, or the one in which the file lies."""
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def folders(self) -> list[Path]:
        """Where to look for its images, likeliest first."""
        return [self.images] if self.images else usual_folders(self.path)

    @cached_property
    def json(self) -> Any:
        """The content of a JSON file, parsed once for all the formats that look at it."""
        return read_json(self.path)

    def json_has(self, key: str) -> bool:
        """Whether the content is an object with this key."""
        return isinstance(self.json, dict) and key in self.json

    @property
    def first_record(self) -> Record:
        """The first entry, if the content is a list of objects. Empty otherwise."""
        first = self.json[0] if isinstance(self.json, list) and self.json else None
        return first if isinstance(first, dict) else {}
