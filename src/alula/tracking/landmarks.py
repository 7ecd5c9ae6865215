"""Places in a video's background, and finding them again in a later frame.

Positions here are pixels of a small grey copy of the frame, and maps between frames are 3x3 matrices.
"""

from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from alula.core.boxes import box_sizes
from alula.core.camera_motion import transformed

FEWEST = 6
"""Landmarks that must agree."""

STILL_PX = 0.3
"""A smaller shift is taken for noise."""

_SMALL_SIDE = 320
_CELL = 27  # each gives one landmark, so that a busy corner or a clock cannot outvote the rest
_BORDER = 4
_ANIMAL_MARGIN = 0.1  # of its box's longer side
_ROOMY, _LEAST_FREE = 0.3, 0.08  # shares of the picture: with less, the margin goes; with less still, it is covered

_SHADING = (31, 31)  # brightness that varies more slowly is shading
_USUAL_CONTRAST, _MAX_GAIN = 24.0, 8.0
_LEAST_CORNER = 1.0  # grey levels a pixel, in a corner's weaker direction; compression leaves less on a plain sky
_WINDOW, _LEVELS = (11, 11), 2
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)
_MAX_MISMATCH = 0.75  # of a landmark's own contrast
_AGREE_PX = 1.0

_PATCH = np.arange(-2, 3)
_LEAST_DETAIL = 2.5  # grey levels
_OVERLAY_BAND = 0.17  # of the height, at the top and the bottom, where clocks and logos are


class Picture:
    """A frame, and its small copy, which is made only when it is needed."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        height, width = image.shape[:2]
        self.scale = max(max(width, height) / _SMALL_SIDE, 1.0)
        self.size = (max(round(width / self.scale), 1), max(round(height / self.scale), 1))

    @cached_property
    def grey(self) -> np.ndarray:
        """The small copy. Each of its pixels is the mean of a few, since averaging them all costs far more."""
        image, doubled = self.image, (2 * self.size[0], 2 * self.size[1])
        if image.shape[1::-1] != doubled:
            image = cv2.resize(
                image, doubled, interpolation=cv2.INTER_NEAREST if self.scale > 2.5 else cv2.INTER_LINEAR
            )
        return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), self.size, interpolation=cv2.INTER_AREA)

    @cached_property
    def detail(self) -> np.ndarray:
        """The small copy without its shading and at the usual contrast, so that light and exposure may change."""
        shading = cv2.blur(self.grey, _SHADING)
        contrast = cv2.norm(self.grey, shading, cv2.NORM_L2) / np.sqrt(shading.size)
        gain = _USUAL_CONTRAST / max(contrast, _USUAL_CONTRAST / _MAX_GAIN)
        return cv2.addWeighted(self.grey, gain, shading, -gain, 128)

    def free_of(self, animals: np.ndarray, margin: float) -> np.ndarray:
        """A mask of the small copy, without its border and the (N, 4) boxes in the frame's own pixels."""
        free = np.zeros(self.size[::-1], np.uint8)
        free[_BORDER:-_BORDER, _BORDER:-_BORDER] = 1
        boxes = animals[np.isfinite(animals).all(1)] / self.scale
        margins = margin * box_sizes(boxes).max(1, keepdims=True) + _BORDER
        for x1, y1, x2, y2 in (boxes + margins * [-1, -1, 1, 1]).clip(0, _SMALL_SIDE).astype(int).tolist():
            free[y1:y2, x1:x2] = 0
        return free


class Match(NamedTuple):
    """Where a key frame's landmarks are in a later one."""

    motion: np.ndarray  # from the key frame to that one
    rows: np.ndarray  # of the landmarks that agree
    share: float  # of those in view


class _Probes(NamedTuple):
    """N small patches of a frame at its full resolution."""

    places: np.ndarray  # (N, 2)
    pixels: tuple[np.ndarray, np.ndarray, int]  # their index into the frame
    slopes: np.ndarray  # (2, N, M) across and down, of unit length
    is_clear: np.ndarray  # (2, N)
    is_clearest: np.ndarray


