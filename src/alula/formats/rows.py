"""The columns of the poses and frames tables, and writing their rows from arrays."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

import numpy as np

from alula.core.files import atomic_write
from alula.core.poses import SEEN
from alula.formats.delimited import as_text, from_text, read_columns

if TYPE_CHECKING:
    import pyarrow as pa

KEY_COLUMNS = ("source", "frame", "time", "track")
POSE_COLUMNS = (*KEY_COLUMNS, "keypoint", "x", "y", "confidence", "state", "x3d", "y3d", "z3d")
FRAME_COLUMNS = (*KEY_COLUMNS, "x1", "y1", "x2", "y2")
NAME_COLUMNS = ("source", "keypoint")  # users' text, which is escaped in CSV
_TYPES = {"source": "string", "keypoint": "string", "state": "string", "frame": "int64", "track": "int64"}


class State(IntEnum):
    """Where a keypoint's position comes from."""

    NONE = 0  # it has none
    SEEN = 1
    INFERRED = 2  # out of sight or uncertain
    FILLED = 3  # interpolated over a gap


STATE_NAMES = ("", "seen", "inferred", "filled")


@dataclass
class Animals:
    """N animals of the poses table, each in one frame, as arrays."""

    source: np.ndarray  # (N,) of str
    frame: np.ndarray  # (N,), 0 for photos
    time: np.ndarray  # (N,) seconds, NaN for photos
    track: np.ndarray  # (N,), -1 without an identity
    keypoints: np.ndarray  # (N, K, 2)
    confidence: np.ndarray  # (N, K)
    state: np.ndarray  # (N, K) of `State`
    xyz: np.ndarray  # (N, K, 3)

    def __len__(self) -> int:
        return len(self.frame)

    def select(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def states_from(keypoints: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(N, K) states of a model's keypoints."""
    known = np.isfinite(keypoints).all(-1)
    return np.where(known, np.where(confidence >= SEEN, State.SEEN, State.INFERRED), State.NONE).astype(np.int8)


def schema(columns: Sequence[str]) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema([(name, _TYPES.get(name, "float64")) for name in columns])


def write_header(file: TextIO, columns: Sequence[str]) -> None:
    _write(file, [columns])


def write_poses(file: TextIO, animals: Animals, names: Sequence[str]) -> None:
    """Append a row for each keypoint of each animal. Open `file` with `newline=""`."""
    safe = [as_text(name) for name in names]
    values = _cells(np.concatenate([animals.keypoints, animals.confidence[..., None], animals.xyz], axis=-1))
    keys = _keys(animals.source, animals.frame, animals.time, animals.track)
    _write(
        file,
        (
            (*key, name, x, y, confidence, STATE_NAMES[state], x3d, y3d, z3d)
            for key, points, states in zip(keys, values, animals.state.tolist(), strict=True)
            for name, (x, y, confidence, x3d, y3d, z3d), state in zip(safe, points, states, strict=True)
        ),
    )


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
    import pyarrow as pa

    coded = column.dictionary_encode(null_encoding="encode")
    words = [from_text(word or "") if escaped else word or "" for word in coded.dictionary.to_pylist()]
    return np.array(words, dtype=object)[numbers(pa.record_batch([coded.indices], ["code"]))[:, 0].astype(int)]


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
