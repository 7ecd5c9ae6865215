"""The folder that `alula triangulate` writes: `world.csv`, and in `world.json` how it was made."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pydantic import BaseModel

from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.core.settings import read_settings, validate
from alula.core.skeleton import Skeleton, skeleton_for
from alula.core.world import WorldPoses, world_poses
from alula.formats.cameras import Lens, Triple
from alula.formats.delimited import as_text, find_columns, from_text, read_columns

WORLD, WORLD_RECORD = "world.csv", "world.json"
WORLD_COLUMNS = ("frame", "time", "track", "keypoint", "x", "y", "z", "error_px", "views")

_TYPES = {"frame": pa.int64(), "track": pa.int64(), "views": pa.int64(), "keypoint": pa.string()}
_SCHEMA = pa.schema([(name, _TYPES.get(name, pa.float64())) for name in WORLD_COLUMNS])
_REQUIRED = ("frame", "track", "keypoint", "x", "y", "z")


class CameraRecord(Lens):
    """A camera, and how it fared."""

    rotation: tuple[Triple, Triple, Triple]
    input: str
    offset_s: float  # added to its times, to get those of the table
    left_out: bool = False
    error_px: float | None = None  # the mean where it agreed; for one left out, the median distance from the others
    agreed: float | None = None  # the share of its matched keypoints that went into a 3D point


class WorldRecord(BaseModel):
    format: Literal[1] = 1
    skeleton: Skeleton
    unit: str = ""
    cameras: list[CameraRecord] = []
    max_error_px: float | None = None
    timed: bool = True  # if not, offsets are in seconds at an assumed 30 frames a second
    poses: int = 0
    tracks: int = 0
    placed: float = 0  # the share of the poses' keypoints that have a position


@dataclass(frozen=True)
class World:
    """The results of `triangulate`. `load_world` makes one.

    Attributes:
        path: Its `world.csv`.
        record: The `skeleton`, the `unit`, and in `cameras` each one's `offset_s`, `error_px` and `left_out`.
    """

    path: Path
    record: WorldRecord

    @property
    def cameras(self) -> list[Camera]:
        """Those that were used."""
        return [each.camera(np.array(each.rotation)) for each in self.record.cameras if not each.left_out]

    def load_poses(self) -> WorldPoses:
        """All poses as arrays: `xyz`, `error_px`, `views`, `frame`, `time` and `track`."""
        return self._joined(list(self.iter_poses()))

    def sample(self, most: int) -> tuple[WorldPoses, int]:
        """About `most` poses at the most, from every so many frames; and that number of frames."""
        pieces: list[WorldPoses] = []
        stride, start = 1, None
        for piece in self.iter_poses():
            start = piece.frame[0] if start is None else start
            pieces.append(piece.select((piece.frame - start) % stride == 0))
            while sum(map(len, pieces)) > most and stride <= piece.frame[-1] - start:
                stride *= 2
                pieces = [each.select((each.frame - start) % stride == 0) for each in pieces]
        return self._joined(pieces), stride

    def _joined(self, pieces: list[WorldPoses]) -> WorldPoses:
        if not pieces:
            raise AlulaError(f"{self.path}: has no rows below its header")
        columns = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in pieces[0].columns()}
        return WorldPoses(skeleton=self.record.skeleton, **columns)

    def iter_poses(self) -> Iterator[WorldPoses]:
        """The poses in pieces of whole frames, for tables too large to load."""
        held = pd.DataFrame()
        for batch in read_columns(self.path, _SCHEMA, _REQUIRED):
            rows = pd.concat([held, batch.to_pandas()]) if len(held) else batch.to_pandas()
            if rows[["frame", "track", "keypoint"]].isna().any(axis=None):
                raise AlulaError(f"{self.path}: has a row without a frame, a track or a keypoint")
            if not rows["frame"].is_monotonic_increasing:
                raise AlulaError(f"{self.path}: its rows are out of order; sort them by frame")
            is_last = rows["frame"] == rows["frame"].max()  # that frame may go on in the next batch
            held = rows[is_last]
            if not is_last.all():
                yield self._poses(rows[~is_last])
        if len(held):
            yield self._poses(held)

    def _poses(self, rows: pd.DataFrame) -> WorldPoses:
        skeleton = self.record.skeleton
        codes, names = pd.factorize(rows["keypoint"])
        places = skeleton.indices(from_text(name.strip()) for name in names)
        if (places < 0).any():
            raise AlulaError(f"{self.path}: {names[places.argmin()]} is not among the keypoints in {WORLD_RECORD}")
        pose = rows.groupby(["frame", "track"]).ngroup().to_numpy()
        if np.bincount(pose * len(skeleton) + places[codes]).max() > 1:
            raise AlulaError(f"{self.path}: has two rows for one keypoint of a track in a frame")
        first = rows.iloc[np.unique(pose, return_index=True)[1]]
        values = np.full((len(first), len(skeleton), 5), np.nan)
        values[pose, places[codes]] = rows[["x", "y", "z", "error_px", "views"]].to_numpy(float)
        return world_poses(
            skeleton,
            np.where(np.isfinite(values[..., :3]).all(-1, keepdims=True), values[..., :3], np.nan),
            error_px=values[..., 3],
            views=np.nan_to_num(values[..., 4]).astype(int),
            source=np.full(len(first), self.path.name, object),
            **{name: first[name].to_numpy() for name in ("frame", "time", "track")},
        )


def is_world(path: str | Path) -> bool:
    """Whether this is a `world.csv`, or the folder of one."""
    table = _table_path(Path(path))
    return table.name == WORLD and table.is_file() and bool(find_columns(table, _REQUIRED))


def load_world(path: str | Path) -> World:
    """Open what `alula triangulate` wrote. The table is read when it is asked for.

    Args:
        path: The folder, or its `world.csv`. Without `world.json` beside it, the cameras and the unit are unknown.

    Raises:
        AlulaError: If there is no such table, or it is damaged.
    """
    table = _table_path(Path(path))
    if not table.is_file():
        raise AlulaError(f"{path}: is neither a {WORLD} nor the folder of one; `alula triangulate` writes it")
    if (record := table.with_name(WORLD_RECORD)).is_file():
        return World(table, validate(WorldRecord, read_settings(record), record))
    names: dict[str, None] = {}
    for batch in read_columns(table, _SCHEMA, _REQUIRED):
        names |= dict.fromkeys(from_text(name.strip()) for name in batch["keypoint"].drop_null().unique().to_pylist())
    if not names:
        raise AlulaError(f"{table}: names no keypoint below its header")
    return World(table, WorldRecord(skeleton=skeleton_for(list(names), table)))


def write_world(path: Path, pieces: Iterable[WorldPoses]) -> None:
    """A row for each keypoint of each pose, also an empty one."""
    options = pyarrow.csv.WriteOptions(include_header=False)
    with path.open("wb") as file:
        file.write(f"{','.join(WORLD_COLUMNS)}\n".encode())
        for poses in pieces:
            names = pa.array([as_text(name) for name in poses.skeleton.names])
            columns = [
                *(np.repeat(column, len(names)) for column in (poses.frame, poses.time.round(6), poses.track)),
                names.take(np.tile(np.arange(len(names)), len(poses))),
                *poses.xyz.reshape(-1, 3).T.round(6),
                poses.error_px.ravel().round(2),
                poses.views.ravel(),
            ]
            table = pa.table([pa.array(column, from_pandas=True) for column in columns], WORLD_COLUMNS)
            pyarrow.csv.write_csv(table, file, options)


def _table_path(path: Path) -> Path:
    return path / WORLD if path.is_dir() else path
