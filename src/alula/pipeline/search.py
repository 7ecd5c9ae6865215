"""Finding the animals in an image, whether they fill it or are a few dozen pixels across.

The detector is good at animals that are large in its input. Small ones it often boxes but calls something else. So a
large image gets one wide pass for boxes of any class. The pose network tries each, and the detector then looks
closely at those in which it sees an animal.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from
from alula.pipeline.contrast import busy_spots
from alula.pipeline.moments import SURE, Sighting, distinct, is_duplicate, sight
from alula.pipeline.replay import Replay
from alula.runtime.detector import Detector
from alula.runtime.estimator import Estimator

# Sides of the detector's input, as the geometric mean of width and height.
_OVERVIEW, _CLOSE, _WIDE = 320, 224, 720
_SMALLEST = 60  # pixels across, by default; in images past 1080p it grows with the image
_NOTICED = 30  # pixels across in the detector's input, from which it boxes an animal
_LARGE = 0.2  # of the image's side, from which the overview boxes an animal well
_SURROUNDINGS = 2.0  # a close look spans this many times the animal
_FAINT, _CERTAIN = 0.05, 0.9  # scores
_AGREEMENT = 0.3  # overlap of two boxes of one animal
_SAME = 0.7  # overlap from which two boxes give much the same pose
_CHANCE = 0.15  # by which its quality may still differ
_SPOTS = 12  # of high contrast, tried beside the boxes of a wide pass
_PATIENCE = 10  # boxes tried in vain, before the fainter ones of a pass are dropped


class Search:
    """A detector and a pose network at work on images, or on the `region` of each."""

    def __init__(
        self,
        estimator: Estimator,
        detector: Callable[[], Detector],
        min_size: float | None = None,
        region: Sequence[float] | None = None,
        replay: Replay | None = None,
    ) -> None:
        self._estimator, self._detector = estimator, detector
        self._min_size, self._region, self._replay = min_size, region, replay
        self._image: np.ndarray | None = None
        self._tried = np.empty((0, 5))  # the detections in that image, each with the quality of its pose

    @property
    def is_cheap(self) -> bool:
        """Whether the detector is a model's own finder, which can run on every frame."""
        return self._detector().whole_frame

    def estimate(self, image: np.ndarray, boxes: np.ndarray) -> list[Sighting]:
        """A sighting for each box, whatever is in it."""

        def compute() -> np.ndarray:
            keypoints, confidence = self._estimator.estimate(image, boxes)
            return np.dstack([keypoints, confidence])

        if not len(boxes):
            return []
        answer = self._answer(boxes.tobytes(), compute).reshape(len(boxes), -1, 3)
        return sight(image, boxes, answer[..., :2], answer[..., 2])

    def everywhere(self, image: np.ndarray, known: Sequence[np.ndarray] = ()) -> list[Sighting]:
        """The animals in the image, the plainest first. Small ones in the `known` boxes are passed over."""
        bounds = self.bounds(image)
        rows = self._scan(image, bounds, _OVERVIEW)
        likely = rows[:, 4] >= self._detector().threshold
        if self.is_cheap:
            return distinct(self.estimate(image, _best(rows, 4)[:, :4]))
        large = _sizes(rows) >= _LARGE * _side(bounds)
        found = self._confirm(image, rows[likely & large])
        smallest = self._min_size or max(_SMALLEST, _side(bounds) * _NOTICED / _WIDE)
        if _side(bounds) * _NOTICED / smallest > _OVERVIEW:
            for window, side in _tiles(bounds, smallest):
                wide = self._scan(image, window, side)
                worthwhile = (_sizes(wide) < 4 * smallest) | (wide[:, 4] >= self._detector().threshold)
                found = self._inspect(image, wide[worthwhile], smallest, found, known)
                x1, y1, x2, y2 = window.astype(int)
                spots = busy_spots(image[y1:y2, x1:x2], smallest)[:_SPOTS] + np.tile(window[:2], 2)
                found = self._inspect(image, np.pad(spots, [(0, 0), (0, 2)]), smallest, found, known)
        elif not found:
            return self._inspect(image, rows, smallest, found, known)
        return self._inspect(image, rows[likely & ~large], smallest, found, known)

    def near(self, image: np.ndarray, box: np.ndarray, reach: float = _SURROUNDINGS) -> list[Sighting]:
        """The animals within a window `reach` times the size of `box`."""
        return self._confirm(image, self._look(image, box, reach))

    def guess(self, image: np.ndarray, box: np.ndarray, smallest: float = _SMALLEST) -> Sighting | None:
        """The pose network's idea of an animal in a rough box, in the box around its keypoints."""
        side = box_sizes(box).max()
        sides = [max(side, smallest), *([side / 2] if side > 2 * smallest else [])]
        crops = boxes_from(box_centres(box), np.outer(sides, [1, 1]))
        best = max(self.estimate(image, crops), key=lambda sighting: sighting.quality)
        if best.quality >= SURE:
            [best] = self.estimate(image, best.outline()[None])
        return replace(best, box=best.outline()) if best.quality >= SURE else None

    def verify(self, image: np.ndarray, guess: Sighting) -> list[Sighting]:
        """The animal of `guess`, if the detector agrees, and any others close by."""
        rows = self._look(image, guess.box, _SURROUNDINGS)
        # On small or crowded animals, the keypoints give a better box than the detector.
        rows[box_iou(guess.box[None], rows[:, :4])[0] > _AGREEMENT, :4] = guess.box
        return self._confirm(image, rows)

    def bounds(self, image: np.ndarray) -> np.ndarray:
        """The box that is searched."""
        limits = np.tile(image.shape[1::-1], 2)
        return np.clip(self._region or (0, 0, *limits[:2]), 0, limits).astype(float)

    def covers(self, image: np.ndarray, box: np.ndarray) -> bool:
        """Whether the middle of `box` lies in what is searched."""
        return _holds(self.bounds(image)[None], box)

    def _inspect(
        self, image: np.ndarray, rows: np.ndarray, smallest: float, found: list[Sighting], known: Sequence[np.ndarray]
    ) -> list[Sighting]:
        """`found`, and the animals among boxes of any class. The pose network, being cheaper, looks first."""
        patience = _PATIENCE
        for row in _best(rows, 5, overlap=0.4):
            likely = row[4] >= self._detector().threshold
            taken = np.reshape([*known, *(sighting.box for sighting in found if sighting.quality >= SURE)], (-1, 4))
            if _repeats(row[:4], taken) or (not likely and (patience <= 0 or _within(row[:4], taken))):
                continue
            before = len(found)
            guess = self.guess(image, row[:4], smallest)
            if guess is not None and not any(is_duplicate(guess, sighting) for sighting in found):
                found = distinct([*found, *self.verify(image, guess)])
            elif guess is None and likely:
                found = distinct([*found, *self.near(image, row[:4])])
            patience -= len(found) == before
        return found

    def _look(self, image: np.ndarray, box: np.ndarray, reach: float, again: bool = True) -> np.ndarray:
        """Detections around `box`. One that the window cuts off gets a wider look instead."""
        bounds = self.bounds(image)
        size = np.minimum(reach * max(box_sizes(box).max(), 0.8 * _SMALLEST), box_sizes(bounds))
        window = boxes_from(box_centres(box).clip(bounds[:2] + size / 2, bounds[2:] - size / 2), size).round()
        rows = self._scan(image, window, _CLOSE if reach <= _SURROUNDINGS else _OVERVIEW)
        overlap = box_iou(box[None], rows[:, :4])[0]
        # A faint detection counts only where an animal was expected.
        wanted = (rows[:, 4] >= self._detector().threshold) | ((rows[:, 4] >= _FAINT) & (overlap > _AGREEMENT))
        cut = ((np.abs(rows[:, :4] - window) < 0.02 * size.max()) & (window != bounds)).any(1)
        central = wanted & (overlap > 0.1)
        wanted &= central | (_sizes(rows) >= (self._min_size or _SMALLEST) / 2)
        if again and central.any() and cut[central].all():
            wider = self._look(image, _best(rows[central], 4)[0, :4], _SURROUNDINGS, again=False)
            return np.vstack([rows[wanted & ~cut], wider])
        return rows[wanted & ~cut]

    def _scan(self, image: np.ndarray, window: np.ndarray, side: int) -> np.ndarray:
        """(N, 6) a box in the image's pixels, its score as the animal, and its score as anything."""
        x1, y1, x2, y2 = window.astype(int).tolist()

        def compute() -> np.ndarray:
            rows = self._detector().scan(image[y1:y2, x1:x2], side)
            return rows[rows[:, 4] >= self._detector().threshold] if self.is_cheap else rows

        if x2 <= x1 or y2 <= y1:
            return np.empty((0, 6))
        offset = np.array([x1, y1, x1, y1, 0, 0])
        return self._answer(repr((x1, y1, x2, y2, side)).encode(), compute).reshape(-1, 6) + offset

    def _confirm(self, image: np.ndarray, rows: np.ndarray) -> list[Sighting]:
        """Poses for detections, without repeats. The less a detection proves, the more its pose must."""
        rows = _best(rows, 4)
        large = _sizes(rows) >= _LARGE * _side(self.bounds(image))
        likely = rows[:, 4] >= self._detector().threshold
        needed = np.select([large & (rows[:, 4] >= _CERTAIN), large & likely, likely], [0.15, 0.35, 0.6], 0.85)
        if image is not self._image:
            self._image, self._tried = image, np.empty((0, 5))
        # Looks at a crowd overlap, and would try the same onlookers again and again.
        failed = (box_iou(rows[:, :4], self._tried[:, :4]) > _SAME) & (self._tried[:, 4] < needed[:, None] - _CHANCE)
        fresh = ~failed.any(1)
        sightings = self.estimate(image, rows[fresh, :4])
        self._tried = np.vstack([self._tried, *([*sighting.box, sighting.quality] for sighting in sightings)])
        return distinct(each for each, quality in zip(sightings, needed[fresh], strict=True) if each.quality >= quality)

    def _answer(self, question: bytes, compute: Callable[[], np.ndarray]) -> np.ndarray:
        return self._replay.answer(question, compute) if self._replay else compute()


