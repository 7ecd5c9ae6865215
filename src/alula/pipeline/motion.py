"""Noticing movement that no tracked animal explains, so that the detector looks only where it must."""

import cv2
import numpy as np

_WIDTH = 320  # cells along the longer side, at most
_CHANGE = 16  # grey levels
_SMALLEST = 6  # cells
_SHAKE = 0.2  # with more of the picture changing, it is the camera that moves
_PAUSE, _LONGEST_PAUSE = 2, 256  # frames


class Motion:
    """Frame differences on a small grey copy. Places that move in vain, like leaves, are heeded less and less."""

    def __init__(self, image: np.ndarray, bounds: np.ndarray) -> None:
        self._step = -(-max(image.shape[:2]) // _WIDTH)
        self._before = self._now = self._marked = self._shrink(image)
        self._pause = np.full(self._now.shape, _PAUSE)
        self._muted_until = np.zeros(self._now.shape, int)
        self._clock = 0
        self._marked_boxes: list[np.ndarray] = []
        self._heeded = np.zeros(self._now.shape, np.uint8)
        self._heeded[self._cells(bounds, 0)] = 1

    def update(self, image: np.ndarray) -> None:
        self._before, self._now = self._now, self._shrink(image)
        self._clock += 1

    def mark(self, known: list[np.ndarray]) -> None:
        """Remember the scene as it is now, with animals in the `known` boxes."""
        self._marked, self._marked_boxes = self._now, known

    def differs_from_mark(self, known: list[np.ndarray]) -> bool:
        """Whether anything outside the `known` boxes has changed since `mark`."""
        return cv2.countNonZero(self._changes(self._marked, [*known, *self._marked_boxes])) >= _SMALLEST

    def largest(self, known: list[np.ndarray]) -> np.ndarray | None:
        """The box of the largest patch outside the `known` boxes that changed in this frame."""
        changes = self._changes(self._before, known)
        if not _SMALLEST <= cv2.countNonZero(changes) <= _SHAKE * changes.size:
            return None
        changes[self._muted_until > self._clock] = 0
        joined = cv2.morphologyEx(changes, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        patches = cv2.connectedComponentsWithStats(joined)[2][1:]
        if not len(patches) or patches[:, cv2.CC_STAT_AREA].max() < _SMALLEST:
            return None
        x, y, width, height, _ = patches[patches[:, cv2.CC_STAT_AREA].argmax()]
        return np.array([x, y, x + width, y + height], float) * self._step

    def mute(self, box: np.ndarray) -> None:
        """Ignore this place for a while, twice as long as the last time."""
        cells = self._cells(box, 0.25)
        self._muted_until[cells] = self._clock + self._pause[cells]
        self._pause[cells] = np.minimum(2 * self._pause[cells], _LONGEST_PAUSE)

    def _shrink(self, image: np.ndarray) -> np.ndarray:
        height, width = (max(side // self._step, 1) for side in image.shape[:2])
        return cv2.cvtColor(cv2.resize(image, (width, height)), cv2.COLOR_RGB2GRAY)

    def _changes(self, earlier: np.ndarray, known: list[np.ndarray]) -> np.ndarray:
        changes = (cv2.absdiff(self._now, earlier) > _CHANGE) & self._heeded
        for box in known:
            changes[self._cells(box, 0.15)] = 0
        return changes

    def _cells(self, box: np.ndarray, margin: float) -> tuple[slice, slice]:
        pad = margin * (box[2:] - box[:2]).max() + self._step
        x1, y1, x2, y2 = (max(round(value / self._step), 0) for value in (*(box[:2] - pad), *(box[2:] + pad)))
        return slice(y1, y2), slice(x1, x2)
