"""What `predict` and `demo` print at their end."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

if TYPE_CHECKING:
    from alula.formats.run import Run


SOME_FILES_FAILED = 3
_LISTED = 20


def summarise(run: "Run", out: Path) -> None:
    """Say what was found and where it is, and exit with a status that tells whether every file was read."""
    read = [source for source in run.sources if source.frames]
    frames, tracks = sum(source.frames for source in read), sum(source.tracks for source in read)
    print(f"Files read: {len(read):,}. Frames: {frames:,}. Animals tracked: {tracks:,}.")
    print(f"Wrote {out / 'poses.csv'}. Open {out / 'report.html'} to look at it.")
    for source in run.failed[:_LISTED]:
        print(f"{'Incomplete' if source.frames else 'Skipped'}: {source.error}", file=sys.stderr)
    if len(run.failed) > _LISTED:
        print(f"... and {len(run.failed) - _LISTED:,} more, listed in the report", file=sys.stderr)
    if run.failed:
        raise Exit(SOME_FILES_FAILED)
