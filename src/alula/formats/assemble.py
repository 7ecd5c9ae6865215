"""Making `Labels` from a reader's arrays."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.limits import MAX_KEYPOINTS
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, skeleton_for

MAX_LABEL_BYTES = 2_000_000_000
"""The largest label file, and the largest array in one."""

BOX_SKELETON = Skeleton(names=["centre"])
"""For a file of boxes alone. Its one keypoint is never placed."""

_TYPES = {"track": int, "track_name": object, "score": float, "placed_by": np.int8}


def assemble(
    skeleton: Skeleton,
    images: list[ImageRef],
    image_index: ArrayLike,
    keypoints: ArrayLike,
    visibility: ArrayLike | None = None,
    boxes: ArrayLike | None = None,
    confidence: ArrayLike | None = None,
    **columns: Any,
) -> Labels:
    """Labels in which a keypoint has a position exactly when its visibility says so.

    `columns` are further attributes of `Labels`. Without `confidence`, the points are taken for a person's.
    """
    index = np.asarray(image_index, dtype=int)
    points = np.array(keypoints, dtype=float).reshape(len(index), len(skeleton), 2)
    states = np.full(points.shape[:2], Visibility.VISIBLE, dtype=np.int8)
    if visibility is not None:
        states[:] = np.reshape(visibility, states.shape)
    states[~np.isfinite(points).all(-1) & (states != Visibility.HIDDEN)] = Visibility.UNLABELLED
    missing = (states == Visibility.UNLABELLED) | (states == Visibility.HIDDEN)
    points[missing] = np.nan
    scores = np.full(states.shape, np.nan)
    if confidence is not None and not np.isnan(scores := np.array(confidence, float).reshape(states.shape)).all():
        scores[missing] = 0
    return Labels(
        points,
        scores,
        np.full((len(index), 4), np.nan) if boxes is None else np.array(boxes, dtype=float).reshape(-1, 4),
        skeleton,
        images=images,
        image_index=index,
        visibility=states,
        **{name: np.asarray(column, _TYPES.get(name)) for name, column in columns.items()},
    )


def corner_boxes(boxes: ArrayLike) -> np.ndarray:
    """(N, 4) corners from x, y, width, height. A box without an area is missing."""
    corner, size = np.split(np.array(boxes, dtype=float).reshape(-1, 4), 2, axis=1)
    return np.where((size > 0).any(1, keepdims=True), np.hstack([corner, corner + size]), np.nan)


def track_columns(names: Sequence[str], numbers: ArrayLike) -> dict[str, Any]:
    """The `track` and `track_name` columns, from each animal's place in `names`, or -1 without an identity."""
    track = np.asarray(numbers, dtype=int)
    return {"track": track, "track_name": np.array([*names, ""], object)[track]} if names else {}


def unnamed_skeleton(count: int, skeleton: Skeleton | None, source: Path) -> Skeleton:
    """For a file that only counts its keypoints: the user's skeleton, taken in order, or else numbered names."""
    if count > MAX_KEYPOINTS:
        raise AlulaError(f"{source}: {count:,} keypoints are past the limit of {MAX_KEYPOINTS}")
    if skeleton is not None and len(skeleton) != count:
        raise AlulaError(f"{source}: has {count} keypoints without names, but the skeleton has {len(skeleton)}")
    return skeleton or skeleton_for([f"keypoint_{number}" for number in range(count)], source)


def blank_array(shape: tuple[int, ...], source: Path) -> np.ndarray:
    """NaN, for a reader to fill. A small file can ask for a huge one."""
    check_bytes(8 * math.prod(shape), source)
    return np.full(shape, np.nan)


def check_bytes(size: int, source: Path) -> None:
    if size > MAX_LABEL_BYTES:
        raise AlulaError(f"{source}: needs {size:,} bytes, past the limit of {MAX_LABEL_BYTES:,} for labels")
