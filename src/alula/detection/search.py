"""Finding the animals in an image: the detector proposes boxes, and the pose network looks into each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from
from alula.detection.contrast import high_contrast_boxes
from alula.detection.detections import Detections
from alula.detection.instances import PRESENT, Instance, estimate, is_duplicate, without_duplicates
from alula.detection.networks import DetectorNetwork, PoseNetwork
from alula.detection.settings import DetectionSettings

DEFAULT_MIN_SIZE = 20
"""Pixels across the smallest animal. In large images it grows with the image."""

CLOSE_REACH = 3.0
"""A close look spans this many times the animal."""

_SAME_BOX_IOU, _OWN_EXTENT_IOU, _APART_IOU = 0.6, 0.5, 0.25
_LEAST_ODDS = 7.0  # that a box holds an animal, unless the detector is sure
# Second looks at small things.
_FAINTEST = 0.01  # objectness
_SMALL = 3  # times the smallest animal
_MAX_SMALL_BOXES = 16  # of each kind, in an image
_WORTH_A_LOOK = 0.7  # a pose's quality
_NAMING_REACH = 2.0  # times the animal
# A portrait needs no tiles.
_PORTRAIT_SIDE = 640  # pixels, at most
_LARGE_SHARE = 0.2  # of the image's side
_PLAIN_SCORE, _HINT_SCORE = 0.9, 0.5  # of that animal, and of any other
_WORTH_TILES = 1.25  # times the overview's scale
_TILE_OVERLAP = 3  # times the smallest animal
_EDGE_SHARE = 0.01  # of a window, within which a box counts as cut off


class Search:
    """A detector and a pose network at work on images, or on the `region` of each.

    Attributes:
        passed_over_small: Whether a sure detection has been left out for its size.
    """

    def __init__(
        self,
        network: PoseNetwork,
        detector: DetectorNetwork,
        min_size: float | None = None,
        region: Sequence[float] | None = None,
        settings: DetectionSettings | None = None,
    ) -> None:
        self.skeleton, self.detects_every_frame = network.skeleton, detector.sight.whole_frame
        self.network, self._detector, self._sight = network, detector, detector.sight
        self._min_size, self._region, settings = min_size, region, settings or DetectionSettings()
        self._min_score = settings.min_score or self._sight.min_score
        self._sure_score = max(settings.sure_score or self._sight.sure_score, self._min_score)
        self.passed_over_small = False

    def find_all(self, image: np.ndarray) -> list[Instance]:
        """The animals in the image, the likeliest first."""
        if self._sight.whole_frame:  # it knows its animals at their size in a whole frame, so no region is cut out
            return self._confirm(image, self._detector.detect(image, self._sight.overview_side, self._min_score))
        bounds = self.bounds(image)
        seen = self._detect(image, bounds, self._sight.overview_side)
        if self._is_portrait(seen, bounds) and (found := self._confirm(image, seen)):
            return found
        for window, side in self._tiles(bounds):
            in_tile = self._detect(image, window, side)
            seen += in_tile.select(~_is_cut_off(in_tile.boxes, window, bounds))
        seen = self._large_enough(seen, bounds)
        found = self._confirm(image, seen)
        # The detector boxes a small animal before it can name it. Where the pose network sees one, it looks again.
        for guess in estimate(self.network, image, self._small_candidates(image, seen, found)):
            if guess.quality >= _WORTH_A_LOOK and not is_duplicate(guess, found):
                found = without_duplicates([*found, *self.find_near(image, guess.box, _NAMING_REACH)])
        return found

    def find_near(
        self, image: np.ndarray, box: np.ndarray, reach: float = CLOSE_REACH, expected: bool = False
    ) -> list[Instance]:
        """The animals in a window `reach` times the size of `box`. One that is `expected` there needs no pose."""
        bounds = self.bounds(image)
        window = self._window(box, reach, bounds)
        found = self._detect(image, window, self._sight.close_side)
        found = found.select(found.score >= self._min_score)
        cut_off = _is_cut_off(found.boxes, window, bounds)
        if (larger := cut_off & (box_iou(box[None], found.boxes)[0] > 0)).any():  # it is larger than was thought
            window = self._window(found.boxes[larger][found.score[larger].argmax()], CLOSE_REACH, bounds)
            again = self._detect(image, window, self._sight.close_side)
            found, cut_off = found + again, np.append(cut_off, _is_cut_off(again.boxes, window, bounds))
        return self._confirm(image, self._large_enough(found.select(~cut_off), bounds), box if expected else None)

    def bounds(self, image: np.ndarray) -> np.ndarray:
        """The box that is searched."""
        return searched_box(image, self._region)

    def covers(self, image: np.ndarray, box: np.ndarray) -> bool:
        """Whether the middle of `box` lies in what is searched."""
        bounds, centre = self.bounds(image), box_centres(box)
        return bool(((bounds[:2] <= centre) & (centre <= bounds[2:])).all())

    def _confirm(self, image: np.ndarray, detections: Detections, expected: np.ndarray | None = None) -> list[Instance]:
        """Sure detections, and others in which the pose network sees an animal too. Each animal counts once."""
        detections = detections.select(detections.score >= self._min_score)
        detections = detections.select(np.array([self.covers(image, box) for box in detections.boxes], bool))
        detections = detections.suppress(detections.score, _SAME_BOX_IOU)
        found: list[Instance] = []
        instances = estimate(self.network, image, detections.boxes)
        for instance, box, score in zip(instances, detections.boxes, detections.score, strict=True):
            agrees = instance.presence >= PRESENT and box_iou(box[None], instance.box[None])[0, 0] >= _OWN_EXTENT_IOU
            instance = replace(instance, box=(box + instance.box) / 2 if agrees else box, detector_score=score)
            is_expected = expected is not None and box_iou(box[None], expected[None])[0, 0] > _APART_IOU
            is_sure = score >= self._sure_score or is_expected
            if not is_duplicate(instance, found):
                if is_sure or (agrees and _odds_of_animal(instance) >= _LEAST_ODDS):
                    found.append(instance)
            elif is_sure and not _overlap_any(box[None], found)[0]:
                found.append(instance.without_keypoints())  # they lie on its neighbour
        return found

    def _detect(self, image: np.ndarray, window: np.ndarray, side: int) -> Detections:
        """The detector's boxes of any class in a window, in the image's pixels."""
        x1, y1, x2, y2 = window.astype(int).tolist()
        if x2 <= x1 or y2 <= y1:
            return Detections.none()
        found = self._detector.detect(image[y1:y2, x1:x2], side, min(_FAINTEST, self._min_score))
        return found.shifted(np.array([x1, y1]))

    def _small_candidates(self, image: np.ndarray, seen: Detections, found: list[Instance]) -> np.ndarray:
        """Small boxes of any class. In a large image the detector misses some, so also spots that stand out."""
        bounds = self.bounds(image)
        smallest, (x1, y1, x2, y2) = self._smallest(bounds), bounds.astype(int)
        small = seen.select((seen.size < _SMALL * smallest) & ~_overlap_any(seen.boxes, found))
        boxes = small.suppress(small.objectness, _APART_IOU).boxes[:_MAX_SMALL_BOXES]
        if smallest <= self._sight.smallest or x2 <= x1 or y2 <= y1:
            return boxes
        spots = high_contrast_boxes(image[y1:y2, x1:x2], smallest) + np.array([x1, y1, x1, y1])
        return np.vstack([boxes, spots[~_overlap_any(spots, found)][:_MAX_SMALL_BOXES]])

    def _is_portrait(self, overview: Detections, bounds: np.ndarray) -> bool:
        """Whether a small image shows one large animal, and no hint of another."""
        animals = overview.select(overview.score >= _HINT_SCORE)
        animals = animals.suppress(animals.score, _APART_IOU)
        is_small = _mean_side(bounds) <= _PORTRAIT_SIDE and self._min_size is None
        is_large = animals.size >= _LARGE_SHARE * _mean_side(bounds)
        return is_small and len(animals) == 1 and bool(is_large[0] and animals.score[0] >= _PLAIN_SCORE)

    def _smallest(self, bounds: np.ndarray) -> float:
        in_one_tile = _mean_side(bounds) * self._sight.smallest / self._sight.tile_side
        return self._min_size or max(DEFAULT_MIN_SIZE, in_one_tile)

    def _large_enough(self, detections: Detections, bounds: np.ndarray) -> Detections:
        """An animal that is found counts down to half the size that is looked for."""
        small = detections.size < self._smallest(bounds) / 2
        self.passed_over_small |= bool((small & (detections.score >= self._sure_score)).any())
        return detections.select(~small)

    def _tiles(self, bounds: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Overlapping windows, each with the input side at which the smallest animal is found, if that takes any."""
        smallest, size = self._smallest(bounds), box_sizes(bounds)
        scale = self._sight.smallest / smallest
        if _mean_side(bounds) * scale < _WORTH_TILES * self._sight.overview_side:
            return
        counts = np.maximum(np.round(size * scale / self._sight.tile_side), 1).astype(int)
        tile = (size + _TILE_OVERLAP * smallest * (counts - 1)) / counts
        starts = (np.linspace(0, spare, count) for spare, count in zip(size - tile, counts, strict=True))
        for start in product(*starts):
            corner = bounds[:2] + start
            yield np.concatenate([corner, corner + tile]).round(), round(np.sqrt(tile.prod()) * scale)

    def _window(self, box: np.ndarray, reach: float, bounds: np.ndarray) -> np.ndarray:
        size = np.minimum(reach * max(box_sizes(box).max(), self._smallest(bounds)), box_sizes(bounds))
        return boxes_from(box_centres(box).clip(bounds[:2] + size / 2, bounds[2:] - size / 2), size).round()


def searched_box(image: np.ndarray, region: Sequence[float] | None) -> np.ndarray:
    """The part of `region` that lies in the image, or without one the whole image."""
    limits = np.tile(image.shape[1::-1], 2)
    return np.clip(region or (0, 0, *limits[:2]), 0, limits).astype(float)


def _is_cut_off(boxes: np.ndarray, window: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(N,) whether a box reaches an edge of the window beyond which there is more to see."""
    at_edge = np.abs(boxes - window) < _EDGE_SHARE * box_sizes(window).max() + 1
    return np.asarray((at_edge & (window != bounds)).any(1))


def _overlap_any(boxes: np.ndarray, animals: Sequence[Instance]) -> np.ndarray:
    return np.asarray((box_iou(boxes, np.reshape([each.box for each in animals], (-1, 4))) > _APART_IOU).any(1))


def _odds_of_animal(instance: Instance) -> float:
    """By the detector and the pose network together. The network's two measures share one vote."""
    chances = np.array([instance.detector_score, instance.presence, instance.quality]).clip(max=0.999)
    return float(np.prod((chances / (1 - chances)) ** [1, 0.5, 0.5]))


def _mean_side(box: np.ndarray) -> float:
    return float(np.sqrt(box_sizes(box).prod()))
