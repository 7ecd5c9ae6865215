"""Where cut-out animals are pasted, so that a network meets crowds although its labels show single animals."""

from typing import NamedTuple

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_around
from alula.core.crops import Preprocessing
from alula.core.labels import Labels
from alula.training.painting import NO_PICTURE, Layers, Pictures

_ALIKE_WITHIN = 8  # rows: label files list one species or one video together
_TILT = 0.35  # radians, the spread of a pasted animal's angle
_NEIGHBOUR_CHANCES = (0.7, 0.35, 0.5)  # two behind the animal, and one before it
_NEIGHBOUR_DISTANCES = ((0.2, 0.2, 0.35), 0.85)  # from the animal's centre, in its sizes
_WORSE_FIT = 0.15  # by which a neighbour must fit the crop less well than the animal that is meant
_BEHIND = 2

OWN_LAYER = 1 + _BEHIND
"""In a crowd, the layer of the animal that is meant. Higher ones cover it."""


class Pasted(NamedTuple):
    layers: Layers
    boxes: np.ndarray  # (N, L, 4) in the sample's pixels


class Paster:
    """Pastes the labels' whole animals."""

    def __init__(self, labels: Labels, pictures: Pictures, spin: float) -> None:
        self._pictures, self._shapes, self._spin = pictures, pictures.silhouettes, spin
        self.is_donor = self._shapes.can_be_pasted(pictures.images.sizes(labels.image_index)) & ~labels.is_crowd()
        self.donors = np.flatnonzero(self.is_donor)

    def alike(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """(N, count) animals to paste beside each of `rows`: itself, its kind or any, as flocks are."""
        reach = rng.choice([0, _ALIKE_WITHIN, _ALIKE_WITHIN, len(self.donors)], (len(rows), 1))
        places = np.searchsorted(self.donors, rows)[:, None] + rng.integers(-reach, reach + 1, (len(rows), count))
        return self.donors[places % len(self.donors)]

    def paste(self, rows: np.ndarray, centres: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> Pasted:
        """The (N, L) animals at (N, L, 2) centres and (N, L) sizes in their samples, turned and mirrored at random."""
        spun = rng.random(rows.shape) < self._spin
        angles = np.where(spun, rng.uniform(-np.pi, np.pi, rows.shape), rng.normal(0, _TILT, rows.shape))
        scales = np.stack([rng.choice([-1, 1], rows.shape), np.ones(rows.shape)], -1)
        scales *= (sides / box_sizes(self._shapes.boxes[rows]).max(-1))[..., None]
        placing = Placing(box_centres(self._shapes.boxes[rows]), centres, scales, angles)
        layers = Layers(*self._pictures.cutouts(rows, placing.transform()), rng.uniform(0.75, 1.15, rows.shape))
        return Pasted(layers, boxes_around(placing.place(self._shapes.extremes[rows])))

    def crowd(
        self, alone: Layers, rows: np.ndarray, boxes: np.ndarray, spec: Preprocessing, rng: np.random.Generator
    ) -> Layers:
        """Neighbours around the animals in `rows`, which lie in (N, 4) `boxes` of their crops. NaN gets none.

        The network is never told which animal is meant. It learns that this is the one that fits the crop best.
        """
        chosen, boxes, shape = np.isfinite(boxes[:, 0]), np.nan_to_num(boxes), (len(rows), len(_NEIGHBOUR_CHANCES))
        sides = box_sizes(boxes).max(-1, keepdims=True).clip(1)
        bearings, distances = rng.uniform(0, 2 * np.pi, shape), sides * rng.uniform(*_NEIGHBOUR_DISTANCES, shape)
        offsets = distances[..., None] * np.stack([np.cos(bearings), np.sin(bearings)], -1)
        kin, their_sides = self.alike(rows, shape[1], rng), sides * rng.lognormal(0, 0.2, shape)
        others, their_boxes = self.paste(kin, box_centres(boxes)[:, None] + offsets, their_sides, rng)
        shown = chosen[:, None] & (rng.random(shape) < _NEIGHBOUR_CHANCES)
        shown &= _misfit(their_boxes, spec) > _misfit(boxes, spec)[:, None] + _WORSE_FIT
        can_go_on_top = chosen & self.is_donor[rows]
        shown[:, :_BEHIND] &= can_go_on_top[:, None]
        others.picture[~shown] = NO_PICTURE

        own = Layers.single(*self._pictures.cutouts(rows, alone.transform[:, 0]))
        own.picture[~can_go_on_top] = NO_PICTURE
        behind, before = (Layers(*(column[:, part] for column in others)) for part in np.s_[:_BEHIND, _BEHIND:])
        return Layers.stacked(alone, behind, own, before)


class Placing(NamedTuple):
    """How pictures lie in their samples. The fields may have any leading axes."""

    source: np.ndarray  # (..., 2) a point of the picture
    target: np.ndarray  # (..., 2) where it lies in the sample
    scales: np.ndarray  # (..., 2) along the sample's x and y; negative mirrors
    angles: np.ndarray  # (...)

    def place(self, points: np.ndarray) -> np.ndarray:
        """(..., P, 2) points of the picture, in the sample."""
        turned = (points - self.source[..., None, :]) @ self._turn()
        return np.asarray(turned * self.scales[..., None, :] + self.target[..., None, :])

    def transform(self) -> np.ndarray:
        """(..., 2, 3) from the sample to the picture."""
        linear = self._turn() / self.scales[..., None, :]
        return np.concatenate([linear, self.source[..., None] - linear @ self.target[..., None]], -1)

    def _turn(self) -> np.ndarray:
        cos, sin = np.cos(self.angles), np.sin(self.angles)
        return np.stack([cos, -sin, sin, cos], -1).reshape(*self.angles.shape, 2, 2)


def _misfit(boxes: np.ndarray, spec: Preprocessing) -> np.ndarray:
    """How far boxes are from the place and size of the one that a crop was cut for, in sizes of that one."""
    crop = np.array([spec.width, spec.height])
    filled = (box_sizes(boxes).clip(1) * spec.padding / crop).max(-1)
    off_centre = np.linalg.norm((box_centres(boxes) - (crop - 1) / 2) * spec.padding / crop, axis=-1)
    return np.asarray(off_centre + np.abs(np.log(filled)) / 2)
