"""Reading the long table, a row a keypoint, into arrays or a data frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import NO_TRACK, PLACED_BY_NAMES, SEEN, STATE_NAMES, PlacedBy, Poses, State, Visibility
from alula.core.skeleton import Skeleton
from alula.formats.delimited import as_text, from_text, is_parquet, read_columns
from alula.formats.run.corrections import Corrections
from alula.formats.run.edits import DELETED
from alula.formats.run.rows import (
    ANIMAL_COLUMNS,
    FRAME_COLUMNS,
    KEY_COLUMNS,
    NAME_COLUMNS,
    POSE_COLUMNS,
    REVIEW_COLUMNS,
    animal_fields,
    certainties,
    distinct_texts,
    numbers,
    schema,
    texts,
)

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_ESSENTIAL = ("source", "keypoint", "x", "y", "x1")
_BLANK = -1
_ANIMAL = list(ANIMAL_COLUMNS)
_LINK = "link_confidence"
_VALUES = ["x", "y", "confidence", "x3d", "y3d", "z3d"]


def read_table(path: str | Path, columns: Sequence[str] = POSE_COLUMNS) -> "pd.DataFrame":
    """A whole CSV or Parquet table."""
    return to_data_frame([read_whole(Path(path), columns)], columns, escaped=not is_parquet(Path(path)))


def to_data_frame(batches: Iterable["pa.RecordBatch"], columns: Sequence[str], escaped: bool) -> "pd.DataFrame":
    """The batches as one table, with names as they were before escaping."""
    batch = _joined(batches, columns)
    table = batch.to_pandas()
    for name in set(NAME_COLUMNS) & set(columns):
        table[name] = texts(batch[name], escaped)
    return table


def read_whole(path: Path, columns: Sequence[str]) -> "pa.RecordBatch":
    return _joined(read_columns(path, schema(columns), [name for name in columns if name in _ESSENTIAL]), columns)


def iter_frame_batches(path: Path) -> Iterator["pa.RecordBatch"]:
    return read_columns(path, schema(FRAME_COLUMNS), KEY_COLUMNS)


def relinked_frames(path: Path, corrections: Corrections, added: Poses) -> Iterator["pa.RecordBatch"]:
    """The frames table with the predicted and `added` tracks, but the link confidences of the corrected ones.

    A link can reach back any number of rows, so the renumbered sources' are worked out in a pass of their own.
    """
    import pyarrow as pa

    def is_renumbered(batch: "pa.RecordBatch") -> np.ndarray:
        return np.isin(texts(batch["source"]), renumbered)

    def batches() -> Iterator["pa.RecordBatch"]:
        predicted = iter_frame_batches(path)
        return (_with_added_boxes(batch, added) for batch in _in_whole_frames(predicted)) if len(added) else predicted

    if not (renumbered := corrections.renumbered_sources()):
        yield from batches()
        return
    edited = _joined((batch.filter(is_renumbered(batch)) for batch in batches()), FRAME_COLUMNS)
    remaining = corrections.relink(*_keys(edited), numbers(edited.select([_LINK]))[:, 0])
    for batch in batches():
        rows, links = is_renumbered(batch), numbers(batch.select([_LINK]))[:, 0]
        links[rows], remaining = np.split(remaining, [rows.sum()])
        yield batch.set_column(FRAME_COLUMNS.index(_LINK), _LINK, pa.array(links, mask=np.isnan(links)))


def corrected_frames(batches: Iterable["pa.RecordBatch"], corrections: Corrections) -> Iterator["pa.RecordBatch"]:
    """The frames table with corrected tracks. A frame whose animals were all deleted keeps a row without a box."""
    import pyarrow as pa

    for batch in _in_whole_frames(batches):
        source, frame, track = _keys(batch)
        track = corrections.renumber(source, frame, track)
        deleted, starts = track == DELETED, _frame_starts(batch)
        kept = ~deleted
        kept[starts[np.logical_and.reduceat(deleted, starts)]] = True
        columns = {name: batch[name] for name in FRAME_COLUMNS} | {"track": pa.array(track, mask=track < 0)}
        for name, values in zip(_ANIMAL, numbers(batch.select(_ANIMAL)).T, strict=True):
            columns[name] = pa.array(values, mask=deleted | np.isnan(values))
        yield pa.RecordBatch.from_pydict(columns, schema(FRAME_COLUMNS)).filter(kept)


def with_added(pieces: Iterable[Poses], added: Poses) -> Iterator[Poses]:
    """The pieces with each added pose after the predicted ones of its frame. Sources without those are left out."""
    places: dict[str, int] = {}  # of the sources so far
    for piece in pieces:
        if len(added):
            for name in dict.fromkeys(piece.source.tolist()):
                places.setdefault(name, len(places))
            later = (added.source == piece.source[-1]) & (added.frame >= piece.frame[-1])
            due = np.array([name in places for name in added.source]) & ~later
            piece, added = Poses.concatenate([piece, added.select(due)]), added.select(~due)
            piece = piece.select(np.lexsort((piece.frame, np.array([places[name] for name in piece.source]))))
        yield piece
    if len(rest := added.select(source=places)):
        yield rest


def with_boxes(pieces: Iterable[Poses], frames: Iterable["pa.RecordBatch"]) -> Iterator[Poses]:
    """The poses with their boxes and certainties from the frames table, which has the same order and empty frames."""
    rows = (
        row
        for batch in frames
        for row in zip(
            zip(*(key.tolist() for key in _keys(batch)), strict=True), numbers(batch.select(_ANIMAL)), strict=True
        )
    )
    for poses in pieces:
        values = np.empty((len(poses), len(_ANIMAL)))
        for row, key in enumerate(zip(poses.source.tolist(), poses.frame.tolist(), poses.track.tolist(), strict=True)):
            values[row] = next((cells for frame_key, cells in rows if frame_key == key), np.nan)
        yield replace(poses, **animal_fields(values))


def iter_poses(path: Path, skeleton: Skeleton) -> Iterator[Poses]:
    """A table in Alula's own row order, a piece at a time."""
    import pyarrow as pa

    count, numbered = len(skeleton), {name: number for number, name in enumerate(skeleton.names)}
    rest: list[pa.RecordBatch] = []
    for batch in read_columns(path, schema(POSE_COLUMNS + REVIEW_COLUMNS), POSE_COLUMNS):
        batch = pa.concat_batches([*rest, batch])
        whole = len(batch) - len(batch) % count
        batch, rest = batch.slice(0, whole), [batch.slice(whole)]
        if whole:
            animal, keypoint = np.divmod(np.arange(whole), count)
            words, places = distinct_texts(batch["keypoint"])
            names = words if is_parquet(path) else map(from_text, words)
            if (np.array([numbered.get(name, -1) for name in names])[places] != keypoint).any():
                raise AlulaError(f"{path}: its rows were sorted or removed since Alula wrote it")
            yield gather(batch, animal, keypoint, skeleton, path)


