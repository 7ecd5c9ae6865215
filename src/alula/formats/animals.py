"""Reading the long table, a row a keypoint, into arrays or a data frame."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton
from alula.formats.delimited import is_parquet, read_columns
from alula.formats.rows import NAME_COLUMNS, POSE_COLUMNS, STATE_NAMES, Animals, numbers, schema, states_from, texts

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_ESSENTIAL = ("source", "keypoint", "x", "y", "x1")
_VALUES = ["x", "y", "confidence", "x3d", "y3d", "z3d"]


def read_table(path: str | Path, columns: Sequence[str] = POSE_COLUMNS) -> "pd.DataFrame":
    """A whole CSV or Parquet table, with names as they were before escaping."""
    path = Path(path)
    batch = read_whole(path, columns)
    table = batch.to_pandas()
    for name in set(NAME_COLUMNS) & set(columns):
        table[name] = texts(batch[name], not is_parquet(path))
    return table


def read_whole(path: Path, columns: Sequence[str]) -> "pa.RecordBatch":
    import pyarrow as pa

    layout = schema(columns)
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in layout], schema=layout)
    return pa.concat_batches([empty, *read_columns(path, layout, [name for name in columns if name in _ESSENTIAL])])


def iter_animals(path: Path, skeleton: Skeleton) -> Iterator[Animals]:
    """A table in Alula's own row order, a piece at a time."""
    import pyarrow as pa

    count = len(skeleton)
    rest: list[pa.RecordBatch] = []
    for batch in read_columns(path, schema(POSE_COLUMNS), POSE_COLUMNS):
        batch = pa.concat_batches([*rest, batch])
        whole = len(batch) - len(batch) % count
        batch, rest = batch.slice(0, whole), [batch.slice(whole)]
        if whole:
            animal, keypoint = np.divmod(np.arange(whole), count)
            if (texts(batch["keypoint"], not is_parquet(path)) != np.array(skeleton.names, object)[keypoint]).any():
                raise AlulaError(f"{path}: its rows were sorted or removed since Alula wrote it")
            yield gather(batch, animal, keypoint, count, path)


def gather(batch: "pa.RecordBatch", animal: np.ndarray, keypoint: np.ndarray, count: int, path: Path) -> Animals:
    """Arrays from rows of the poses table, given each row's animal and its place among `count` keypoints."""
    first = np.unique(animal, return_index=True)[1]
    values = np.full((len(first), count, len(_VALUES)), np.nan)
    values[animal, keypoint] = numbers(batch.select(_VALUES))
    keypoints, confidence, xyz = values[..., :2], values[..., 2], values[..., 3:]
    state = states_from(keypoints, np.nan_to_num(confidence, nan=1.0))
    words = texts(batch["state"])
    for word in set(words):
        if (plain := word.strip().lower()) not in STATE_NAMES:
            raise AlulaError(f"{path}: the state {word!r} is not one of {', '.join(STATE_NAMES[1:])}")
        if plain:
            state[animal[words == word], keypoint[words == word]] = STATE_NAMES.index(plain)
    frame, time, track = numbers(batch.select(["frame", "time", "track"]))[first].T
    source = texts(batch["source"], not is_parquet(path))[first]
    frame, track = np.nan_to_num(frame).astype(int), np.nan_to_num(track, nan=-1).astype(int)
    return Animals(source, frame, time, track, keypoints, confidence, state, xyz)
