"""One source's predictions, with any range of frames at hand however long the table is."""

import csv
import io
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import NO_TRACK, Poses
from alula.formats.delimited import as_text
from alula.formats.run import Run
from alula.formats.run.journal import Entry, Span, headers_in, table_ends, table_sizes, with_spans
from alula.formats.run.reading import gather
from alula.formats.run.record import FRAMES, TABLES, read_sources
from alula.formats.run.rows import FRAME_COLUMNS, POSE_COLUMNS, REVIEW_COLUMNS, numbers, schema, texts

if TYPE_CHECKING:
    import pyarrow as pa

_PROBE = 4096  # bytes, beyond a source's name, that are sure to hold the start of a row


class Outline(NamedTuple):
    """All but the keypoints of a source's poses, in order of frame. Each array has a row for each pose."""

    frame: np.ndarray
    track: np.ndarray
    boxes: np.ndarray
    score: np.ndarray
    link_confidence: np.ndarray

    @classmethod
    def of(cls, poses: Poses) -> "Outline":
        return cls(poses.frame, poses.track, poses.filled_boxes(), poses.score, poses.link_confidence)

    def rows(self, first: int, last: int) -> slice:
        """Those of some frames, both ends included."""
        return slice(*np.searchsorted(self.frame, [first, last + 1]).tolist())


class SourceTable:
    """Keeps the outline in memory, and finds keypoints in `poses.csv` by bisection when they are asked for.

    Tables that `alula predict` did not write, or that were saved again since, are loaded whole.

    Attributes:
        frames: The numbers of the frames that were read, with or without an animal.
        times: Their times.
        track_names: Those that the table itself gives.
    """

    def __init__(self, run: Run, name: str) -> None:
        """`run` must have been loaded without its corrections."""
        self.folder, self.skeleton, self.name = run.folder, run.skeleton, name
        self._loaded: Poses | None = None
        self.track_names: dict[int, str] = {}
        if spans := _spans_of(run, name):
            self._span = spans[0]
            header = headers_in(run.folder)[1].decode().strip().split(",")
            listed = _parse(spans[1], header, FRAME_COLUMNS[1:])
            frame, time, track, *values = (numbers(listed.select([name]))[:, 0] for name in listed.schema.names)
            is_pose = ~(np.isnan(track) & np.isnan(values[0]))
            *corners, score, links = (column[is_pose] for column in values)
            tracks = np.nan_to_num(track[is_pose], nan=NO_TRACK).astype(np.int32)
            self.outline = Outline(frame[is_pose].astype(np.int32), tracks, np.column_stack(corners), score, links)
        else:
            poses = run.load_poses(name)
            self._loaded = poses = poses.select(np.argsort(poses.frame, kind="stable"))
            self.outline = Outline.of(poses)
            self.track_names = dict(zip(poses.track.tolist(), poses.track_name.tolist(), strict=True))
            batches = run.iter_frames() if (run.folder / FRAMES).is_file() else ()
            read = (numbers(batch.select(["frame", "time"]))[texts(batch["source"]) == name] for batch in batches)
            frame, time = np.vstack([np.column_stack([poses.frame, poses.time]), *read]).T
        self.frames, first_rows = np.unique(np.nan_to_num(frame).astype(int), return_index=True)
        self.times = time[first_rows]

    def time_of(self, frame: int) -> float:
        """NaN without a frame rate. Raises if the run did not read that frame."""
        place = int(np.searchsorted(self.frames, frame))
        if place == len(self.frames) or self.frames[place] != frame:
            raise AlulaError(f"{self.name}: the run has no frame {frame}")
        return float(self.times[place])

    def poses(self, first: int, last: int) -> Poses:
        """The predicted poses of some frames, both ends included."""
        rows = self.outline.rows(first, last)
        if self._loaded is not None:
            return self._loaded.select(np.arange(rows.start, max(rows.start, rows.stop)))
        if rows.stop <= rows.start:
            return Poses.empty(self.skeleton)
        span = self._span._replace(start=self._offset_of(first), end=self._offset_of(last + 1))
        batch = _parse(span, POSE_COLUMNS, POSE_COLUMNS + REVIEW_COLUMNS)
        if len(batch) != (rows.stop - rows.start) * len(self.skeleton):
            raise AlulaError(f"{span.path}: its rows were sorted or removed since Alula wrote it")
        poses = gather(batch, *np.divmod(np.arange(len(batch)), len(self.skeleton)), self.skeleton, span.path)
        _, _, boxes, score, links = (column[rows].copy() for column in self.outline)
        return replace(poses, boxes=boxes, score=score, link_confidence=links)

    def _offset_of(self, frame: int) -> int:
        """The byte at which the first row of this frame, or of a later one, begins."""
        path, start, end = self._span
        cell = io.StringIO()
        csv.writer(cell, lineterminator="\n").writerow([as_text(self.name), ""])
        prefix = b"\n" + cell.getvalue()[:-1].encode()
        row_start = re.compile(re.escape(prefix) + rb"(\d+),")
        with path.open("rb") as file:

            def row_from(offset: int) -> tuple[int, int]:
                """The frame and the first byte of the next row that begins here or later. The end is `frame`."""
                file.seek(offset - 1)
                found = row_start.search(file.read(min(_PROBE + 2 * len(prefix), end - offset + 1)))
                return (int(found[1]), offset + found.start()) if found else (frame, end)

            return row_from(start + bisect_left(range(start, end), frame, key=lambda offset: row_from(offset)[0]))[1]


def _spans_of(run: Run, name: str) -> list[Span] | None:
    """Where the source's rows lie in each table, if the journal can be trusted to say."""
    entries = read_sources(run.folder, Entry)
    sizes, ends = table_sizes(run.folder), table_ends(run.folder, entries)
    if sizes != ends and (run.complete or min(np.subtract(sizes, ends)) < 0 or min(ends) == 0):
        return None
    for table, header in zip(TABLES, headers_in(run.folder), strict=True):
        if b"".join(Span(run.folder / table, 0, len(header)).blocks()) != header:
            return None
    own = (spans for entry, spans in with_spans(run.folder, entries) if entry.name == name)
    return next((spans for spans in own if spans[1].end > spans[1].start), None)


def _parse(span: Span, header: Sequence[str], wanted: Sequence[str]) -> "pa.RecordBatch":
    """Rows as Alula wrote them, which need none of `read_columns`' slow allowances for spreadsheets."""
    import pyarrow as pa
    import pyarrow.csv

    try:
        with pa.OSFile(str(span.path)) as file:
            table = pyarrow.csv.read_csv(
                file.get_stream(span.start, span.end - span.start),
                pyarrow.csv.ReadOptions(column_names=list(header), use_threads=False),
                pyarrow.csv.ParseOptions(newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=schema(wanted), include_columns=list(wanted), include_missing_columns=True
                ),
            )
    except pa.ArrowException as error:
        raise AlulaError(f"{span.path}: has changed since Alula wrote it: {error}") from error
    return pa.concat_batches(table.to_batches())
