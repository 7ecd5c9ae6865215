"""Writing a run's folder, so that an interrupted run resumes and nothing of a user's is ever lost.

Rows and corrections that must make way, and that Alula cannot make again, go to a numbered folder in `set-aside`.
"""

import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from alula import __version__
from alula.core.errors import AlulaError
from alula.core.ownership import MANIFEST, OutputFolder
from alula.formats.run.corrections import Corrections
from alula.formats.run.edits import to_line
from alula.formats.run.journal import (
    HEADERS,
    Entry,
    Span,
    headers_in,
    intact_entries,
    spans_between,
    table_ends,
    table_sizes,
    with_spans,
)
from alula.formats.run.outputs import analysis_outputs, remove_analysis, run_outputs
from alula.formats.run.planning import plan_inputs
from alula.formats.run.record import (
    ANALYSIS,
    CAMERA_MOTION,
    CORRECTIONS,
    FRAMES,
    OVERLAYS,
    PARQUET,
    RECORD,
    SET_ASIDE,
    SOURCES,
    TABLES,
    Record,
    Source,
    read_record,
    read_sources,
    write_record,
)
from alula.formats.run.rows import FRAME_COLUMNS, POSE_COLUMNS, csv_to_parquet
from alula.formats.run.upgrade import upgraded_files, widened
from alula.media.discovery import Input, printable

WORK = ".alula-work"
_LOCK = ".alula-lock"
_REWRITTEN = "rewritten"  # in the work folder: files that replace the run's, all or none
_PARTIAL = re.compile(r"\.partial-[0-9a-f]{8}\.\w+")
_ADVICE = "Choose another folder, or pass --overwrite to start again"

log = logging.getLogger(__name__)


@contextmanager
def locked(folder: Path, wait_s: float = 0) -> Iterator[None]:
    """Keep other Alulas from writing to a run."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / _LOCK, timeout=wait_s))
        except Timeout:
            raise AlulaError(f"{folder}: another Alula is writing to it") from None
        yield


def answer_log_path(folder: Path, source: Source) -> Path:
    """Where the networks' answers for an unfinished video are kept."""
    key = repr((source.name, source.digest, source.precision, __version__))
    return folder / WORK / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.answers"


