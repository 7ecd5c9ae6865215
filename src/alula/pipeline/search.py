"""Finding the animals in an image, whether they fill it or are a few dozen pixels across.

The detector is good at animals that are large in its input. Small ones it often boxes but calls something else. So a
large image gets one wide pass for boxes of any class, and then a close look at each.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from
from alula.core.poses import SEEN
from alula.pipeline.moments import Sighting, is_duplicate, sight
from alula.pipeline.replay import Replay
from alula.runtime.detector import Detector
from alula.runtime.estimator import Estimator

# Sides of the detector's input, as the geometric mean of width and height.
_OVERVIEW, _CLOSE, _WIDE = 320, 224, 720
_SMALLEST = 60  # pixels across, by default; in images past 1080p it grows with the image
_NOTICED, _CLEAR = 30, 64  # pixels across in the detector's input, at which it boxes an animal at all, and well
_SURROUNDINGS = 2.0  # a close look spans this many times the animal
_POSSIBLE, _CERTAIN = 0.002, 0.9  # scores
_PATIENCE = 4  # close looks in vain, before the fainter boxes of a pass are dropped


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
        """The animals in the image, likeliest first. Those in the `known` boxes get no close look."""
        bounds = self.bounds(image)
        rows = self._scan(image, bounds, _OVERVIEW)
        if self.is_cheap:
            return self._confirm(image, self._animals(rows), trusted=0)
        side = float(np.sqrt(box_sizes(bounds).prod()))
        clear = box_sizes(rows[:, :4]).max(1) >= _CLEAR * side / _OVERVIEW
        found = self._animals(rows[clear])
        smallest = self._min_size or max(_SMALLEST, side * _NOTICED / _WIDE)
        if side * _NOTICED / smallest > _OVERVIEW:
            passes = [self._scan(image, *tile) for tile in _tiles(bounds, smallest)]
        else:
            passes = [self._animals(rows[~clear]) if len(found) else rows]
        for candidates in [*passes, self._animals(rows[~clear])]:
            found = self._inspect(image, candidates, found, known)
        return self._confirm(image, found)

    def near(self, image: np.ndarray, box: np.ndarray, reach: float = _SURROUNDINGS) -> list[Sighting]:
        """The animals within a window `reach` times the size of `box`."""
        return self._confirm(image, self._look(image, box, reach))

    def bounds(self, image: np.ndarray) -> np.ndarray:
        """The box that is searched."""
        limits = np.tile(image.shape[1::-1], 2)
        return np.clip(self._region or (0, 0, *limits[:2]), 0, limits).astype(float)

    def _inspect(
        self, image: np.ndarray, candidates: np.ndarray, found: np.ndarray, known: Sequence[np.ndarray]
    ) -> np.ndarray:
        """`found`, and whatever a close look at each candidate adds to it."""
        tried, patience = np.reshape(known, (-1, 4)), _PATIENCE
        for row in candidates[np.argsort(-candidates[:, 5] - candidates[:, 4], kind="stable")]:
            box, likely = row[:4], row[4] >= self._detector().threshold
            if not (likely or patience > 0) or _repeats(box, np.vstack([tried, found[:, :4]]), likely):
                continue
            new = self._look(image, box, _SURROUNDINGS)
            if row[4] >= _CERTAIN and not _repeats(box, new[:, :4], likely):
                new = np.vstack([new, row])
            before, found, tried = len(found), _distinct(np.vstack([found, new])), np.vstack([tried, box])
            patience -= len(found) == before
        return found

    def _look(self, image: np.ndarray, box: np.ndarray, reach: float, again: bool = True) -> np.ndarray:
        """Detections around `box`. One that the window cuts off gets a wider look instead."""
        bounds = self.bounds(image)
        size = np.minimum(reach * max(box_sizes(box).max(), 0.8 * _SMALLEST), box_sizes(bounds))
        window = boxes_from(box_centres(box).clip(bounds[:2] + size / 2, bounds[2:] - size / 2), size).round()
        rows = self._animals(self._scan(image, window, _CLOSE if reach <= _SURROUNDINGS else _OVERVIEW))
        cut = ((np.abs(rows[:, :4] - window) < 0.02 * size.max()) & (window != bounds)).any(1)
        central = box_iou(box[None], rows[:, :4])[0] > 0.1
        if again and (cut & central).any() and not (central & ~cut).any():
            return np.vstack([rows[~cut], self._look(image, rows[cut & central][0, :4], _SURROUNDINGS, again=False)])
        return rows[~cut]

    def _scan(self, image: np.ndarray, window: np.ndarray, side: int) -> np.ndarray:
        """(N, 6) a box in the image's pixels, its score as the animal, and its score as anything."""
        x1, y1, x2, y2 = window.astype(int).tolist()

        def compute() -> np.ndarray:
            rows = self._detector().scan(image[y1:y2, x1:x2], side)
            return rows[rows[:, 5] >= (self._detector().threshold if self.is_cheap else _POSSIBLE)]

        if x2 <= x1 or y2 <= y1:
            return np.empty((0, 6))
        offset = np.array([x1, y1, x1, y1, 0, 0])
        return self._answer(repr((x1, y1, x2, y2, side)).encode(), compute).reshape(-1, 6) + offset

    def _animals(self, rows: np.ndarray) -> np.ndarray:
        rows = rows[rows[:, 4] >= self._detector().threshold]
        return rows[np.argsort(-rows[:, 4], kind="stable")]

    def _confirm(self, image: np.ndarray, rows: np.ndarray, trusted: float = _CERTAIN) -> list[Sighting]:
        """Poses for detections. Repeats go, and so do doubtful boxes in which the pose network sees nothing."""
        rows = _distinct(self._animals(rows))
        kept: list[Sighting] = []
        for sighting, score in zip(self.estimate(image, rows[:, :4]), rows[:, 4], strict=True):
            if (score >= trusted or sighting.quality >= SEEN) and not any(is_duplicate(sighting, k) for k in kept):
                kept.append(sighting)
        return kept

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


def _repeats(box: np.ndarray, others: np.ndarray, likely: bool) -> bool:
    """Whether `box` is one of `others` again. Unless it is `likely` an animal, lying inside one is enough."""
    centre = box_centres(box)
    inside = ((others[:, :2] <= centre) & (centre <= others[:, 2:])).all(1)
    return bool((box_iou(box[None], others)[0] > 0.5).any() or (not likely and inside.any()))


def _distinct(rows: np.ndarray) -> np.ndarray:
    """The rows whose boxes do not repeat an earlier one."""
    return rows[~np.tril(box_iou(rows[:, :4], rows[:, :4]) > 0.7, -1).any(1)]
