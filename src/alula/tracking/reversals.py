"""Catching poses that take an animal's tail for its head.

A pose network sees one frame, and can be sure of a pose that lies back to front. But no animal turns end for end
while both of its ends stay where they were.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from alula.core.boxes import box_sizes
from alula.core.poses import SEEN, Poses
from alula.core.skeleton import Skeleton

_CLEAR_CONFIDENCE, _CLEAR_SHARE, _CLEAR_PIXELS = 0.5, 0.15, 12  # of both ends; their distance, of the box and at least
_SAME_WAY = 0.5  # the cosine between two directions
_LONGEST_GAP_S = 0.5  # between two poses that are compared
_MAX_LEAD_S = 3.0  # for so long, at most, earlier poses outvote later ones
_PATCH, _SEARCHED = 16, 36  # cells across an end of the animal, and across where that is looked for
_BODY_CELLS = 32
_SAME_PICTURE = 0.8  # correlation


@dataclass
class _Direction:
    """An animal's last pose with a clear front and tail."""

    frame: int
    image: np.ndarray
    ends: np.ndarray  # (2, 2) the front, then the tail
    lead_s: float = 0.0  # by how much longer the trusted direction has been seen than its reverse
    is_reversed: bool = False


class ReversalCheck:
    """Lowers the confidence of poses that lie back to front, so that their body's keypoints do not count as seen.

    Of the two directions, the one that has been seen for longer is trusted. Wings keep their confidence.
    """

    def __init__(self, skeleton: Skeleton, fps: float) -> None:
        self._ends, self._body = (skeleton.role("front"), skeleton.role("tail")), ~skeleton.wing_mask
        self._fps = fps
        self._directions: dict[int, _Direction] = {}

    def apply(self, poses: Poses, image: np.ndarray, frame: int) -> None:
        """Change the `poses` of the next frame in place."""
        if not all(map(len, self._ends)):
            return
        oldest = frame - _LONGEST_GAP_S * self._fps
        self._directions = {track: each for track, each in self._directions.items() if each.frame >= oldest}
        rows = np.arange(len(poses))[:, None]
        surest = np.column_stack([role[poses.confidence[:, role].argmax(1)] for role in self._ends])
        ends, confidence = poses.keypoints[rows, surest], poses.confidence[rows, surest].min(1)
        shortest = np.maximum(_CLEAR_SHARE * box_sizes(poses.boxes).max(1), _CLEAR_PIXELS)
        is_clear = (confidence >= _CLEAR_CONFIDENCE) & (np.hypot(*(ends[:, 0] - ends[:, 1]).T) >= shortest)
        for row, track in enumerate(poses.track.tolist()):
            if is_clear[row]:
                self._directions[track] = self._judge(self._directions.get(track), _Direction(frame, image, ends[row]))
            if track in self._directions and self._directions[track].is_reversed:
                poses.confidence[row, self._body] *= 0.9 * SEEN

    def _judge(self, before: _Direction | None, now: _Direction) -> _Direction:
        """`now`, with the votes of the earlier poses unless the animal has really turned."""
        if before is not None:
            old, new = (np.subtract(*each.ends) for each in (before, now))
            cosine = old @ new / (np.hypot(*old) * np.hypot(*new))
            if cosine > _SAME_WAY:
                now.lead_s, now.is_reversed = before.lead_s, before.is_reversed
            elif cosine < -_SAME_WAY and _ends_stayed(before, now):
                now.lead_s, now.is_reversed = before.lead_s, not before.is_reversed
        now.lead_s = min(now.lead_s + (-1 if now.is_reversed else 1) / self._fps, _MAX_LEAD_S)
        if now.lead_s < 0:
            now.lead_s, now.is_reversed = 0.0, False
        return now


def _ends_stayed(before: _Direction, now: _Direction) -> bool:
    """Whether the picture shows the earlier front where the tail now is, and the earlier tail where the front is."""
    cell = float(np.hypot(*np.subtract(*before.ends))) / _BODY_CELLS
    for old, new in zip(before.ends, now.ends[::-1], strict=True):
        patch, searched = _around(before.image, old, _PATCH, cell), _around(now.image, new, _SEARCHED, cell)
        if cv2.matchTemplate(searched, patch, cv2.TM_CCOEFF_NORMED).max() < _SAME_PICTURE:
            return False
    return True


def _around(image: np.ndarray, point: np.ndarray, cells: int, cell: float) -> np.ndarray:
    side = round(cells * cell)
    patch = cv2.getRectSubPix(image, (side, side), point.tolist())
    return cv2.resize(patch, (cells, cells), interpolation=cv2.INTER_AREA)
