"""Finding the animals in an image: the detector proposes boxes, and the pose network looks into each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_from, nesting, shared_areas
from alula.detection.detections import Detections
from alula.detection.instances import PRESENT, Instance, estimate, is_duplicate
from alula.detection.networks import DetectorNetwork, PoseNetwork
from alula.detection.settings import DetectionSettings

DEFAULT_MIN_SIZE = 20
"""Pixels across the smallest animal. In large images it grows with the image."""

CLOSE_REACH = 3.0
"""A close look spans this many times the animal."""

_SAME_BOX_IOU, _SAME_ANIMAL_IOU, _APART_IOU = 0.55, 0.5, 0.25
_NESTED = 0.85  # of the smaller of two boxes, lying in the other
_NESTED_ODDS, _FLOCK_ODDS = -2, 2  # log odds: a box in another is often a part, and one among its like an animal
_FLOCK_SCORE, _FLOCK_SIZES = 0.9, 1.6  # the least score for that, and the greatest ratio of sizes
_POSE_WEIGHT = 0.5  # of the pose network's presence and quality, each against the detector's score
_WORTH_TILES = 1.25  # times the overview's scale
_SCALE_STEP = 3  # between passes. Tiles overlap by as many of their smallest animals, so none falls between two
_PORTRAIT_SIDE, _PORTRAIT_SHARE = 640, 0.2  # pixels across the image at most; of that, across its animal at least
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
        self._even_score = min(self._sight.even_score, self._sure_score)
        self.passed_over_small = False

    def find_all(self, image: np.ndarray) -> list[Instance]:
        """The animals in the image, the likeliest first."""
        if self._sight.whole_frame:  # it knows its animals at their size in a whole frame, so no region is cut out
            return self._confirm(image, self._detector.detect(image, self._sight.overview_side, self._min_score))
        bounds = self.bounds(image)
        seen = self._detect(image, bounds, self._sight.overview_side)
        if self._is_portrait(seen, bounds) and (found := self._confirm(image, seen)):
            return found
        if tiles := list(self._tiles(bounds)):  # they are the better judge of what is small in the overview
            seen = seen.select(seen.size * self._sight.overview_side / _mean_side(bounds) >= self._sight.smallest)
        for window, side in tiles:
            in_tile = self._detect(image, window, side)
            is_whole = in_tile.size * side / _mean_side(window) < self._sight.largest
            seen += in_tile.select(is_whole & ~_is_cut_off(in_tile.boxes, window, bounds))
        return self._confirm(image, self._large_enough(seen, bounds))

    def find_near(
        self, image: np.ndarray, box: np.ndarray, reach: float = CLOSE_REACH, expected: bool = False
    ) -> list[Instance]:
        """The animals in a window `reach` times the size of `box`. One that is `expected` there needs no pose."""
        bounds = self.bounds(image)
        window = self._window(box, reach, bounds)
        found = self._detect(image, window, self._sight.close_side)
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
        detections = detections.select(np.array([self.covers(image, box) for box in detections.boxes], bool))
        detections = detections.merge(_SAME_BOX_IOU)
        rows = zip(estimate(self.network, image, detections.boxes), detections.boxes, detections.score, strict=True)
        found: list[Instance] = []
        for instance in sorted((_combined(*row) for row in rows), key=self._log_odds, reverse=True):
            others = np.reshape([each.box for each in found], (-1, 4))
            if box_iou(instance.box[None], others).max(initial=0) > _SAME_ANIMAL_IOU:
                continue
            is_sure = instance.detector_score >= self._sure_score
            in_flock = instance.detector_score >= _FLOCK_SCORE and _is_in_flock(instance.box, others)
            is_nested = (nesting(instance.box, others) > _NESTED).any()
            if is_duplicate(instance, found):
                boxed = instance.without_keypoints()  # they lie on its neighbour
                is_likely = in_flock and instance.detector_score >= self._even_score
                if (is_sure or is_likely) and not is_duplicate(boxed, found):
                    found.append(boxed)
            elif is_sure or self._log_odds(instance) + (_NESTED_ODDS if is_nested else _FLOCK_ODDS * in_flock) >= 0:
                found.append(instance)
            elif expected is not None and box_iou(instance.box[None], expected[None])[0, 0] > _APART_IOU:
                found.append(replace(instance, is_faint=True))
        return found

    def _log_odds(self, instance: Instance) -> float:
        """That it is an animal, by the detector and the pose network together."""
        chances = np.clip([instance.detector_score, self._even_score, instance.presence, instance.quality], 1e-3, 0.999)
        return float(np.log(chances / (1 - chances)) @ [1, -1, _POSE_WEIGHT, _POSE_WEIGHT])

    def _detect(self, image: np.ndarray, window: np.ndarray, side: int) -> Detections:
        """The detector's boxes in a window, in the image's pixels."""
        x1, y1, x2, y2 = window.astype(int).tolist()
        if x2 <= x1 or y2 <= y1:
            return Detections.none()
        found = self._detector.detect(image[y1:y2, x1:x2], side, self._min_score)
        return found.shifted(np.array([x1, y1]))

    def _is_portrait(self, overview: Detections, bounds: np.ndarray) -> bool:
        """Whether a small image shows one large animal and no hint of another, so that it needs no tiles."""
        animals, side = overview.suppress(_APART_IOU), _mean_side(bounds)
        is_plain = (animals.size >= _PORTRAIT_SHARE * side) & (animals.score >= self._even_score)
        return side <= _PORTRAIT_SIDE and self._min_size is None and is_plain.tolist() == [True]

    def _smallest(self, bounds: np.ndarray) -> float:
        in_one_tile = _mean_side(bounds) * self._sight.smallest / self._sight.tile_side
        return self._min_size or max(DEFAULT_MIN_SIZE, in_one_tile)

    def _large_enough(self, detections: Detections, bounds: np.ndarray) -> Detections:
        """An animal that is found counts down to half the size that is looked for."""
        small = detections.size < self._smallest(bounds) / 2
        self.passed_over_small |= bool((small & (detections.score >= self._sure_score)).any())
        return detections.select(~small)

    def _tiles(self, bounds: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Overlapping windows, each with its input side, for the animals that are too small for the overview."""
        size, scale = box_sizes(bounds), self._sight.smallest / self._smallest(bounds)
        while _mean_side(bounds) * scale >= _WORTH_TILES * self._sight.overview_side:
            counts = np.maximum(np.round(size * scale / self._sight.tile_side), 1).astype(int)
            tile = (size + _SCALE_STEP * self._sight.smallest / scale * (counts - 1)) / counts
            starts = (np.linspace(0, spare, count) for spare, count in zip(size - tile, counts, strict=True))
            for start in product(*starts):
                corner = bounds[:2] + start
                yield np.concatenate([corner, corner + tile]).round(), round(np.sqrt(tile.prod()) * scale)
            scale /= _SCALE_STEP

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


def _combined(instance: Instance, box: np.ndarray, score: float) -> Instance:
    """The pose in a detector's box. Where both networks outline the same animal, their mean is the better box."""
    agree = instance.presence >= PRESENT and box_iou(box[None], instance.box[None])[0, 0] >= _SAME_ANIMAL_IOU
    return replace(instance, box=(box + instance.box) / 2 if agree else box, detector_score=score)


def _is_in_flock(box: np.ndarray, others: np.ndarray) -> bool:
    """Whether there are two animals of about its size, or it touches one."""
    ratios = box_sizes(others).max(1) / box_sizes(box).max().clip(1)
    alike = others[(ratios > 1 / _FLOCK_SIZES) & (ratios < _FLOCK_SIZES)]
    return len(alike) > 1 or bool(shared_areas(box, alike).any())


def _mean_side(box: np.ndarray) -> float:
    return float(np.sqrt(box_sizes(box).prod()))
