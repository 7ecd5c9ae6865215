"""Reading a whole run at the speed of the CSV parser, for as long as its tables are as Alula wrote them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from alula.core.errors import AlulaError
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats.delimited import as_text, read_columns
from alula.formats.run import FRAMES, POSES, Run
from alula.formats.run.reading import gather, with_added, with_boxes
from alula.formats.run.rows import FRAME_COLUMNS, KEY_COLUMNS, POSE_COLUMNS, REVIEW_COLUMNS, schema, texts

_BLOCK = 1 << 21
_LONGEST_HEADER = 1 << 10


def quick_animals(run: Run) -> Iterator[Poses]:
    """As `Run.iter_animals`, in larger pieces, and with the link confidences as predicted."""
    pieces = _poses(run.folder / POSES, run.skeleton)
    if not run.corrections:
        yield from with_boxes(pieces, predicted_frames(run))
        return
    added, sources_so_far = run.corrections.added(run.skeleton), set()
    for piece in with_added(with_boxes(pieces, predicted_frames(run)), added):
        sources_so_far.update(piece.source.tolist())
        if len(corrected := run.corrections.apply_to_part(piece)):
            yield corrected
    if len(rest := run.corrections.apply(added.select(source=set(added.source) - sources_so_far))):
        yield rest


def predicted_frames(run: Run) -> Iterator[pa.RecordBatch]:
    """The frames table without corrections, in pieces."""
    path = run.folder / FRAMES
    return _batches(path, FRAME_COLUMNS, KEY_COLUMNS) if path.is_file() else iter(())


def _poses(path: Path, skeleton: Skeleton) -> Iterator[Poses]:
    count, rest = len(skeleton), list[pa.RecordBatch]()
    names = pa.array([as_text(name) for name in skeleton.names])
    for batch in _batches(path, POSE_COLUMNS + REVIEW_COLUMNS, POSE_COLUMNS):
        batch = pa.concat_batches([*rest, batch])
        whole = len(batch) - len(batch) % count
        batch, rest = batch.slice(0, whole), [batch.slice(whole)]
        if whole:
            animal, keypoint = np.divmod(np.arange(whole), count)
            is_plain = batch["keypoint"].equals(names.take(keypoint))
            if not is_plain and (texts(batch["keypoint"]) != np.array(skeleton.names, object)[keypoint]).any():
                raise AlulaError(f"{path}: its rows were sorted or removed since Alula wrote it")
            yield gather(batch, animal, keypoint, skeleton, path)


def _batches(path: Path, columns: Sequence[str], required: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """From the first cell that is not plain, such as one that a spreadsheet wrote, `read_columns` takes over."""
    layout, done = schema(columns), 0
    with path.open("rb") as file:
        header = file.readline(_LONGEST_HEADER).decode("ascii", "replace").rstrip("\r\n").split(",")
    if header == list(columns[: len(header)]) and set(required) <= set(header):
        with suppress(pa.ArrowInvalid), pa.OSFile(str(path)) as file:
            for batch in pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(block_size=_BLOCK, use_threads=False),
                pyarrow.csv.ParseOptions(newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=layout,
                    include_columns=list(columns),
                    include_missing_columns=True,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ):
                if batch["source"].null_count:
                    break
                yield batch
                done += len(batch)
            else:
                return
    for batch in read_columns(path, layout, required):
        if done < len(batch):
            yield batch.slice(done)
        done = max(done - len(batch), 0)
