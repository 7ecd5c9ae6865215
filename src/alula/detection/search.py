"""Finding the animals in an image, whether they fill it or are a few dozen pixels across.

The detector is good at animals that are large in its input. Small ones it often boxes but calls something else. So a
large image gets a pass in tiles for boxes of any class. The pose network tries each, and the detector then looks
closely at those in which it sees an animal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from
from alula.detection.contrast import high_contrast_boxes
from alula.detection.detections import Detections
from alula.detection.instances import PLAUSIBLE_QUALITY, Instance, is_duplicate, without_duplicates
from alula.detection.networks import DetectorNetwork, PoseNetwork
from alula.detection.settings import DetectionSettings

DEFAULT_MIN_SIZE = 60
"""Pixels across the smallest animal. In images past 1080p it grows with the image."""

CLOSE_REACH = 2.0
"""A close look spans this many times the animal."""

# Sides of the detector's input, as the geometric mean of width and height.
_CLOSE_SIDE, _OVERVIEW_SIDE, _TILE_SIDE = 224, 320, 720
_DETECTABLE_PIXELS = 30  # across an animal in the detector's input, from which it gets a box
_LARGE_SHARE = 0.2  # of the image's side, from which the overview boxes an animal well
_FAINT_SCORE, _CERTAIN_SCORE = 0.05, 0.9
# Overlaps of two boxes, as IoU.
_TOUCHING_IOU, _SAME_ANIMAL_IOU, _SAME_CANDIDATE_IOU, _TAKEN_IOU, _SAME_POSE_IOU = 0.1, 0.3, 0.4, 0.5, 0.7
_QUALITY_NOISE = 0.15  # by which the poses in two nearly equal boxes may differ
_CONTRAST_CANDIDATES = 12  # tried in each tile, beside the detector's boxes
_MAX_FAILURES = 10  # candidates tried in vain, before the fainter ones of a pass are dropped
_MAX_UNNAMED_SIZE = 4  # times the smallest size: the detector would have named a larger animal
_MIN_PART_SHARE = 1 / 6  # of an animal's size: a smaller box on it may be another animal in front
_EDGE_SHARE = 0.02  # of a window, within which a box counts as cut off


class Search:
    """A detector and a pose network at work on images, or on the `region` of each."""

    def __init__(
        self,
        network: PoseNetwork,
        detector: DetectorNetwork,
        min_size: float | None = None,
        region: Sequence[float] | None = None,
        settings: DetectionSettings | None = None,
    ) -> None:
        self.skeleton, self.detects_every_frame = network.skeleton, detector.whole_frame
        self._network, self._detector = network, detector
        self._min_size, self._region, self._settings = min_size, region, settings or DetectionSettings()
        self._min_score = self._settings.min_score or detector.threshold
        self._image: np.ndarray | None = None
        self._tried: list[Instance] = []  # in that image

    def estimate(self, image: np.ndarray, boxes: np.ndarray) -> list[Instance]:
        """A pose for each box, whatever is in it."""
        if not len(boxes):
            return []
        keypoints, confidence = self._network.estimate(image, boxes)
        return [Instance(*fields) for fields in zip(boxes, keypoints, confidence.astype(float), strict=True)]

    def find_all(self, image: np.ndarray, known: Sequence[np.ndarray] = ()) -> list[Instance]:
        """The animals in the image, the likeliest first. Small ones in the `known` boxes are passed over."""
        if self._detector.whole_frame:
            return self._find_with_finder(image)
        bounds = self.bounds(image)
        overview = self._detect(image, bounds, _OVERVIEW_SIDE)
        likely, large = overview.score >= self._min_score, overview.size >= _LARGE_SHARE * _mean_side(bounds)
        found = self._confirm(image, overview.select(likely & large))
        smallest = self._min_size or max(DEFAULT_MIN_SIZE, _mean_side(bounds) * _DETECTABLE_PIXELS / _TILE_SIDE)
        if _mean_side(bounds) * _DETECTABLE_PIXELS / smallest > _OVERVIEW_SIDE:
            for candidates in self._candidates_in_tiles(image, smallest):
                found = self._try_candidates(image, candidates, smallest, found, known)
        elif not found:
            return self._try_candidates(image, overview, smallest, found, known)
        return self._try_candidates(image, overview.select(likely & ~large), smallest, found, known)

    def find_near(self, image: np.ndarray, box: np.ndarray, reach: float = CLOSE_REACH) -> list[Instance]:
        """The animals within a window `reach` times the size of `box`."""
        return self._confirm(image, self._detect_around(image, box, reach))

    def guess(self, image: np.ndarray, box: np.ndarray, smallest: float = DEFAULT_MIN_SIZE) -> Instance | None:
        """The animal that the pose network alone sees in a rough box, in the box around its keypoints."""
        side = box_sizes(box).max()
        sides = [max(side, smallest), *([side / 2] if side > 2 * smallest else [])]
        crops = boxes_from(box_centres(box), np.outer(sides, [1, 1]))
        best = max(self.estimate(image, crops), key=lambda instance: instance.quality)
        if best.quality >= PLAUSIBLE_QUALITY:
            [best] = self.estimate(image, best.outline()[None])
        return replace(best, box=best.outline()) if best.quality >= PLAUSIBLE_QUALITY else None

    def verify(self, image: np.ndarray, guess: Instance) -> list[Instance]:
        """The animal of `guess`, if the detector agrees, and any others close by."""
        detections = self._detect_around(image, guess.box, CLOSE_REACH)
        # On small or crowded animals, the keypoints give a better box than the detector.
        detections.boxes[box_iou(guess.box[None], detections.boxes)[0] > _SAME_ANIMAL_IOU] = guess.box
        return self._confirm(image, detections)

    def bounds(self, image: np.ndarray) -> np.ndarray:
        """The box that is searched."""
        return searched_box(image, self._region)

    def covers(self, image: np.ndarray, box: np.ndarray) -> bool:
        """Whether the middle of `box` lies in what is searched."""
        return _is_centred_in(box, self.bounds(image)[None])

    def _find_with_finder(self, image: np.ndarray) -> list[Instance]:
        """A finder knows its animals at their size in a whole frame, so it sees the whole frame even with a region."""
        detections = self._detector.detect(image, _OVERVIEW_SIDE, self._min_score)
        detections = detections.select(np.array([self.covers(image, box) for box in detections.boxes], bool))
        return without_duplicates(self.estimate(image, detections.suppress(detections.score, _SAME_POSE_IOU).boxes))

    def _candidates_in_tiles(self, image: np.ndarray, smallest: float) -> Iterator[Detections]:
        """For each tile, the detector's boxes of any class, and then the spots of high contrast."""
        for window, side in _tiles(self.bounds(image), smallest):
            detections = self._detect(image, window, side)
            small = detections.size < _MAX_UNNAMED_SIZE * smallest
            yield detections.select(small | (detections.score >= self._min_score))
            x1, y1, x2, y2 = window.astype(int)
            spots = high_contrast_boxes(image[y1:y2, x1:x2], smallest)[:_CONTRAST_CANDIDATES]
            yield Detections.unscored(spots).shifted(window[:2])

    def _try_candidates(
        self,
        image: np.ndarray,
        candidates: Detections,
        smallest: float,
        found: list[Instance],
        known: Sequence[np.ndarray],
    ) -> list[Instance]:
        """`found`, and the animals among boxes of any class. The pose network, being cheaper, looks first."""
        candidates, failures = candidates.suppress(candidates.objectness, _SAME_CANDIDATE_IOU), 0
        for box, likely in zip(candidates.boxes, candidates.score >= self._min_score, strict=True):
            taken = np.reshape([*known, *(each.box for each in found if each.quality >= PLAUSIBLE_QUALITY)], (-1, 4))
            if (box_iou(box[None], taken) > _TAKEN_IOU).any():
                continue
            if not likely and (failures >= _MAX_FAILURES or _may_be_part_of(box, taken)):
                continue
            count_before = len(found)
            guess = self.guess(image, box, smallest)
            if guess is not None and not is_duplicate(guess, found):
                found = without_duplicates([*found, *self.verify(image, guess)])
            elif guess is None and likely:
                found = without_duplicates([*found, *self.find_near(image, box)])
            failures += len(found) == count_before
        return found

    def _detect_around(self, image: np.ndarray, box: np.ndarray, reach: float, retry: bool = True) -> Detections:
        """Detections around `box`. If the window cuts the animal off, it moves onto it and tries once more."""
        bounds = self.bounds(image)
        size = np.minimum(reach * max(box_sizes(box).max(), 0.8 * DEFAULT_MIN_SIZE), box_sizes(bounds))
        window = boxes_from(box_centres(box).clip(bounds[:2] + size / 2, bounds[2:] - size / 2), size).round()
        found = self._detect(image, window, _CLOSE_SIDE if reach <= CLOSE_REACH else _OVERVIEW_SIDE)
        overlap = box_iou(box[None], found.boxes)[0]
        # A faint detection counts only where an animal was expected.
        wanted = (found.score >= self._min_score) | ((found.score >= _FAINT_SCORE) & (overlap > _SAME_ANIMAL_IOU))
        cut_off = ((np.abs(found.boxes - window) < _EDGE_SHARE * size.max()) & (window != bounds)).any(1)
        expected = wanted & (overlap > _TOUCHING_IOU)
        wanted &= expected | (found.size >= (self._min_size or DEFAULT_MIN_SIZE) / 2)
        whole = found.select(wanted & ~cut_off)
        if retry and expected.any() and cut_off[expected].all():
            best = found.boxes[expected][found.score[expected].argmax()]
            return whole + self._detect_around(image, best, CLOSE_REACH, retry=False)
        return whole

    def _detect(self, image: np.ndarray, window: np.ndarray, side: int) -> Detections:
        """Every box that the detector draws in a window, in the image's pixels."""
        x1, y1, x2, y2 = window.astype(int).tolist()
        if x2 <= x1 or y2 <= y1:
            return Detections.unscored(np.empty((0, 4)))
        return self._detector.detect(image[y1:y2, x1:x2], side).shifted(np.array([x1, y1]))

    def _confirm(self, image: np.ndarray, detections: Detections) -> list[Instance]:
        """The detections whose poses are good enough, without repeats."""
        detections = detections.suppress(detections.score, _SAME_POSE_IOU)
        needed = self._quality_needed(image, detections)
        if image is not self._image:
            self._image, self._tried = image, []
        # Looks at a crowd overlap, and would try the same onlookers again and again.
        tried_boxes = np.reshape([each.box for each in self._tried], (-1, 4))
        too_poor = np.array([each.quality for each in self._tried]) < needed[:, None] - _QUALITY_NOISE
        untried = ~((box_iou(detections.boxes, tried_boxes) > _SAME_POSE_IOU) & too_poor).any(1)
        instances = self.estimate(image, detections.boxes[untried])
        self._tried += instances
        qualities = zip(instances, needed[untried], strict=True)
        return without_duplicates(instance for instance, quality in qualities if instance.quality >= quality)

    def _quality_needed(self, image: np.ndarray, detections: Detections) -> np.ndarray:
        """(N,) the less a detection proves, the more its pose must."""
        large = detections.size >= _LARGE_SHARE * _mean_side(self.bounds(image))
        likely = detections.score >= self._min_score
        needed = np.full(len(detections), self._settings.quality_if_faint)
        needed[likely] = self._settings.quality_if_small
        needed[likely & large] = self._settings.quality_if_large
        needed[likely & large & (detections.score >= _CERTAIN_SCORE)] = self._settings.quality_if_certain
        return needed


