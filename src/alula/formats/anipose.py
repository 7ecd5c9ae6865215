"""Anipose's 3D table: a row for each frame of one animal, and six columns for each keypoint."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.core.world import WorldPoses
from alula.formats.assemble import check_bytes
from alula.formats.delimited import as_text
from alula.formats.output import require_new
from alula.formats.world import World, load_world

_FIELDS = ("x", "y", "z", "error", "ncams", "score")
# Anipose stores here how it has turned and moved the calibration's axes. Ours are as they were.
_AXES = {f"M_{row}{column}": int(row == column) for row in range(3) for column in range(3)}
_AXES |= {f"center_{axis}": 0 for axis in range(3)}
_ROWS_AT_ONCE = 10_000


def export_anipose(world: str | Path, out: str | Path) -> list[Path]:
    """Write triangulated poses as Anipose's 3D CSV, which the `movement` package opens. Nothing is replaced.

    Every frame from 0 on has a row. `score` is 1 for a point that the views agree on, and 0 for an empty one.

    Args:
        world: What `alula triangulate` wrote.
        out: A new `.csv` file. Of several tracks, each goes into `NAME_track0.csv` and so on beside it. Or a folder.

    Returns:
        The files that were written.

    Raises:
        AlulaError: If `world` cannot be read, or one of the files exists.
    """
    source, path = load_world(world), Path(out)
    path = path if path.suffix.lower() == ".csv" else path / "pose-3d.csv"
    ends: dict[int, int] = {}
    for poses in source.iter_poses():
        ends |= dict(zip(poses.track.tolist(), poses.frame.tolist(), strict=True))
    if not ends:
        raise AlulaError(f"{source.path}: has no rows below its header")
    # Absences are written out too, so a few late frames of many tracks can ask for a huge output.
    check_bytes(sum(ends.values()) * len(_FIELDS) * len(source.record.skeleton), source.path)
    paths = {track: path.with_stem(f"{path.stem}_track{track}") if len(ends) > 1 else path for track in sorted(ends)}
    for target in paths.values():
        require_new(target)
    with ExitStack() as stack:
        _write(source, {track: stack.enter_context(atomic_write(target)) for track, target in paths.items()})
    return list(paths.values())


def _write(world: World, paths: dict[int, Path]) -> None:
    written = dict.fromkeys(paths, 0)
    for piece in world.iter_poses():
        for track in np.unique(piece.track).tolist():
            poses = piece.select(piece.track == track)
            for start in range(written[track], poses.frame[-1] + 1, _ROWS_AT_ONCE):
                frames = np.arange(start, min(start + _ROWS_AT_ONCE, poses.frame[-1] + 1))
                _table(poses, frames).to_csv(paths[track], mode="a", header=not start, index=False, lineterminator="\n")
            written[track] = poses.frame[-1] + 1


def _table(poses: WorldPoses, frames: np.ndarray) -> pd.DataFrame:
    values = np.dstack([poses.xyz, poses.error_px, poses.views, np.isfinite(poses.xyz[..., 0])]).reshape(len(poses), -1)
    columns = [as_text(f"{name}_{field}") for name in poses.skeleton.names for field in _FIELDS]
    table = pd.DataFrame(values, poses.frame, columns).reindex(frames)
    return pd.concat([table, pd.DataFrame(_AXES | {"fnum": frames}, frames)], axis=1)