class RunWriter:
    """The sources that a folder holds, and the means to add more. Hold `locked(folder)` while it is in use."""

    def __init__(self, folder: Path, record: Record, defaults: dict[str, Any], overwrite: bool) -> None:
        """Take `folder` for a new run, or go on with the one that it holds.

        `defaults` stand in for settings that the release which began the run did not have.
        """
        self.folder, self._record, self._work = folder, record, folder / WORK
        self._entries: list[Entry] = []
        if not (folder / RECORD).exists():
            for path in (folder / name for name in (*TABLES, SOURCES, CORRECTIONS)):
                if os.path.lexists(path):
                    raise AlulaError(f"{path}: was not written by `alula predict`. Choose another folder")
            self.outputs = OutputFolder(folder)
            self._start()
            return
        earlier = read_record(folder)
        self._finish_rewrite()
        entries = read_sources(folder, Entry) if (folder / SOURCES).exists() else []
        intact = intact_entries(folder, entries, earlier.complete)
        if not overwrite:
            _require_same_settings(folder, earlier, record, defaults)
            if intact is None:
                raise AlulaError(f"{folder}: its tables were changed after Alula wrote them. {_ADVICE}")
        self.outputs = run_outputs(folder, entries)
        if overwrite:
            self._discard(entries, tables_are_ours=intact is not None)
            self._start()
        else:
            passed_over = sorted({*earlier.passed_over, *record.passed_over})
            self._record = record.model_copy(update={"passed_over": passed_over})
            self._entries = intact or []
            if not earlier.complete:
                self._recover()

    def plan(self, inputs: list[Input]) -> list[Input]:
        """The inputs still to do, under their names in the run. The rows of those that have changed are taken out."""
        plan = plan_inputs(inputs, self._entries)
        for item, entry in plan.moved.items():
            news = {"path": printable(item.path), "stamp": item.stamp(), "digest": entry.digest or item.digest()}
            self.commit(entry.model_copy(update=news))
        if plan.todo:
            self._mark_running()
            self.outputs.remove(PARQUET)  # copies of the tables as they were
            if headers_in(self.folder) != HEADERS:
                self._upgrade()
        if plan.outdated:
            self._take_out(plan.outdated)
        return plan.todo

    def commit(self, source: Source) -> None:
        """Record that the tables now hold all of `source`. They must have been flushed."""
        ends = table_sizes(self.folder)
        checksums = [span.checksum() for span in self._uncommitted()]
        fields = {"alula_version": __version__, **source.model_dump(), "table_ends": ends, "table_checksums": checksums}
        self._entries.append(Entry(**fields))
        with (self.folder / SOURCES).open("ab") as journal:
            journal.write(self._entries[-1].to_line())
        answer_log_path(self.folder, source).unlink(missing_ok=True)

    def finish(self, parquet: bool) -> None:
        """Mark the run as complete, and with `parquet` copy its tables."""
        self._keep_unconfirmed_rows()
        settings = dict(self._record.settings)
        for name in ("device", "precision", "detector_precision"):  # a run may go on on another machine
            if used := {getattr(entry, name) for entry in self._entries if entry.frames} - {None}:
                settings[name] = ", ".join(sorted(used))
        write_record(self.folder, self._record.model_copy(update={"settings": settings}))
        shutil.rmtree(self._work, ignore_errors=True)
        for table, copy, columns in zip(TABLES, PARQUET, (POSE_COLUMNS, FRAME_COLUMNS), strict=True) if parquet else ():
            with self.outputs.write(copy) as temporary:
                csv_to_parquet(self.folder / table, temporary, columns)

    def _start(self) -> None:
        shutil.rmtree(self._work, ignore_errors=True)
        self._mark_running()
        self._recover()

    def _mark_running(self) -> None:
        write_record(self.folder, self._record.model_copy(update={"complete": False}))
        self._work.mkdir(exist_ok=True)

    def _recover(self) -> None:
        """Cut the tables and the journal back to the finished sources."""
        self._work.mkdir(exist_ok=True)
        self._replace_files({SOURCES: (entry.to_line() for entry in self._entries)})
        for span, header in zip(self._uncommitted(), headers_in(self.folder), strict=True):
            if span.end < len(header):
                span.path.write_bytes(header)
            elif span.end > span.start:
                # No checksum vouches for these rows, so they are kept until the same ones have been written again.
                kept = Path(tempfile.mkdtemp(prefix=f"from-{span.start}-", dir=self._work)) / span.path.name
                _write_blocks(kept, span.blocks())
                os.truncate(span.path, span.start)
        for leftover in (
            path for name in (OVERLAYS, CAMERA_MOTION) for path in (self.folder / name).rglob(".partial-*")
        ):
            if _PARTIAL.fullmatch(leftover.name):
                leftover.unlink()

    def _uncommitted(self) -> list[Span]:
        """The rows of each table that the journal does not cover."""
        return spans_between(self.folder, table_ends(self.folder, self._entries), table_sizes(self.folder))

    def _upgrade(self) -> None:
        """Give the frames table today's columns. Rows of an interrupted file get them too, as they may be set aside."""
        self._replace_files(upgraded_files(self.folder, self._entries))
        self._entries = read_sources(self.folder, Entry)
        for kept in self._work.glob(f"from-*/{FRAMES}"):
            _write_blocks(kept.with_suffix(".new"), widened(Span(kept, 0, kept.stat().st_size)))
            kept.with_suffix(".new").replace(kept)

    def _keep_unconfirmed_rows(self) -> None:
        for kept in sorted(self._work.glob("from-*/*.csv")):
            start, size = int(kept.parent.name.split("-")[1]), kept.stat().st_size
            if Span(kept, 0, size).checksum() != Span(self.folder / kept.name, start, start + size).checksum():
                aside = self._new_set_aside("the rows of an interrupted file did not come out the same again")
                header = headers_in(self.folder)[TABLES.index(kept.name)]
                _write_blocks(aside / kept.name, [header, *Span(kept, 0, size).blocks()])

    def _take_out(self, outdated: list[Entry]) -> None:
        """Remove some sources' rows, corrections and overlays."""
        names = {entry.name for entry in outdated}
        for name in sorted(names):
            log.info(f"{name}: has changed, so it is read again")
        sources = list(with_spans(self.folder, self._entries))
        staying = [(entry, spans) for entry, spans in sources if entry.name not in names]
        leaving = [(entry, spans) for entry, spans in sources if entry.name in names]
        events = Corrections(self.folder).events
        leaving_edits = [to_line(event) for event in events if event.source in names]
        # A file that was cut short gives its rows again, but one that was replaced may have been the only copy.
        if leaving_edits or not all(entry.error for entry in outdated):
            aside = self._new_set_aside(f"{', '.join(sorted(names)[:3])} had results for an earlier content")
            for name, blocks in _files_of(leaving).items():
                _write_blocks(aside / name, blocks)
            _write_blocks(aside / CORRECTIONS, leaving_edits)
            write_record(aside, self._record)
            self._copy_camera_tables(outdated, aside)
        files = _files_of(staying)
        if leaving_edits:
            files[CORRECTIONS] = (to_line(event) for event in events if event.source not in names)
        self._replace_files(files)
        self._entries = read_sources(self.folder, Entry)
        self.outputs.remove(name for entry in outdated for name in entry.files)
        remove_analysis(analysis_outputs(self.folder / ANALYSIS))

    def _discard(self, entries: list[Entry], tables_are_ours: bool) -> None:
        """Clear the folder of an earlier run, and leave the user's own files where they are."""
        files = [self.folder / name for name in (*TABLES, SOURCES, CORRECTIONS) if (self.folder / name).exists()]
        if not tables_are_ours or (self.folder / CORRECTIONS).exists():
            aside = self._new_set_aside("the earlier run had been edited")
            shutil.copyfile(self.folder / RECORD, aside / RECORD)
            self._copy_camera_tables(entries, aside)
            for path in files:
                path.rename(aside / path.name)
        self.outputs.remove([*PARQUET, *(name for entry in entries for name in entry.files)])
        remove_analysis(analysis_outputs(self.folder / ANALYSIS))
        if [path.name for path in (self.folder / ANALYSIS).glob("*")] == [MANIFEST]:
            shutil.rmtree(self.folder / ANALYSIS)
        for path in files:
            path.unlink(missing_ok=True)

    def _copy_camera_tables(self, entries: list[Entry], aside: Path) -> None:
        for name in {Path(entry.camera_table).name for entry in entries if entry.camera_table}:
            (aside / CAMERA_MOTION).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(self.folder / CAMERA_MOTION / name, aside / CAMERA_MOTION / name)

    def _replace_files(self, files: dict[str, Iterable[bytes]]) -> None:
        """Replace several files so that an interruption leaves either all the old ones or all the new."""
        staging = Path(tempfile.mkdtemp(dir=self._work))
        for name, blocks in files.items():
            _write_blocks(staging / name, blocks)
        staging.rename(self._work / _REWRITTEN)
        self._finish_rewrite()

    def _finish_rewrite(self) -> None:
        with suppress(FileNotFoundError):
            for path in (self._work / _REWRITTEN).iterdir():
                path.replace(self.folder / path.name)
            (self._work / _REWRITTEN).rmdir()

    def _new_set_aside(self, reason: str) -> Path:
        folder = next(path for number in count(1) if not (path := self.folder / SET_ASIDE / str(number)).exists())
        folder.mkdir(parents=True)
        log.warning(f"Set aside in {folder}, as {reason}")
        return folder


