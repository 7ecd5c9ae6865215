"""`sources.jsonl` as a journal of the tables, by which Alula tells whether they are still as it wrote them.

The tables only grow. After each source, a line records where its rows end in each table, and their checksum.
"""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from alula.formats.run.record import FRAMES, TABLES, Source
from alula.formats.run.rows import FRAME_COLUMNS, FRAME_COLUMNS_OF_0_2, POSE_COLUMNS

_POSES_HEADER, _FRAMES_HEADER, _FRAMES_HEADER_OF_0_2 = (
    f"{','.join(columns)}\n".encode() for columns in (POSE_COLUMNS, FRAME_COLUMNS, FRAME_COLUMNS_OF_0_2)
)
HEADERS = (_POSES_HEADER, _FRAMES_HEADER)
_BLOCK = 1 << 22


class Entry(Source):
    """A line of the journal."""

    table_ends: tuple[int, int] = (0, 0)  # bytes
    table_checksums: tuple[int, int] | None = None  # CRC-32 of the rows since the line before
    alula_version: str | None = None  # an upgrade may come between two sources

    def to_line(self) -> bytes:
        return f"{self.model_dump_json()}\n".encode()


class Span(NamedTuple):
    """Some bytes of a file."""

    path: Path
    start: int
    end: int

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            for start in range(self.start, self.end, _BLOCK):
                yield file.read(min(_BLOCK, self.end - start))

    def checksum(self) -> int:
        checksum = 0
        for block in self.blocks():
            checksum = zlib.crc32(block, checksum)
        return checksum


def headers_in(folder: Path) -> tuple[bytes, bytes]:
    """The first line of each table: today's, unless Alula 0.2.0 began them and nothing has been added since."""
    start = Span(folder / FRAMES, 0, len(_FRAMES_HEADER_OF_0_2))
    is_older = start.path.exists() and b"".join(start.blocks()) == _FRAMES_HEADER_OF_0_2
    return (_POSES_HEADER, _FRAMES_HEADER_OF_0_2) if is_older else HEADERS


def table_ends(folder: Path, entries: Sequence[Entry]) -> tuple[int, int]:
    """Where the rows of these entries end."""
    if entries:
        return entries[-1].table_ends
    poses, frames = headers_in(folder)
    return len(poses), len(frames)


def table_sizes(folder: Path) -> tuple[int, int]:
    poses, frames = (path.stat().st_size if path.exists() else 0 for path in (folder / name for name in TABLES))
    return poses, frames


def spans_between(folder: Path, starts: tuple[int, int], ends: tuple[int, int]) -> list[Span]:
    """A span of each table."""
    return [Span(folder / name, start, end) for name, start, end in zip(TABLES, starts, ends, strict=True)]


def with_spans(folder: Path, entries: Sequence[Entry]) -> Iterator[tuple[Entry, list[Span]]]:
    """Each entry, with its rows in each table."""
    starts = table_ends(folder, [])
    for entry in entries:
        yield entry, spans_between(folder, starts, entry.table_ends)
        starts = entry.table_ends


def intact_entries(folder: Path, entries: list[Entry], complete: bool) -> list[Entry] | None:
    """The entries whose rows the tables hold, or None if someone else has changed the tables.

    After a power cut, the journal can be ahead of the tables, whose last rows are then missing or all zeros.
    """
    sizes = table_sizes(folder)
    if complete and sizes != table_ends(folder, entries):
        return None
    for name, header, size in zip(TABLES, headers_in(folder), sizes, strict=True):
        if size and not header.startswith(b"".join(Span(folder / name, 0, len(header)).blocks())):
            return None
    for count, (entry, spans) in enumerate(with_spans(folder, entries)):
        if any(span.end > size for span, size in zip(spans, sizes, strict=True)):
            return entries[:count]
        if not _matches(entry, spans):
            zeroed = any(b"\0" in block for span in spans for block in span.blocks())
            return entries[:count] if zeroed and not complete else None
    return entries


def _matches(entry: Entry, spans: list[Span]) -> bool:
    if entry.table_checksums is None:  # an earlier release recorded only where the rows end
        return all(list(span._replace(start=span.end - 1).blocks()) == [b"\n"] for span in spans)
    return tuple(span.checksum() for span in spans) == entry.table_checksums
