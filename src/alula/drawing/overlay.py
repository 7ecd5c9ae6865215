"""Skeletons drawn over an image."""

from collections.abc import Sequence

import cv2
import numpy as np

from alula.core.boxes import box_sizes, boxes_around
from alula.core.poses import SEEN, Poses
from alula.core.skeleton import Skeleton
from alula.drawing.colours import INK, SIDES, TRACKS, Colour, edge_sides, keypoint_sides

_SHIFT = 4  # OpenCV draws between pixels in fixed point
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_poses(image: np.ndarray, poses: Poses, tracks: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
    """A copy of an RGB image with each animal's seen points: left blue, right orange. `tracks` adds numbered boxes."""
    canvas = image.copy()
    seen = np.where((poses.confidence >= SEEN)[..., None], poses.keypoints, np.nan)
    boxes = np.where(np.isnan(poses.boxes), boxes_around(seen), poses.boxes)
    for row, box in enumerate(boxes):
        if not np.isfinite(box).all():
            continue
        stroke = stroke_for(min(box_sizes(box).max(), max(image.shape)))
        if tracks is not None:
            _draw_track(canvas, box, int(tracks[row]), stroke)
        draw_skeleton(canvas, seen[row], poses.skeleton, stroke)
    return canvas


def stroke_for(size: float) -> float:
    """A line width in pixels that suits an animal `size` pixels across."""
    return max((size / 70) ** 0.65, 0.7)


def draw_skeleton(
    canvas: np.ndarray, points: np.ndarray, skeleton: Skeleton, stroke: float, colour: Colour | None = None
) -> None:
    """Draw one animal's (K, 2) points in place, coloured by side unless `colour` is given. NaN is left out."""
    known = np.isfinite(points).all(-1)
    palette = SIDES if colour is None else (colour,) * len(SIDES)
    edges = skeleton.edge_indices
    drawn = known[edges].all(-1)
    segments, sides = points[edges[drawn]], edge_sides(skeleton)[drawn]
    if stroke >= 1:  # a dark edge keeps white lines clear of a white sky, but would bury a tiny animal
        draw_lines(canvas, segments, INK, stroke + 1.5)
    for side, side_colour in enumerate(palette):
        draw_lines(canvas, segments[sides == side], side_colour, stroke)
    for centre, side in zip(_fixed(points[known]).tolist(), keypoint_sides(skeleton)[known], strict=True):
        for radius, fill in ((stroke * 1.4 + 0.8, INK), (stroke * 1.4, palette[side])):
            cv2.circle(canvas, centre, round(radius * 2**_SHIFT), fill, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def draw_lines(canvas: np.ndarray, segments: np.ndarray, colour: Colour, width: float = 1) -> None:
    """Draw (L, 2, 2) segments in place, bar those with a missing end.

    They are filled shapes, because OpenCV's lines have whole widths, which would flicker as an animal changes size.
    """
    start, end = segments[np.isfinite(segments).all((1, 2))].swapaxes(0, 1)
    across = (end - start)[:, ::-1] * [1, -1]
    across = across * max(width - 1, 0) / 2 / np.linalg.norm(across, axis=1, keepdims=True).clip(1e-9)
    for corners in _fixed(np.stack([start + across, end + across, end - across, start - across], axis=1)):
        cv2.fillConvexPoly(canvas, corners, colour, cv2.LINE_AA, _SHIFT)


def draw_text(
    canvas: np.ndarray, text: str, corner: Sequence[float], height: int, colour: Colour, background: Colour
) -> None:
    """Write on a filled tag whose bottom-left corner is `corner`, moved inside the canvas if need be."""
    scale, weight, pad = cv2.getFontScaleFromHeight(_FONT, height), 1 + height // 20, height // 3
    width = cv2.getTextSize(text, _FONT, scale, weight)[0][0] + 2 * pad
    x = int(max(min(corner[0], canvas.shape[1] - width), 0))
    y = int(min(max(corner[1], height + 2 * pad), canvas.shape[0]))
    cv2.rectangle(canvas, (x, y - height - 2 * pad), (x + width, y), background, cv2.FILLED)
    cv2.putText(canvas, text, (x + pad, y - pad - height // 8), _FONT, scale, colour, weight, cv2.LINE_AA)


def _draw_track(canvas: np.ndarray, box: np.ndarray, track: int, stroke: float) -> None:
    """Corner brackets, which hide less than a whole box, and the track's number."""
    colour = TRACKS[track % len(TRACKS)]
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    arms = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * box_sizes(box).min() * 0.15
    for axis in np.eye(2):
        draw_lines(canvas, np.stack([corners, corners + arms * axis], axis=1), colour, stroke * 0.8)
    draw_text(canvas, str(track), box[:2].tolist(), max(round(max(canvas.shape) / 80), 11), INK, colour)


def _fixed(points: np.ndarray) -> np.ndarray:
    return (points.clip(-30_000, 30_000) * 2**_SHIFT).round().astype(np.int32)
