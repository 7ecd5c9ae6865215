"""The folder that `alula predict` and `alula lift` write: two tables, a record of the run, and overlays."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from alula import __version__
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.poses import Poses
from alula.core.settings import read_settings, validate
from alula.core.skeleton import Skeleton
from alula.formats.delimited import read_columns
from alula.formats.run.reading import iter_poses, read_table
from alula.formats.run.rows import FRAME_COLUMNS, KEY_COLUMNS, POSE_COLUMNS, schema

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FORMAT_VERSION = 1
RECORD = "run.json"
SOURCES = "sources.jsonl"
POSES = "poses.csv"
FRAMES = "frames.csv"


class Source(BaseModel):
    """One input file, and how reading it went."""

    model_config = ConfigDict(extra="ignore")

    name: str  # the tables' `source`
    path: str = ""  # absolute
    kind: Literal["photo", "video"] = "photo"
    width: int | None = None  # upright
    height: int | None = None
    date: str | None = None  # of capture, in ISO 8601
    frames: int = 0  # how many were read
    fps: float | None = None  # mean frames a second of the tables' time
    time_scale: float = 1.0  # the tables' time over the file's and the overlay's; under 1 in slow motion
    stream_start: float = 0.0  # seconds to add to a frame's time in the file to get a browser's `currentTime`
    tracks: int = 0
    overlay: str | None = None  # relative to the run's folder; a video's first frame is the first one read
    overlay_outdated: bool = False  # corrections were made after the overlay was drawn
    error: str | None = None  # why it was skipped, or with `frames` above 0, cut short


Line = TypeVar("Line", bound=Source)


class Record(BaseModel):
    """What holds for the whole run."""

    format_version: int = FORMAT_VERSION
    alula_version: str = __version__
    complete: bool = True  # False while it is running, or after an interruption
    settings: dict[str, Any] = Field(default_factory=dict)
    skeleton: Skeleton


class Run:
    """A run's folder. `poses` and `frames` load whole tables with pandas; the `iter_` methods need little memory."""

    def __init__(self, folder: Path, record: Record, sources: list[Source]) -> None:
        self.folder, self.sources = folder, sources
        self.skeleton, self.settings, self.complete = record.skeleton, record.settings, record.complete

    @property
    def failed(self) -> list[Source]:
        """The sources that were skipped or cut short."""
        return [source for source in self.sources if source.error]

    @cached_property
    def poses(self) -> "pd.DataFrame":
        return read_table(self.folder / POSES, POSE_COLUMNS)

    @cached_property
    def frames(self) -> "pd.DataFrame":
        return read_table(self.folder / FRAMES, FRAME_COLUMNS)

    def iter_animals(self) -> Iterator[Poses]:
        """The poses table in pieces of some hundred animals, in order of source and frame. Imports no pandas."""
        return iter_poses(self.folder / POSES, self.skeleton)

    def iter_frames(self) -> Iterator["pa.RecordBatch"]:
        """The frames table in pieces. `rows.texts` and `rows.numbers` turn their columns into arrays."""
        return read_columns(self.folder / FRAMES, schema(FRAME_COLUMNS), KEY_COLUMNS)


def load_run(folder: str | Path) -> Run:
    folder = Path(folder)
    record = read_record(folder)
    latest = {source.name: source for source in read_sources(folder, Source)}  # a skipped file may be tried again
    return Run(folder, record, list(latest.values()))


def save_run(folder: Path, skeleton: Skeleton, settings: dict[str, Any], sources: list[Source]) -> None:
    """Describe a finished run whose tables are in `folder`."""
    write_text(folder / SOURCES, "".join(f"{source.model_dump_json()}\n" for source in sources))
    write_record(folder, Record(settings=settings, skeleton=skeleton))


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.is_file():
        raise AlulaError(f"{folder}: has no {RECORD}, so it is not a folder that `alula predict` wrote")
    data = read_settings(path)
    if data.get("format_version") != FORMAT_VERSION:
        raise AlulaError(f"{path}: has format {data.get('format_version')}, and this Alula reads {FORMAT_VERSION}")
    return validate(Record, data, path)


def write_record(folder: Path, record: Record) -> None:
    # A line for each entry: indenting the skeleton's prior would take tens of thousands.
    lines = (f' "{key}": {json.dumps(value)}' for key, value in record.model_dump(mode="json").items())
    write_text(folder / RECORD, "{\n" + ",\n".join(lines) + "\n}\n")


def read_sources(folder: Path, kind: type[Line]) -> list[Line]:
    """The lines of `sources.jsonl`, less a last one that an interruption tore."""
    path = folder / SOURCES
    try:
        return [kind.model_validate_json(line) for line in path.read_bytes().split(b"\n")[:-1]]
    except ValueError as error:
        raise AlulaError(f"{path}: cannot be read: {error}") from error