def gather(batch: "pa.RecordBatch", pose: np.ndarray, keypoint: np.ndarray, skeleton: Skeleton, path: Path) -> Poses:
    """Poses without boxes from rows of the table, given each row's pose and its place in the skeleton."""
    first = np.unique(pose, return_index=True)[1]
    shape, escaped = (len(first), len(skeleton)), not is_parquet(path)
    values = np.full((*shape, len(_VALUES)), np.nan)
    values[pose, keypoint] = numbers(batch.select(_VALUES))
    keypoints, confidence, xyz = values[..., :2], values[..., 2], values[..., 3:]
    state, stated_origin = np.full((2, *shape), _BLANK)
    state[pose, keypoint] = _codes(batch, "state", STATE_NAMES, path)
    stated_origin[pose, keypoint] = _codes(batch, "placed_by", PLACED_BY_NAMES, path)

    placed, unseen = np.isfinite(keypoints).all(-1), state > State.SEEN
    visibility = np.select(
        [unseen & placed, unseen, placed], [Visibility.OCCLUDED, Visibility.HIDDEN, Visibility.VISIBLE]
    )
    # No model calls a point of low confidence seen: someone has edited that row.
    by_person = np.isnan(confidence) | ((state == State.SEEN) & (confidence < SEEN))
    placed_by = np.select(
        [stated_origin != _BLANK, state == State.FILLED, by_person],
        [stated_origin, PlacedBy.INTERPOLATION, PlacedBy.PERSON],
        PlacedBy.MODEL,
    )
    frame, time, track = numbers(batch.select(["frame", "time", "track"]))[first].T
    return Poses(
        keypoints,
        confidence,
        np.full((len(first), 4), np.nan),
        skeleton,
        source=texts(batch["source"], escaped)[first],
        frame=np.nan_to_num(frame).astype(int),
        time=time,
        track=np.nan_to_num(track, nan=NO_TRACK).astype(int),
        track_name=np.array([name.strip() for name in texts(batch["track_name"], escaped)[first]], object),
        visibility=visibility.astype(np.int8),
        placed_by=placed_by.astype(np.int8),
        xyz=xyz,
    )