def _tiles(bounds: np.ndarray, smallest: float) -> Iterator[tuple[np.ndarray, int]]:
    """Overlapping windows, each with the side at which an animal of the smallest size is noticed."""
    scale, size = _NOTICED / smallest, box_sizes(bounds)
    counts = np.maximum(np.round(size * scale / _WIDE), 1).astype(int)
    tile = (size + 2 * smallest * (counts - 1)) / counts
    starts = (np.linspace(0, spare, count) for spare, count in zip(size - tile, counts, strict=True))
    for start in product(*starts):
        corner = bounds[:2] + start
        yield np.concatenate([corner, corner + tile]).round(), round(np.sqrt(tile.prod()) * scale)


def _best(rows: np.ndarray, column: int, overlap: float = _SAME) -> np.ndarray:
    """The rows by falling score, less those whose box repeats a better one."""
    rows = rows[np.argsort(-rows[:, column], kind="stable")]
    repeats, kept = box_iou(rows[:, :4], rows[:, :4]) > overlap, np.ones(len(rows), bool)
    for row in range(len(rows)):
        kept[row + 1 :] &= ~(kept[row] & repeats[row, row + 1 :])
    return np.asarray(rows[kept])


def _side(box: np.ndarray) -> float:
    return float(np.sqrt(box_sizes(box).prod()))


def _sizes(rows: np.ndarray) -> np.ndarray:
    return np.asarray(box_sizes(rows[:, :4]).max(1))


def _repeats(box: np.ndarray, others: np.ndarray) -> bool:
    return bool((box_iou(box[None], others) > 0.5).any())


def _within(box: np.ndarray, others: np.ndarray) -> bool:
    """Whether `box` may be a part of one of `others`. A much smaller one may be an animal in front of it."""
    return _holds(others[_sizes(others) < 6 * box_sizes(box).max()], box)


def _holds(others: np.ndarray, box: np.ndarray) -> bool:
    centre = box_centres(box)
    return bool(((others[:, :2] <= centre) & (centre <= others[:, 2:])).all(1).any())
