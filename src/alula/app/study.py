"""A study: a folder with a database of labels and settings, and the pictures, models and runs that go with them."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from alula.app.labelled import Animal, FrameLabels, LabelledFrame, Role, Status, to_labels
from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.settings import validate
from alula.core.skeleton import Skeleton
from alula.formats.run.record import RECORD, STUDY
from alula.media.images import write_image
from alula.media.sources import is_video

FORMAT_VERSION = 1
MAX_FRAMES = 20_000
PICTURES, MODELS, RUNS = "pictures", "models", "runs"

_WAIT_S = 10  # for another writer
_TABLES = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS frames (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, frame INTEGER, picture TEXT NOT NULL, status TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0, role TEXT NOT NULL DEFAULT '', removed INTEGER NOT NULL DEFAULT 0,
    labels TEXT NOT NULL);
CREATE UNIQUE INDEX IF NOT EXISTS origins ON frames (source, ifnull(frame, -1));
"""


class ConflictError(AlulaError):
    """Someone else changed the same thing first."""


class Settings(BaseModel):
    """All of a study but its frames. Each field is a row of the database."""

    id: str = ""
    skeleton: Skeleton | None = None
    skeleton_revision: int = 0
    renamed: dict[str, str] = {}  # each former name of a keypoint, which earlier models keep, and its present one
    footage: list[str] = []  # the photos and videos
    runs: list[str] = []  # those outside the study's folder
    imported: list[str] = []  # label files
    model: str | None = None  # the one that pre-labels and predicts: the study's own, or a bundled one


class NewFrame(NamedTuple):
    source: Path
    frame: int | None
    pixels: np.ndarray | None  # to keep as a picture; None for a photo, which is read where it lies
    labels: FrameLabels

    @classmethod
    def of(cls, footage: Path, frame: int | None, pixels: np.ndarray, animals: Iterable[Animal] = ()) -> Self:
        """A frame of a video, or a photo."""
        labels = FrameLabels(animals=list(animals))
        return cls(footage, frame, pixels, labels) if is_video(footage) else cls(footage, None, None, labels)


