"""Adding to the frames table of Alula 0.2.0 the columns that it lacks, so that its run can take more rows."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from alula.formats.run.journal import HEADERS, Entry, Span, with_spans
from alula.formats.run.record import FRAMES, SOURCES
from alula.formats.run.rows import CERTAINTY_COLUMNS

_EMPTY_CELLS = b"," * len(CERTAINTY_COLUMNS)


def upgraded_files(folder: Path, entries: Sequence[Entry]) -> dict[str, Iterable[bytes]]:
    """The frames table with the new columns left empty, and the journal that goes with it."""
    _, header = HEADERS

    def table() -> Iterator[bytes]:
        yield header
        for _, (_, frames) in with_spans(folder, entries):
            yield from widened(frames)

    journal, end = [], len(header)
    for entry, (poses, frames) in with_spans(folder, entries):
        checksum = 0
        for block in widened(frames):
            checksum, end = zlib.crc32(block, checksum), end + len(block)
        news = {"table_ends": (poses.end, end), "table_checksums": (poses.checksum(), checksum)}
        journal.append(entry.model_copy(update=news).to_line())
    return {FRAMES: table(), SOURCES: journal}


def widened(rows: Span) -> Iterator[bytes]:
    """These rows, each with the empty cells at its end. A line break within quotes is part of a file's name."""
    quoted = False
    for block in rows.blocks():
        pieces = []
        for piece in block.split(b'"'):
            pieces.append(piece if quoted else piece.replace(b"\n", _EMPTY_CELLS + b"\n"))
            quoted = not quoted
        quoted = not quoted  # no quote follows the last piece
        yield b'"'.join(pieces)