def _with_added_boxes(batch: "pa.RecordBatch", added: Poses) -> "pa.RecordBatch":
    """Whole frames of the frames table, with a row for each added pose. Those frames are no longer empty."""
    import pyarrow as pa

    source, frame, track = _keys(batch)
    starts = _frame_starts(batch)
    start_of = dict(zip(zip(source[starts], frame[starts].tolist(), strict=True), starts.tolist(), strict=True))
    places = np.array([start_of.get(key, -1) for key in zip(added.source, added.frame.tolist(), strict=True)])
    here, places = added.select(places >= 0), places[places >= 0]
    values = [here.frame, here.time, here.track, *here.boxes.T, *certainties(here).T]
    columns = [[as_text(name) for name in here.source], *(pa.array(each, mask=np.isnan(each)) for each in values)]
    new = pa.RecordBatch.from_arrays(columns, schema=schema(FRAME_COLUMNS))
    own_places = np.repeat(starts, np.diff(starts, append=len(batch)))
    was_empty = np.isin(own_places, places) & (track == NO_TRACK) & np.isnan(numbers(batch.select(["x1"]))[:, 0])
    order = np.argsort(np.concatenate([own_places[~was_empty], places]), kind="stable")
    return pa.concat_batches([batch.filter(~was_empty), new]).take(order)


def _codes(batch: "pa.RecordBatch", column: str, names: Sequence[str], path: Path) -> np.ndarray:
    """The place in `names` of each cell's word."""
    words, places = distinct_texts(batch[column])
    codes = []
    for word in (word.strip().lower() for word in words):
        if word and word not in names:
            raise AlulaError(f"{path}: the {column} {word!r} is not one of {', '.join(filter(None, names))}")
        codes.append(names.index(word) if word else _BLANK)
    return np.array(codes, int)[places]


def _keys(batch: "pa.RecordBatch") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source, frame and track of each row of a CSV table."""
    frame, track = numbers(batch.select(["frame", "track"])).T
    return texts(batch["source"]), np.nan_to_num(frame).astype(int), np.nan_to_num(track, nan=NO_TRACK).astype(int)


def _frame_starts(batch: "pa.RecordBatch") -> np.ndarray:
    """The first row of each frame."""
    source, frame, _ = _keys(batch)
    return np.flatnonzero(np.append(True, (source[1:] != source[:-1]) | (frame[1:] != frame[:-1])))


def _in_whole_frames(batches: Iterable["pa.RecordBatch"]) -> Iterator["pa.RecordBatch"]:
    """The same rows, cut so that no frame lies in two batches."""
    held = _joined([], FRAME_COLUMNS)
    for batch in filter(len, batches):
        held = _joined([held, batch], FRAME_COLUMNS)
        if last_start := int(_frame_starts(held)[-1]):
            yield held.slice(0, last_start)
            held = held.slice(last_start)
    if len(held):
        yield held


def _joined(batches: Iterable["pa.RecordBatch"], columns: Sequence[str]) -> "pa.RecordBatch":
    import pyarrow as pa

    layout = schema(columns)
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in layout], schema=layout)
    return pa.concat_batches([empty, *batches])
