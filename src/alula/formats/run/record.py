"""The files of a run's folder, and the two that describe it: `run.json` and `sources.jsonl`."""

import json
import os
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from alula import __version__
from alula.core.camera_motion import Basis
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.settings import read_settings, validate
from alula.core.skeleton import Skeleton

FORMAT_VERSION = 1
RECORD = "run.json"
SOURCES = "sources.jsonl"
POSES = "poses.csv"
FRAMES = "frames.csv"
CORRECTIONS = "corrections.jsonl"
OVERLAYS = "overlays"
CAMERA_MOTION = "camera-motion"
ANALYSIS = "analysis"
SET_ASIDE = "set-aside"
STUDY = "study.sqlite"  # marks the folder of `alula app`, which holds pictures and runs
TABLES = (POSES, FRAMES)
PARQUET = ("poses.parquet", "frames.parquet")


class Source(BaseModel):
    """One photo or video of a run, and how reading it went."""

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
    stream_start: float | None = None  # seconds to add to a frame's time in the file to get a browser's `currentTime`
    tracks: int = 0
    overlay: str | None = None  # relative to the run's folder; a video's first frame is the first one read
    overlay_outdated: bool = Field(default=False, exclude=True)  # corrections were made after the overlay was drawn
    camera_basis: Basis = "assumed"  # whether the camera's motion was measured, or it counts as fixed
    camera_table: str | None = None  # relative to the run's folder; None for a fixed camera
    error: str | None = None  # why it was skipped, or with `frames` above 0, cut short
    digest: str | None = None  # of the file's content just before it was read
    stamp: tuple[int, int] = (0, 0)  # its size then, and its time of change in nanoseconds
    device: str | None = None  # where the pose network ran
    precision: str | None = None
    detector_precision: str | None = None

    @property
    def files(self) -> list[str]:
        """Those of its own in the run's folder."""
        return [name for name in (self.overlay, self.camera_table) if name]


Line = TypeVar("Line", bound=Source)


class Record(BaseModel):
    """What holds for the whole run."""

    format_version: int = FORMAT_VERSION
    alula_version: str = __version__
    complete: bool = True  # False while it is running, or after an interruption
    settings: dict[str, Any] = Field(default_factory=dict)  # what ran
    requested: dict[str, Any] = Field(default_factory=dict)  # settings as they were asked for, such as "auto"
    passed_over: list[str] = []  # files in the input folders that are no photos or videos
    skeleton: Skeleton


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.is_file():
        raise AlulaError(f"{folder}: has no {RECORD}, so it is not a folder that `alula predict` wrote")
    data = read_settings(path)
    if "format_version" not in data:
        raise AlulaError(f"{path}: was not written by Alula")
    if data["format_version"] != FORMAT_VERSION:
        raise AlulaError(f"{path}: has format {data['format_version']}, and this Alula reads {FORMAT_VERSION}")
    return validate(Record, data, path)


def write_record(folder: Path, record: Record) -> None:
    # A line for each entry: indenting the skeleton's prior would take tens of thousands.
    lines = (f' "{key}": {json.dumps(value)}' for key, value in record.model_dump(mode="json").items())
    write_text(folder / RECORD, "{\n" + ",\n".join(lines) + "\n}\n")


def read_sources(folder: Path, kind: type[Line]) -> list[Line]:
    """The lines of `sources.jsonl`, less a last one that an interruption tore. A source's last line holds."""
    path = folder / SOURCES
    try:
        return [kind.model_validate_json(line) for line in path.read_bytes().split(b"\n")[:-1]]
    except ValueError as error:
        raise AlulaError(f"{path}: cannot be read: {error}") from error


def is_run_output(path: Path) -> bool:
    """Whether this is one of a run's own files or folders, or a study, which a search for footage must leave out."""
    if os.path.isfile(path / STUDY):
        return True
    names = (
        RECORD,
        SOURCES,
        *TABLES,
        *PARQUET,
        CORRECTIONS,
        OVERLAYS,
        CAMERA_MOTION,
        ANALYSIS,
        SET_ASIDE,
        "report.html",
    )
    return path.name in names and path.with_name(RECORD).is_file() and path.with_name(SOURCES).is_file()
