"""What every reader does last: checking its arrays and making `Labels` of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels, Visibility
from alula.core.skeleton import Skeleton


def assemble(
    skeleton: Skeleton,
    images: list[ImageRef],
    image_index: ArrayLike,
    keypoints: ArrayLike,
    visibility: ArrayLike | None = None,
    boxes: ArrayLike | None = None,
    confidence: ArrayLike | None = None,
    extras: Mapping[str, Any] | None = None,
) -> Labels:
    """Labels in which a keypoint has a position exactly when its visibility says so."""
    index = np.asarray(image_index, dtype=int)
    points = np.array(keypoints, dtype=float).reshape(len(index), len(skeleton), 2)
    states = np.full(points.shape[:2], Visibility.VISIBLE, dtype=np.int8)
    if visibility is not None:
        states[:] = np.reshape(visibility, states.shape)
    states[~np.isfinite(points).all(-1) & (states != Visibility.HIDDEN)] = Visibility.UNLABELLED
    missing = (states == Visibility.UNLABELLED) | (states == Visibility.HIDDEN)
    points[missing] = np.nan
    return Labels(
        skeleton,
        images,
        index,
        points,
        states,
        np.full((len(index), 4), np.nan) if boxes is None else np.array(boxes, dtype=float).reshape(-1, 4),
        None if confidence is None else np.where(missing, 0.0, np.array(confidence, float).reshape(states.shape)),
        {name: np.asarray(column) for name, column in (extras or {}).items()},
    )


def corner_boxes(boxes: ArrayLike) -> np.ndarray:
    """(N, 4) corners from x, y, width, height. A box without an area is missing."""
    corner, size = np.split(np.array(boxes, dtype=float).reshape(-1, 4), 2, axis=1)
    return np.where((size > 0).any(1, keepdims=True), np.hstack([corner, corner + size]), np.nan)


def track_columns(names: Sequence[str], numbers: ArrayLike) -> dict[str, np.ndarray]:
    """The `track` and `track_name` extras, from each animal's place in `names`, or -1 without an identity."""
    track = np.asarray(numbers, dtype=int)
    return {"track": track, "track_name": np.array([*names, ""])[track]} if names else {}


def unnamed_skeleton(count: int, skeleton: Skeleton | None, source: Path) -> Skeleton:
    """The user's skeleton for a file that only counts its keypoints."""
    if skeleton is None:
        raise AlulaError(f"{source}: does not name its {count} keypoints; name them with --skeleton")
    if len(skeleton) != count:
        raise AlulaError(f"{source}: has {count} keypoints, but the skeleton has {len(skeleton)}")
    return skeleton
