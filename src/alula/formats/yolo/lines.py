"""The lines of YOLO's text files: class, box and keypoints, and for a prediction perhaps a score and a track."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import boxes_from
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels, stated_sizes
from alula.core.poses import NO_TRACK, PlacedBy, Visibility
from alula.core.skeleton import Skeleton
from alula.formats.assemble import assemble
from alula.formats.text import numbered_lines, parse_numbers
from alula.formats.yolo import require_sizes

BEFORE_KEYPOINTS = 5  # the class and the box
MOST_AFTER_KEYPOINTS = 2


def read_poses(files: Sequence[Path], images: list[ImageRef], skeleton: Skeleton, depth: int) -> Labels:
    """The animals in each image's text file, if it has one. Images need sizes. A keypoint has `depth` numbers."""
    require_sizes(images)
    width = BEFORE_KEYPOINTS + len(skeleton) * depth
    lines = [(place, line) for place, file in enumerate(files) for line in _read_lines(file, width)]
    index = np.array([place for place, _ in lines], dtype=int)
    values = np.array([line for _, line in lines]).reshape(-1, width + MOST_AFTER_KEYPOINTS)
    sizes = stated_sizes(images)[index]
    points = values[:, BEFORE_KEYPOINTS:width].reshape(-1, len(skeleton), depth)
    flags = points[..., 2] if depth == 3 else 2.0 * (points >= 0).all(-1)
    predicted = bool((flags % 1 > 0).any() or np.isfinite(values[:, width]).any())
    scored = predicted and depth == 3 and not (flags == 2).any()
    visibility = np.select([(flags == 1) & (not scored), flags > 0], [Visibility.OCCLUDED, Visibility.VISIBLE], 0)
    if predicted or depth == 2:  # Ultralytics has long saved a point of confidence below 0.5 at the origin
        visibility[(points[..., :2] == 0).all(-1)] = Visibility.UNLABELLED
    columns: dict[str, Any] = {"category_id": values[:, 0].astype(int) + 1}
    if predicted:
        columns |= _scores_and_tracks(values[:, width], values[:, width + 1])
        columns["placed_by"] = np.full(flags.shape, PlacedBy.MODEL)
    boxes = boxes_from(values[:, 1:3] * sizes, values[:, 3:5] * sizes)
    keypoints = points[..., :2] * sizes[:, None]
    return assemble(skeleton, images, index, keypoints, visibility, boxes, flags if scored else None, **columns)


def _scores_and_tracks(first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """`save_conf` adds a score, and tracking then adds a number from 1 up. Either may be absent."""
    given = first[np.isfinite(first)]
    if np.isnan(second).all() and ((given >= 1) & (given % 1 == 0)).all():
        return {"track": np.nan_to_num(first, nan=NO_TRACK)}
    return {"score": first, "track": np.nan_to_num(second, nan=NO_TRACK)}


def _read_lines(path: Path, width: int) -> list[list[float]]:
    """Each line's numbers, with NaN for those after the keypoints that it lacks."""
    lines = []
    for number, line in numbered_lines(path) if path.is_file() else []:
        values = parse_numbers(line.split(), path, number)
        if not width <= len(values) <= width + MOST_AFTER_KEYPOINTS:
            raise AlulaError(f"{path}, line {number}: has {len(values)} numbers, but its keypoints need {width}")
        if max(values[1:BEFORE_KEYPOINTS]) > 2:
            raise AlulaError(f"{path}, line {number}: the box must be in shares of the image's size, not in pixels")
        lines.append(values + [np.nan] * (width + MOST_AFTER_KEYPOINTS - len(values)))
    return lines
