"""The columns of the poses and frames tables, and writing their rows from arrays."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from alula.core.files import atomic_write
from alula.core.poses import PLACED_BY_NAMES, STATE_NAMES, Poses, State
from alula.formats.delimited import as_text, from_text, read_columns

if TYPE_CHECKING:
    import pyarrow as pa

KEY_COLUMNS = ("source", "frame", "time", "track")
POSE_COLUMNS = (*KEY_COLUMNS, "keypoint", "x", "y", "confidence", "state", "x3d", "y3d", "z3d")
REVIEW_COLUMNS = ("track_name", "placed_by")  # only in a table that holds names or a person's corrections
FRAME_COLUMNS = (*KEY_COLUMNS, "x1", "y1", "x2", "y2")
NAME_COLUMNS = ("source", "keypoint", "track_name")  # users' text, which is escaped in CSV
_TYPES = {"frame": "int64", "track": "int64"} | dict.fromkeys((*NAME_COLUMNS, "state", "placed_by"), "string")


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
    file: TextIO, source: Iterable[str], frame: np.ndarray, time: np.ndarray, track: np.ndarray, boxes: np.ndarray
) -> None:
    """Append a row for each box. A frame without animals takes one row, with track -1 and a box of NaN."""
    _write(file, ((*key, *box) for key, box in zip(_keys(source, frame, time, track), _cells(boxes), strict=True)))


def csv_to_parquet(source: Path, target: Path, columns: Sequence[str]) -> None:
    """Copy a table a piece at a time. Names lose the escapes that only spreadsheets need."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    layout = schema(columns)
    with atomic_write(target) as temporary, pq.ParquetWriter(temporary, layout, compression="zstd") as writer:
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
