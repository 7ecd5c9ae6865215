"""Keeping a run's folder consistent, so that an interrupted run resumes and a finished one is never spoilt.

The tables only grow. After each source, a line in `sources.jsonl` records how long they are; whatever lies beyond
the last line belongs to an unfinished source and is cut off on resuming.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from filelock import FileLock, Timeout

from alula import __version__
from alula.core.errors import AlulaError
from alula.formats.run import FRAMES, POSES, RECORD, SOURCES, Record, Source, read_record, read_sources, write_record
from alula.formats.run.rows import FRAME_COLUMNS, POSE_COLUMNS, write_header
from alula.pipeline.inputs import OVERLAYS, Input, name_from, printable

WORK = ".work"
PARQUET = ("poses.parquet", "frames.parquet")
_LOCK = ".lock"
_ADVICE = "Choose another folder, or pass --overwrite to discard the old run"


class Tables(NamedTuple):
    poses: TextIO
    frames: TextIO


class Entry(Source):
    """A line of `sources.jsonl`."""

    stamp: tuple[int, int] = (0, 0)
    table_ends: tuple[int, int] = (0, 0)  # bytes
    alula_version: str | None = None  # an upgrade may come between two sources


@contextmanager
def open_tables(folder: Path) -> Iterator[Tables]:
    with ExitStack() as stack:
        files = [
            stack.enter_context((folder / name).open("a", encoding="utf-8", newline="")) for name in (POSES, FRAMES)
        ]
        yield Tables(*files)


def replay_path(folder: Path, item: Input) -> Path:
    """Where the networks' answers for an unfinished video are kept."""
    return folder / WORK / f"{hashlib.sha256(repr((item.name, item.stamp)).encode()).hexdigest()[:24]}.replay"


class Ledger:
    """The sources that a folder holds, and the tables to which more are added. `open_ledger` makes one."""

    def __init__(self, folder: Path, record: Record, entries: list[Entry], tables: Tables) -> None:
        self.folder, self.tables, self._record = folder, tables, record
        self._entries = {entry.name: entry for entry in entries}

    def remaining(self, inputs: list[Input]) -> list[Input]:
        """The inputs still to do, under names that no other source has. Skipped files are tried again."""
        by_path = {entry.path: entry for entry in self._entries.values()}
        taken, todo = set(self._entries), []
        for item in inputs:
            entry = by_path.get(printable(item.path)) or self._moved(item)
            if entry is None:
                todo.append(Input(item.path, name := _free_name(item, taken)))
                taken.add(name)
            elif not entry.frames:
                todo.append(Input(item.path, entry.name))
            elif entry.stamp != item.stamp:
                raise AlulaError(f"{item.path}: has changed since it went into {self.folder}. {_ADVICE}")
        return todo

    def begin(self) -> None:
        write_record(self.folder, self._record.model_copy(update={"complete": False}))
        for name in PARQUET:  # copies of the tables as they were
            (self.folder / name).unlink(missing_ok=True)

    def commit(self, item: Input, source: Source) -> None:
        """Record that the tables now hold all of `source`."""
        for file in self.tables:
            file.flush()
            if source.kind == "video":  # worth surviving a power cut
                os.fsync(file.fileno())
        entry = Entry(
            **source.model_dump(), stamp=item.stamp, table_ends=_table_sizes(self.folder), alula_version=__version__
        )
        with (self.folder / SOURCES).open("ab") as journal:
            journal.write(f"{entry.model_dump_json()}\n".encode())
        replay_path(self.folder, item).unlink(missing_ok=True)

    def finish(self) -> None:
        write_record(self.folder, self._record)
        shutil.rmtree(self.folder / WORK, ignore_errors=True)

    def _moved(self, item: Input) -> Entry | None:
        entry = self._entries.get(item.name)
        return entry if entry and entry.stamp[0] == item.stamp[0] and not os.path.exists(entry.path) else None


@contextmanager
def open_ledger(folder: Path, record: Record, overwrite: bool) -> Iterator[Ledger]:
    """Take `folder` for a run with these settings: a new one, or the one that it already holds."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / _LOCK, blocking=False))
        except Timeout:
            raise AlulaError(f"{folder}: another Alula is writing to it") from None
        if overwrite or not (folder / RECORD).exists():
            _start(folder, record, overwrite)
        entries = _recover(folder, record)
        (folder / WORK).mkdir(exist_ok=True)
        tables = stack.enter_context(open_tables(folder))
        for file, columns in zip(tables, (POSE_COLUMNS, FRAME_COLUMNS), strict=True):
            if not file.tell():
                write_header(file, columns)
                file.flush()
        yield Ledger(folder, record, entries, tables)


def _start(folder: Path, record: Record, overwrite: bool) -> None:
    files = [folder / name for name in (POSES, FRAMES, *PARQUET, "report.html")]
    if overwrite and (folder / SOURCES).is_file():
        for entry in read_sources(folder, Entry):  # only what this run drew, since users keep their own files here too
            if entry.overlay and (folder / entry.overlay).resolve().is_relative_to((folder / OVERLAYS).resolve()):
                (folder / entry.overlay).unlink(missing_ok=True)
        for path in files:
            path.unlink(missing_ok=True)
    elif clash := next(
        (path for path in (*files, folder / RECORD, folder / SOURCES, folder / OVERLAYS) if path.exists()), None
    ):
        raise AlulaError(f"{clash}: was not written by `alula predict` and would be replaced. Choose another folder")
    shutil.rmtree(folder / WORK, ignore_errors=True)
    write_record(folder, record.model_copy(update={"complete": False}))
    (folder / SOURCES).write_bytes(b"")


def _recover(folder: Path, record: Record) -> list[Entry]:
    """The finished sources, with the tables and the journal cut back to them."""
    old = read_record(folder)
    before, now = old.settings, record.settings
    if changes := [f"{key} was {before.get(key)}, now {now[key]}" for key in now if before.get(key) != now[key]]:
        raise AlulaError(f"{folder}: holds a run with other settings ({'; '.join(changes)}). {_ADVICE}")
    for name in (POSES, FRAMES, SOURCES):
        (folder / name).open("ab").close()
    entries, sizes = read_sources(folder, Entry), _table_sizes(folder)
    if old.complete:
        if not entries or entries[-1].table_ends != sizes:
            raise AlulaError(f"{folder}: its tables were changed after the run. {_ADVICE}")
        return entries
    # After a power cut, the journal can be ahead of the tables.
    entries = [
        entry for entry in entries if all(end <= size for end, size in zip(entry.table_ends, sizes, strict=True))
    ]
    lines = (folder / SOURCES).read_bytes().split(b"\n")[: len(entries)]
    ends = (*(entries[-1].table_ends if entries else (0, 0)), sum(len(line) + 1 for line in lines))
    for name, end in zip((POSES, FRAMES, SOURCES), ends, strict=True):
        os.truncate(folder / name, end)
    for leftover in (folder / OVERLAYS).rglob(".partial-*"):
        leftover.unlink()
    return entries


def _table_sizes(folder: Path) -> tuple[int, int]:
    return (folder / POSES).stat().st_size, (folder / FRAMES).stat().st_size


def _free_name(item: Input, taken: set[str]) -> str:
    """The input's name, lengthened by the folders above it if an earlier command used that name."""
    longer = (name_from(item.path, level) for level in reversed(range(len(item.path.parts))))
    name = next((name for name in longer if len(name) >= len(item.name) and name not in taken), None)
    if name is None:
        raise AlulaError(f"{item.path}: the run already has a source of this name. {_ADVICE}")
    return name