class KeyFrame:
    """A frame that later ones are compared with, so that errors do not add up from frame to frame."""

    def __init__(self, picture: Picture, animals: np.ndarray) -> None:
        self.picture = picture
        self._margin = _ANIMAL_MARGIN if picture.free_of(animals, _ANIMAL_MARGIN).mean() > _ROOMY else 0.0
        self.is_covered = bool(picture.free_of(animals, self._margin).mean() < _LEAST_FREE)
        self._free = self._free_in(picture, animals)
        corners = cv2.cornerMinEigenVal(picture.grey, 5)
        is_peak = corners == cv2.dilate(corners, np.ones(_WINDOW, np.uint8))  # or one speck would count in four cells
        places, strengths = _best_of_each_cell(corners * (self._free & is_peak))
        # OpenCV's eigenvalue is of slopes that are 2/255 of those in grey levels a pixel.
        self.landmarks = places[strengths > (2 / 255 * _LEAST_CORNER) ** 2].astype(np.float32)

    def match(
        self, picture: Picture, guess: np.ndarray, animals: np.ndarray, rows: np.ndarray | None, at_rest: bool
    ) -> Match | None:
        """The motion that most landmarks agree on.

        Args:
            picture: The later frame.
            guess: The motion that is expected.
            animals: (N, 4) boxes in which no landmark is looked for.
            rows: The landmarks to look for; by default all.
            at_rest: Whether the camera has been still. A part of the view that stays put then outweighs a larger
                one that moves, such as a river.
        """
        if len(self.landmarks) < FEWEST or picture.size != self.picture.size:
            return None
        expected = transformed(guess, self.landmarks).astype(np.float32)
        free = self._free_in(picture, animals)
        in_view = cv2.remap(free, expected[None], None, cv2.INTER_NEAREST)[0] > 0
        rows = np.flatnonzero(in_view) if rows is None else rows[in_view[rows]]
        if len(rows) < FEWEST:
            return None
        places, found, mismatch = cv2.calcOpticalFlowPyrLK(
            self.picture.detail,
            picture.detail,
            self.landmarks[rows],
            expected[rows],
            winSize=_WINDOW,
            maxLevel=_LEVELS,
            criteria=_CRITERIA,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        alike = (found[:, 0] > 0) & (mismatch[:, 0] < _MAX_MISMATCH * self._contrasts[rows])
        rows, places = rows[alike], places[alike]
        unmoved = np.hypot(*(places - self.landmarks[rows]).T) < STILL_PX
        if unmoved.any() and self._may_be_overlay(places[unmoved]):
            rows, places = rows[~unmoved], places[~unmoved]
        elif at_rest and unmoved.sum() >= max(FEWEST, len(rows) / 4):
            return Match(np.eye(3), rows[unmoved], unmoved.sum() / in_view.sum())
        if len(rows) < FEWEST:
            return None
        rough, agree = cv2.estimateAffinePartial2D(
            self.landmarks[rows], places, ransacReprojThreshold=_AGREE_PX, maxIters=200, refineIters=0
        )
        if rough is None or agree.sum() < FEWEST:
            return None
        rows, places = rows[agree[:, 0] > 0], places[agree[:, 0] > 0]
        return Match(_similarity(self.landmarks[rows], places), rows, len(rows) / in_view.sum())

    def jump_to(self, picture: Picture) -> np.ndarray:
        """A rough shift to this picture, however far it is."""
        guess = np.eye(3)
        if picture.size == self.picture.size and len(self.landmarks) >= FEWEST:
            halves = (cv2.pyrDown(each.detail).astype(np.float32) - 128 for each in (self.picture, picture))
            guess[:2, 2] = 2 * np.array(cv2.phaseCorrelate(*halves)[0])
        return guess

    def is_unmoved_in(self, picture: Picture, likeness: float) -> bool:
        """Whether most of its fine detail is where it was, across and down. It reads only a few thousand pixels.

        Straight edges, specks and grain all count, so this also serves where there are no corners to follow.
        """
        if picture.image.shape != self.picture.image.shape:
            return False
        probes = self._probes
        now = _slopes(picture.image[probes.pixels])
        held = np.einsum("dnm,dnm->dn", probes.slopes, now) > likeness * np.sqrt(np.einsum("dnm,dnm->dn", now, now))
        for counted in (probes.is_clearest, probes.is_clear):  # the others may be nothing but the sensor's noise
            if ((held & counted).sum(1) >= np.maximum(FEWEST / 2, counted.sum(1) / 2)).all():
                return not self._may_be_overlay(probes.places[(held & counted).any(0)])
        return False

    @cached_property
    def _roughness(self) -> np.ndarray:
        return cv2.absdiff(self.picture.detail, cv2.blur(self.picture.detail, _WINDOW))

    @cached_property
    def _contrasts(self) -> np.ndarray:
        x, y = self.landmarks.astype(int).T
        return np.asarray(cv2.blur(self._roughness, _WINDOW)[y, x])

    @cached_property
    def _probes(self) -> _Probes:
        places, roughness = _best_of_each_cell(self._roughness * self._free)
        places = places[roughness > 0]
        x, y = ((places.T[..., None] + _PATCH + 0.5) * self.picture.scale).astype(int)
        pixels = (np.repeat(y, len(_PATCH), 1), np.tile(x, len(_PATCH)), 1)
        slopes = _slopes(self.picture.image[pixels])
        lengths = np.linalg.norm(slopes, axis=-1)
        is_clear = lengths > _LEAST_DETAIL * np.sqrt(slopes.shape[-1])
        is_clearest = is_clear & ((-lengths).argsort(1).argsort(1) < len(places) / 4)
        return _Probes(places, pixels, slopes / lengths.clip(1)[..., None], is_clear, is_clearest)

    def _free_in(self, picture: Picture, animals: np.ndarray) -> np.ndarray:
        """Where animals cover the view, what shows within their boxes may still prove that nothing moves."""
        return picture.free_of(animals[:0] if self.is_covered else animals, self._margin)

    def _may_be_overlay(self, places: np.ndarray) -> bool:
        """Whether these unmoved places could all belong to clocks and logos that are burnt into the picture."""
        width, height = self.picture.size
        inner = np.abs(places[:, 1] / height - 0.5) < 0.5 - _OVERLAY_BAND
        return bool(inner.sum() < FEWEST / 2 and len(set(places[:, 0] // _CELL)) < 0.6 * width / _CELL)


def _best_of_each_cell(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 2) places and (N,) values of each cell's highest score."""
    height, width = scores.shape
    padded = cv2.copyMakeBorder(scores, 0, -height % _CELL, 0, -width % _CELL, cv2.BORDER_CONSTANT)
    columns = padded.shape[1] // _CELL
    cells = padded.reshape(-1, _CELL, columns, _CELL).swapaxes(1, 2).reshape(-1, _CELL**2)
    best, numbers = cells.argmax(1), np.arange(len(cells))
    places = _CELL * np.column_stack(np.divmod(numbers, columns)) + np.column_stack(np.divmod(best, _CELL))
    return places[:, ::-1], cells[numbers, best]


def _slopes(patches: np.ndarray) -> np.ndarray:
    """(2, N, M) the differences across and down N flattened patches, less those of an even slope."""
    return np.asarray(patches.astype(np.float32) @ _slope_filters())


@cache
def _slope_filters() -> np.ndarray:
    pixels = np.eye(len(_PATCH) ** 2, dtype=np.float32).reshape(-1, len(_PATCH), len(_PATCH))
    filters = np.stack([np.diff(pixels, axis=axis).reshape(len(pixels), -1) for axis in (2, 1)])
    return np.asarray(filters - filters.mean(-1, keepdims=True))


def _similarity(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The shift, roll and zoom between two sets of points.

    Parallax shears a picture and perspective stretches it, and either would add up to a false roll or zoom over a
    long pan. So each counts only as far as both axes show it.
    """
    start, end = before.mean(0, dtype=float), after.mean(0, dtype=float)
    spread, moved = before - start, after - end - (before - start)
    (xx, yx), (xy, yy) = np.linalg.solve(spread.T @ spread + np.eye(2), spread.T @ moved).tolist()
    zoom, roll = 1 + _agreed(xx, yy), _agreed(yx, -xy)
    motion = np.array([[zoom, -roll, 0], [roll, zoom, 0], [0, 0, 1]])
    motion[:2, 2] = end - motion[:2, :2] @ start
    return motion


def _agreed(first: float, second: float) -> float:
    """Their mean if they are alike, and down to 0 as they differ."""
    if first * second <= 0:
        return 0.0
    return float(np.sign(first) * min(abs(first + second) / 2, 1.5 * min(abs(first), abs(second))))
