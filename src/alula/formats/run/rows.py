"""The columns of the poses and frames tables, and writing their rows from arrays."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

import numpy as np

from alula.core.poses import NO_TRACK, PLACED_BY_NAMES, STATE_NAMES, FramePoses, Poses, State, Visibility
from alula.formats.delimited import as_text, from_text, read_columns
from alula.formats.run.record import TABLES

if TYPE_CHECKING:
    import pyarrow as pa

KEY_COLUMNS = ("source", "frame", "time", "track")
POSE_COLUMNS = (*KEY_COLUMNS, "keypoint", "x", "y", "confidence", "state", "x3d", "y3d", "z3d")
REVIEW_COLUMNS = ("track_name", "placed_by")  # only in a table that holds names or a person's corrections
BOX_COLUMNS = ("x1", "y1", "x2", "y2")
CERTAINTY_COLUMNS: tuple[str, ...] = ("score", "link_confidence")
ANIMAL_COLUMNS = (*BOX_COLUMNS, *CERTAINTY_COLUMNS)  # what is known of an animal as a whole
FRAME_COLUMNS = (*KEY_COLUMNS, *ANIMAL_COLUMNS)
FRAME_COLUMNS_OF_0_2 = (*KEY_COLUMNS, *BOX_COLUMNS)
NAME_COLUMNS = ("source", "keypoint", "track_name")  # users' text, which is escaped in CSV
_TYPES = {"frame": "int64", "track": "int64"} | dict.fromkeys((*NAME_COLUMNS, "state", "placed_by"), "string")


class Tables:
    """A folder's two tables, open for appending. Use it in a `with` block."""

    def __init__(self, folder: Path) -> None:
        with ExitStack() as stack:
            self.files = [
                stack.enter_context((folder / name).open("a", encoding="utf-8", newline="")) for name in TABLES
            ]
            self._closing = stack.pop_all()

    def append(self, source: str, result: FramePoses) -> None:
        """Add one frame's rows, rounded to a hundredth of a pixel."""
        poses_file, frames_file = self.files
        poses, rows = result.poses, max(len(result.poses), 1)
        names, frame, time = (
            np.full(rows, source, object),
            np.full(rows, result.frame),
            np.full(rows, round(result.time, 6)),
        )
        if not len(poses):
            write_frames(frames_file, names, frame, time, np.array([NO_TRACK]), np.full((1, 4), np.nan))
            return
        write_frames(frames_file, names, frame, time, poses.track, poses.boxes.round(2), certainties(poses).round(4))
        rounded = replace(
            poses,
            source=names,
            frame=frame,
            time=time,
            keypoints=poses.keypoints.round(2),
            confidence=poses.confidence.round(4),
            xyz=poses.xyz.round(2),
            # Rounding the confidence must not make an inferred point a seen one.
            visibility=np.where(poses.state == State.INFERRED, Visibility.OCCLUDED, poses.visibility),
        )
        write_poses(poses_file, rounded)

    def flush(self, to_disk: bool) -> None:
        for file in self.files:
            file.flush()
            if to_disk:
                os.fsync(file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()


def schema(columns: Sequence[str]) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema([(name, _TYPES.get(name, "float64")) for name in columns])


def write_header(file: TextIO, columns: Sequence[str]) -> None:
    _write(file, [columns])


def write_poses(file: TextIO, poses: Poses, review_columns: bool = False) -> None:
    """Append a row for each keypoint of each pose. Open `file` with `newline=""`."""
    names = [as_text(name) for name in poses.skeleton.names]
    values = _cells(np.concatenate([poses.keypoints, poses.confidence[..., None], poses.xyz], axis=-1))
    keys, states = _keys(poses.source, poses.frame, poses.time, poses.track), poses.state
    rows: Iterator[tuple[Any, ...]] = (
        (*key, name, x, y, confidence, STATE_NAMES[state], x3d, y3d, z3d)
        for key, points, point_states in zip(keys, values, states.tolist(), strict=True)
        for name, (x, y, confidence, x3d, y3d, z3d), state in zip(names, points, point_states, strict=True)
    )
    if review_columns:
        track_names = np.repeat(np.array([as_text(name) for name in poses.track_name], object), len(names))
        placed_by = np.where(states == State.NONE, "", np.array(PLACED_BY_NAMES, object)[poses.placed_by]).ravel()
        rows = ((*row, name, origin) for row, name, origin in zip(rows, track_names, placed_by, strict=True))
    _write(file, rows)


def write_frames(
    file: TextIO,
    source: Iterable[str],
    frame: np.ndarray,
    time: np.ndarray,
    track: np.ndarray,
    boxes: np.ndarray,
    certainty: np.ndarray | float = np.nan,
) -> None:
    """Append a row for each box. A frame without animals takes one row, with track -1 and a box of NaN."""
    values = _cells(np.hstack([boxes, np.broadcast_to(certainty, (len(boxes), len(CERTAINTY_COLUMNS)))]))
    _write(file, ((*key, *cells) for key, cells in zip(_keys(source, frame, time, track), values, strict=True)))


def certainties(poses: Poses) -> np.ndarray:
    """(N, 2) the values of `CERTAINTY_COLUMNS`."""
    return np.column_stack([getattr(poses, name) for name in CERTAINTY_COLUMNS]).astype(float)


def animal_fields(values: np.ndarray) -> dict[str, Any]:
    """The attributes of `Poses` that (N, 6) values of `ANIMAL_COLUMNS` stand for."""
    boxes, certainty = np.hsplit(values, [len(BOX_COLUMNS)])
    return {"boxes": boxes, **dict(zip(CERTAINTY_COLUMNS, certainty.T, strict=True))}


def csv_to_parquet(source: Path, target: Path, columns: Sequence[str]) -> None:
    """Copy a table a piece at a time. Names lose the escapes that only spreadsheets need."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    layout = schema(columns)
    with pq.ParquetWriter(target, layout, compression="zstd") as writer:
        for batch in read_columns(source, layout, KEY_COLUMNS):
            plain = [pa.array(texts(batch[n]), pa.string()) if n in NAME_COLUMNS else batch[n] for n in columns]
            writer.write_batch(pa.RecordBatch.from_arrays(plain, schema=layout))


def texts(column: "pa.Array", escaped: bool = True) -> np.ndarray:
    """(N,) of str from a column of few distinct texts. Empty cells give ""."""
    words, places = distinct_texts(column)
    return np.array([from_text(word) if escaped else word for word in words], dtype=object)[places]


def distinct_texts(column: "pa.Array") -> tuple[list[str], np.ndarray]:
    """A column's distinct texts, and each cell's place among them."""
    import pyarrow as pa

    coded = column.dictionary_encode(null_encoding="encode")
    places = numbers(pa.record_batch([coded.indices], ["code"]))[:, 0].astype(int)
    return [word or "" for word in coded.dictionary.to_pylist()], places


def numbers(batch: "pa.RecordBatch") -> np.ndarray:
    """(rows, columns) floats, NaN for empty cells. Unlike `to_numpy`, this does not import pandas."""
    if not len(batch):
        return np.empty((0, batch.num_columns))
    return batch.to_tensor(null_to_nan=True).to_numpy().astype(float)


def _keys(source: Iterable[str], frame: np.ndarray, time: np.ndarray, track: np.ndarray) -> Iterator[tuple[Any, ...]]:
    tracks = [number if number >= 0 else None for number in track.tolist()]
    return zip(map(as_text, source), frame.tolist(), _cells(time), tracks, strict=True)


def _cells(values: np.ndarray) -> list[Any]:
    cells = values.astype(object)
    cells[~np.isfinite(values)] = None
    return cells.tolist()


def _write(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(rows)