def searched_box(image: np.ndarray, region: Sequence[float] | None) -> np.ndarray:
    """The part of `region` that lies in the image, or without one the whole image."""
    limits = np.tile(image.shape[1::-1], 2)
    return np.clip(region or (0, 0, *limits[:2]), 0, limits).astype(float)


def _tiles(bounds: np.ndarray, smallest: float) -> Iterator[tuple[np.ndarray, int]]:
    """Overlapping windows, each with the input side at which an animal of the smallest size gets a box."""
    scale, size = _DETECTABLE_PIXELS / smallest, box_sizes(bounds)
    counts = np.maximum(np.round(size * scale / _TILE_SIDE), 1).astype(int)
    tile = (size + 2 * smallest * (counts - 1)) / counts
    starts = (np.linspace(0, spare, count) for spare, count in zip(size - tile, counts, strict=True))
    for start in product(*starts):
        corner = bounds[:2] + start
        yield np.concatenate([corner, corner + tile]).round(), round(np.sqrt(tile.prod()) * scale)


def _mean_side(box: np.ndarray) -> float:
    return float(np.sqrt(box_sizes(box).prod()))


def _may_be_part_of(box: np.ndarray, animals: np.ndarray) -> bool:
    return _is_centred_in(box, animals[_MIN_PART_SHARE * box_sizes(animals).max(1) < box_sizes(box).max()])


def _is_centred_in(box: np.ndarray, others: np.ndarray) -> bool:
    centre = box_centres(box)
    return bool(((others[:, :2] <= centre) & (centre <= others[:, 2:])).all(1).any())
