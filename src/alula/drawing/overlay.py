"""Skeletons drawn over an image."""

from collections.abc import Sequence

import cv2
import numpy as np

from alula.core.boxes import box_sizes, boxes_around
from alula.core.poses import NO_TRACK, SEEN, Poses, State
from alula.core.skeleton import Skeleton
from alula.drawing.colours import CORRECTED, INK, SIDES, TRACKS, Colour, corrected_points, edge_sides, keypoint_sides
from alula.drawing.lettering import can_write, text_mask

_SHIFT = 4  # OpenCV draws between pixels in fixed point
_MAX_NAME_LENGTH = 24


def draw_poses(image: np.ndarray, poses: Poses, tracks: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
    """Draw skeletons over a photo or frame: the animal's left in blue, its right in orange.

    Points that were not seen are left out. Those that a person corrected are squares with a green edge.

    Args:
        image: An (H, W, 3) array of 8-bit RGB. It is not changed.
        poses: The predictions or labels of this image.
        tracks: A number for each pose. Each box is then marked, and tagged with the pose's `track_name`, or with the
            number if there is no name or the font lacks its letters.

    Returns:
        A copy of the image with the drawing.
    """
    canvas = image.copy()
    state, corrected = poses.state, corrected_points(poses)
    shown = (state == State.SEEN) | ((state == State.FILLED) & (poses.confidence >= SEEN))
    points = np.where(shown[..., None], poses.keypoints, np.nan)
    boxes = np.where(np.isnan(poses.boxes), boxes_around(points), poses.boxes)
    for row, box in enumerate(boxes):
        if not np.isfinite(box).all():
            continue
        stroke = stroke_for(min(box_sizes(box).max(), max(image.shape)))
        if tracks is not None:
            _draw_track(canvas, box, int(tracks[row]), poses.track_name[row], stroke)
        draw_skeleton(canvas, points[row], poses.skeleton, stroke)
        _draw_corrections(canvas, np.where(corrected[row, :, None], points[row], np.nan), poses.skeleton, stroke)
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
    ink = text_mask(text, height)[: canvas.shape[0], : canvas.shape[1], None] / 255
    tag_height, tag_width = ink.shape[:2]
    left = int(np.clip(corner[0], 0, canvas.shape[1] - tag_width))
    top = int(np.clip(corner[1] - tag_height, 0, canvas.shape[0] - tag_height))
    canvas[top : top + tag_height, left : left + tag_width] = (ink * colour + (1 - ink) * background).round()


def _draw_corrections(canvas: np.ndarray, points: np.ndarray, skeleton: Skeleton, stroke: float) -> None:
    """A square over each of the (K, 2) points that is not NaN."""
    known = np.isfinite(points).all(-1)
    inner = stroke * 1.2 + 0.5
    for point, side in zip(points[known], keypoint_sides(skeleton)[known], strict=True):
        for half_side, fill in ((inner * 1.5 + 2, INK), (inner * 1.5 + 1, CORRECTED), (inner, SIDES[side])):
            first, last = _fixed(np.array([point - half_side, point + half_side])).tolist()
            cv2.rectangle(canvas, first, last, fill, cv2.FILLED, cv2.LINE_8, _SHIFT)


def _draw_track(canvas: np.ndarray, box: np.ndarray, track: int, name: str, stroke: float) -> None:
    """Corner brackets, which hide less than a whole box, and the track's name or number."""
    colour = TRACKS[track % len(TRACKS)]
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    arms = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * box_sizes(box).min() * 0.15
    for axis in np.eye(2):
        draw_lines(canvas, np.stack([corners, corners + arms * axis], axis=1), colour, stroke * 0.8)
    if tag := _track_tag(track, name):
        draw_text(canvas, tag, box[:2].tolist(), max(round(max(canvas.shape) / 80), 11), INK, colour)


def _track_tag(track: int, name: str) -> str:
    if len(name) > _MAX_NAME_LENGTH:
        name = name[: _MAX_NAME_LENGTH - 1] + "…"
    if name.strip() and can_write(name):
        return name
    return "" if track == NO_TRACK else str(track)


def _fixed(points: np.ndarray) -> np.ndarray:
    return (points.clip(-30_000, 30_000) * 2**_SHIFT).round().astype(np.int32)