class Study:
    """The labels, models and runs of `alula app`. `open_study` makes one.

    Each change is on disk when its call returns, and several processes may have the same study open.

    Attributes:
        folder: Where it lies.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._database() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise AlulaError(f"{folder}: has format {version}, and this Alula reads {FORMAT_VERSION}")
            if not version:
                database.executescript(_TABLES)
                database.execute("INSERT OR IGNORE INTO settings VALUES ('id', ?)", [json.dumps(secrets.token_hex(8))])
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @property
    def settings(self) -> Settings:
        """The skeleton, the footage and the model in use."""
        with self._database() as database:
            return self._settings(database)

    @property
    def skeleton(self) -> Skeleton:
        """The keypoints to label. Raises `AlulaError` until some are chosen."""
        with self._database() as database:
            return self._skeleton(database)

    @contextmanager
    def changing_settings(self) -> Iterator[Settings]:
        """Yield the settings, and save them at the end of the block."""
        with self._database(write=True) as database:
            yield (settings := self._settings(database))
            _save_settings(database, settings)

    def set_skeleton(
        self, skeleton: Skeleton, renamed: Mapping[str, str] | None = None, revision: int | None = None
    ) -> None:
        """Change the keypoints. Labels follow the `renamed` ones, and those of a removed keypoint are kept unseen."""
        renamed = {old: new for old, new in (renamed or {}).items() if old != new}
        with self._database(write=True) as database:
            settings = self._settings(database)
            if revision not in (None, settings.skeleton_revision):
                raise ConflictError("The keypoints were changed in another tab. Open them again")
            for number, text in database.execute("SELECT id, labels FROM frames").fetchall():
                labels = FrameLabels.model_validate_json(text)
                for animal in labels.animals:
                    kept = {name: point for name, point in animal.points.items() if name not in renamed}
                    moved = {new: animal.points[old] for old, new in renamed.items() if old in animal.points}
                    animal.points = {name: kept[name] for name in kept if name not in renamed.values()} | moved
                _save_labels(database, number, labels, skeleton)
            former = {old: renamed.get(new, new) for old, new in settings.renamed.items()} | renamed
            settings.renamed = {old: new for old, new in former.items() if old not in skeleton.names}
            settings.skeleton, settings.skeleton_revision = skeleton, settings.skeleton_revision + 1
            _save_settings(database, settings)

    def listing(self) -> list[tuple[int, str, int | None, Status, Role]]:
        """Each frame's id, source, number, status and role, without reading its labels."""
        with self._database() as database:
            rows = database.execute("SELECT id, source, frame, status, role FROM frames WHERE NOT removed ORDER BY id")
            return [tuple(row) for row in rows]

    def frame(self, number: int) -> LabelledFrame:
        """The frame with this id."""
        if not (found := self._frames("id = ?", number)):
            raise AlulaError(f"{self.folder}: has no frame with the id {number}")
        return found[0]

    def finished_frames(self) -> list[LabelledFrame]:
        """Those that a person has labelled, accepted or marked as empty."""
        return self._frames("NOT removed AND status IN ('done', 'empty')")

    def labels(self) -> Labels:
        """The finished frames, for `alula.train` or `alula.save_labels`."""
        return to_labels(self.finished_frames(), self.skeleton, self.folder)

    def add_frames(self, frames: Iterable[NewFrame]) -> list[int]:
        """Add each frame that the study lacks, and return the ids of all. One that it has keeps its labels."""
        numbers, skeleton = [], self.skeleton
        batch: list[tuple[NewFrame, str]] = []
        for frame in frames:
            picture = str(frame.source)
            if frame.pixels is not None:
                picture = f"{PICTURES}/{secrets.token_hex(8)}.png"
                write_image(self.folder / picture, frame.pixels)
                with (self.folder / picture).open("r+b") as file:
                    os.fsync(file.fileno())
            batch.append((frame._replace(pixels=None), picture))
        unused = {picture for frame, picture in batch if picture != str(frame.source)}
        try:
            with self._database(write=True) as database:
                for frame, picture in batch:
                    numbers.append(
                        database.execute(
                            "INSERT INTO frames (source, frame, picture, status, labels) VALUES (?, ?, ?, ?, ?) "
                            "ON CONFLICT DO UPDATE SET removed = 0 RETURNING id, picture",
                            [str(frame.source), frame.frame, picture, *_stored(frame.labels, skeleton)],
                        ).fetchall()[0]
                    )
                if database.execute("SELECT count(*) FROM frames WHERE NOT removed").fetchone()[0] > MAX_FRAMES:
                    raise AlulaError(f"{self.folder}: a study holds at most {MAX_FRAMES:,} frames")
            unused -= {picture for _, picture in numbers}
        finally:
            for picture in unused:
                (self.folder / picture).unlink(missing_ok=True)
        return [number for number, _ in numbers]

    def save_frame(self, number: int, labels: FrameLabels, revision: int) -> LabelledFrame:
        """Replace a frame's labels, unless they have changed since `revision`, which raises an `AlulaError`."""
        with self._database(write=True) as database:
            stored = database.execute("SELECT revision, labels FROM frames WHERE id = ?", [number]).fetchone()
            # The same labels come twice if the answer to their first save was lost.
            if stored and stored["labels"] != labels.model_dump_json():
                if stored["revision"] != revision:
                    raise ConflictError("This frame was changed in another tab")
                _save_labels(database, number, labels, self._skeleton(database))
        return self.frame(number)

    def set_removed(self, number: int, removed: bool) -> None:
        """Take a frame off the list, or put it back. Its labels are kept."""
        with self._database(write=True) as database:
            database.execute("UPDATE frames SET removed = ? WHERE id = ?", [removed, number])

    def set_roles(self, roles: Mapping[int, Role]) -> None:
        """Give each of these frames its role, unless it has one."""
        with self._database(write=True) as database:
            changes = [(role, number) for number, role in roles.items()]
            database.executemany("UPDATE frames SET role = ? WHERE id = ? AND role = ''", changes)

    def run_folders(self) -> dict[str, Path]:
        """The study's own runs, newest first, and then those that it was given, by a name that stays the same."""
        records = sorted((self.folder / RUNS).glob(f"*/{RECORD}"), key=lambda path: -path.stat().st_mtime)
        folders = {record.parent.name: record.parent for record in records}
        for folder in map(Path, self.settings.runs):
            folders[str(folder) if folder.name in folders else folder.name] = folder
        return folders

    def _frames(self, condition: str, *values: Any) -> list[LabelledFrame]:
        columns = ", ".join(LabelledFrame.model_fields)
        with self._database() as database:
            rows = database.execute(f"SELECT {columns} FROM frames WHERE {condition} ORDER BY id", values)
            return [LabelledFrame(**{**row, "labels": FrameLabels.model_validate_json(row["labels"])}) for row in rows]

    def _settings(self, database: sqlite3.Connection) -> Settings:
        values = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM settings")}
        return validate(Settings, values, self.folder / STUDY)

    def _skeleton(self, database: sqlite3.Connection) -> Skeleton:
        row = database.execute("SELECT value FROM settings WHERE name = 'skeleton' AND value != 'null'").fetchone()
        if row is None:
            raise AlulaError("Choose the keypoints first, under Set up")
        return Skeleton.model_validate_json(row["value"])

    @contextmanager
    def _database(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection of its own for each use, as threads may not share one. With `write`, it is one transaction."""
        try:
            with closing(sqlite3.connect(self.folder / STUDY, timeout=_WAIT_S)) as database, database:
                database.row_factory = sqlite3.Row
                if write:
                    database.execute("PRAGMA synchronous = EXTRA")
                    database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.OperationalError as error:  # such as a full disk, so worth trying again
            raise OSError(f"{self.folder / STUDY}: {error}. Is the disk full, or read-only?") from error
        except sqlite3.DatabaseError as error:
            raise AlulaError(f"{self.folder / STUDY}: {error}") from error


def _stored(labels: FrameLabels, skeleton: Skeleton) -> tuple[Status, str]:
    return labels.status(skeleton), labels.model_dump_json()


def _save_labels(database: sqlite3.Connection, number: int, labels: FrameLabels, skeleton: Skeleton) -> None:
    database.execute(
        "UPDATE frames SET status = ?1, revision = revision + (labels != ?2), labels = ?2 WHERE id = ?3",
        (*_stored(labels, skeleton), number),
    )


def _save_settings(database: sqlite3.Connection, settings: Settings) -> None:
    rows = [(name, json.dumps(value)) for name, value in settings.model_dump(mode="json").items()]
    database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