def _files_of(sources: list[tuple[Entry, list[Span]]]) -> dict[str, Iterable[bytes]]:
    """The tables and the journal of a run that holds only these sources."""

    def table(place: int) -> Iterator[bytes]:
        yield HEADERS[place]
        for _, spans in sources:
            yield from spans[place].blocks()

    def journal() -> Iterator[bytes]:
        ends = (len(HEADERS[0]), len(HEADERS[1]))
        for entry, (poses, frames) in sources:
            ends = (ends[0] + poses.end - poses.start, ends[1] + frames.end - frames.start)
            yield entry.model_copy(update={"table_ends": ends}).to_line()

    return {**{name: table(place) for place, name in enumerate(TABLES)}, SOURCES: journal()}


def _write_blocks(path: Path, blocks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(blocks)
        file.flush()
        os.fsync(file.fileno())


def _require_same_settings(folder: Path, earlier: Record, record: Record, defaults: dict[str, Any]) -> None:
    """Options must be as they were asked for, and the weights the same. Where they run may differ."""
    before, now = defaults | earlier.settings | earlier.requested, record.settings | record.requested
    compared = (now.keys() & before.keys()) - {"device", "detector_precision"}
    if changes := [
        f"{name} was {before[name]}, now {now[name]}" for name in sorted(compared) if before[name] != now[name]
    ]:
        raise AlulaError(f"{folder}: holds a run with other settings ({'; '.join(changes)}). {_ADVICE}")
