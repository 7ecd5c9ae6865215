"""Noticing movement that no tracked animal explains, so that the detector looks only where it must."""

import cv2
import numpy as np

from alula.detection.exposure import contrast_gain
from alula.tracking.settings import in_frames

_MAX_CELLS = 320  # cells along the longer side, at most
_MIN_CHANGE = 16  # grey levels, or fewer in the dark
_MIN_PATCH = 6  # cells
_CAMERA_MOVES_FROM = 0.2  # with more of the picture changing, it is the camera that moves
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.07, 8.53  # for which a place that moved in vain is ignored
_ANIMAL_MARGIN, _IGNORED_MARGIN = 0.15, 0.25  # of a box's size


class MotionMap:
    """Frame differences on a small grey copy. Areas that keep moving without an animal, such as leaves, are ignored."""

    def __init__(self, image: np.ndarray, bounds: np.ndarray, fps: float) -> None:
        self._step = -(-max(image.shape[:2]) // _MAX_CELLS)
        self._before = self._now = self._scene = self._shrink(image)
        self._pause = np.full(self._now.shape, in_frames(_FIRST_PAUSE_S, fps))
        self._longest_pause = in_frames(_LONGEST_PAUSE_S, fps)
        self._ignored_until = np.zeros(self._now.shape, int)
        self._clock, self._min_change = 0, _MIN_CHANGE
        self._camera_step: np.ndarray | None = None
        self._searched = np.zeros(self._now.shape, np.uint8)
        self._searched[self._cells(bounds, 0)] = 1

    def carry(self, camera_step: np.ndarray) -> None:
        """Allow for the camera's motion into the next frame."""
        self._camera_step = camera_step[:2] / [1, 1, self._step]

    def update(self, image: np.ndarray) -> None:
        self._before, self._now = self._now, self._shrink(image)
        if self._camera_step is not None:  # what has just come into view counts as unchanged
            size, now = self._now.shape[::-1], self._now.copy()
            self._before = cv2.warpAffine(self._before, self._camera_step, size, now, borderMode=cv2.BORDER_TRANSPARENT)
            self._camera_step = None
        self._clock += 1

    def remember_scene(self) -> None:
        self._scene, self._min_change = self._now, round(_MIN_CHANGE / contrast_gain(self._now))

    def scene_changed(self) -> bool:
        """Whether anything has changed since `remember_scene`."""
        return cv2.countNonZero(self._changes(self._scene, [])) >= _MIN_PATCH

    def largest_change(self, known: list[np.ndarray]) -> np.ndarray | None:
        """The box of the largest patch outside the `known` boxes that changed in this frame."""
        changes = self._changes(self._before, known)
        if not _MIN_PATCH <= cv2.countNonZero(changes) <= _CAMERA_MOVES_FROM * changes.size:
            return None
        changes[self._ignored_until > self._clock] = 0
        joined = cv2.morphologyEx(changes, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        patches = cv2.connectedComponentsWithStats(joined)[2][1:]
        if not len(patches) or patches[:, cv2.CC_STAT_AREA].max() < _MIN_PATCH:
            return None
        x, y, width, height, _ = patches[patches[:, cv2.CC_STAT_AREA].argmax()]
        return np.array([x, y, x + width, y + height], float) * self._step

    def ignore(self, box: np.ndarray) -> None:
        """Ignore this place for a while, twice as long as the last time."""
        cells = self._cells(box, _IGNORED_MARGIN)
        self._ignored_until[cells] = self._clock + self._pause[cells]
        self._pause[cells] = np.minimum(2 * self._pause[cells], self._longest_pause)

    def _shrink(self, image: np.ndarray) -> np.ndarray:
        height, width = (max(side // self._step, 1) for side in image.shape[:2])
        return cv2.cvtColor(cv2.resize(image, (width, height)), cv2.COLOR_RGB2GRAY)

    def _changes(self, earlier: np.ndarray, known: list[np.ndarray]) -> np.ndarray:
        changes = (cv2.absdiff(self._now, earlier) > self._min_change) & self._searched
        for box in known:
            changes[self._cells(box, _ANIMAL_MARGIN)] = 0
        return changes

    def _cells(self, box: np.ndarray, margin: float) -> tuple[slice, slice]:
        pad = margin * (box[2:] - box[:2]).max() + self._step
        x1, y1, x2, y2 = (max(round(value / self._step), 0) for value in (*(box[:2] - pad), *(box[2:] + pad)))
        return slice(y1, y2), slice(x1, x2)
