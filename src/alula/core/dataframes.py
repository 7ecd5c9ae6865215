"""Poses as pandas and xarray hold them."""

from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import NO_TRACK, PLACED_BY_NAMES, STATE_NAMES, Poses, State

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_MAX_ARRAY_BYTES = 8_000_000_000


def to_pandas(poses: Poses) -> "pd.DataFrame":
    import pandas as pd

    def repeated(column: np.ndarray) -> np.ndarray:
        return np.repeat(column, len(poses.skeleton))

    state = poses.state.ravel()
    known = state != State.NONE
    return pd.DataFrame(
        {
            "source": repeated(poses.source),
            "frame": repeated(poses.frame),
            "time": repeated(poses.time),
            "track": pd.Series(repeated(poses.track)).mask(lambda track: track == NO_TRACK),
            "keypoint": np.tile(np.array(poses.skeleton.names, object), len(poses)),
            **dict(zip(("x", "y"), poses.keypoints.reshape(-1, 2).T, strict=True)),
            "confidence": poses.confidence.ravel(),
            "state": pd.Series(np.array(STATE_NAMES, object)[state]).where(known),
            **dict(zip(("x3d", "y3d", "z3d"), poses.xyz.reshape(-1, 3).T, strict=True)),
            "track_name": repeated(poses.track_name),
            "placed_by": pd.Series(np.array(PLACED_BY_NAMES, object)[poses.placed_by.ravel()]).where(known),
        }
    )


def to_xarray(poses: Poses) -> "xr.Dataset":
    """The poses of one video, as a `movement` dataset."""
    import xarray as xr

    if not len(poses):
        raise AlulaError("there are no poses to put into a dataset")
    tracks, first_rows, individual = np.unique(poses.track, return_index=True, return_inverse=True)
    frames, row = np.arange(poses.frame.min(), poses.frame.max() + 1), poses.frame - poses.frame.min()
    if len(np.unique(row * len(tracks) + individual)) < len(poses):
        raise AlulaError(f"{poses.source[0]}: has several animals in a frame, and no tracks to tell them apart")
    shape = (len(frames), 3, len(poses.skeleton), len(tracks))
    if 8 * np.prod(shape, dtype=float) > _MAX_ARRAY_BYTES:
        raise AlulaError(
            f"{poses.source[0]}: {len(frames):,} frames of {len(tracks):,} tracks are past the limit of "
            f"{_MAX_ARRAY_BYTES:,} bytes for one dataset; select fewer"
        )
    values = np.full(shape, np.nan)
    values[row, :, :, individual] = np.dstack([poses.keypoints, poses.confidence]).swapaxes(1, 2)

    time, attributes = frames, dict[str, object](source_software="Alula", ds_type="poses", time_unit="frames")
    if np.isfinite(poses.time).all():
        order = np.argsort(poses.frame, kind="stable")
        time = np.interp(frames, poses.frame[order], poses.time[order])  # a frame without a pose has no time of its own
        attributes["time_unit"] = "seconds"
        if time[-1] > time[0]:
            attributes["fps"] = (len(time) - 1) / float(time[-1] - time[0])
    names = [name or f"track_{track}" for track, name in zip(tracks, poses.track_name[first_rows], strict=True)]
    keypoint_axis, individual_axis = _axis_names()
    return xr.Dataset(
        {
            "position": (("time", "space", keypoint_axis, individual_axis), values[:, :2]),
            "confidence": (("time", keypoint_axis, individual_axis), values[:, 2]),
        },
        {"time": time, "space": ["x", "y"], keypoint_axis: poses.skeleton.names, individual_axis: names},
        attributes,
    )


def _axis_names() -> tuple[str, str]:
    """movement made these singular in 0.17, which needs Python 3.12. The dataset must suit the one installed."""
    try:
        plural = tuple(map(int, version("movement").split(".")[:2])) < (0, 17)
    except PackageNotFoundError:
        plural = False
    return ("keypoints", "individuals") if plural else ("keypoint", "individual")
