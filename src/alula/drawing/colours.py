"""One palette for overlays, plots and the report. Left and right stay apart for colour-blind readers."""

import numpy as np

from alula.core.poses import PlacedBy, Poses
from alula.core.skeleton import Skeleton

Colour = tuple[int, int, int]

MIDDLE: Colour = (245, 245, 240)
LEFT: Colour = (56, 189, 248)
RIGHT: Colour = (251, 146, 60)
SIDES = (MIDDLE, LEFT, RIGHT)
TRUTH: Colour = (74, 222, 128)
CORRECTED = TRUTH
ERROR: Colour = (244, 63, 94)
INK: Colour = (17, 22, 28)
TRACKS: tuple[Colour, ...] = (
    (250, 204, 21),
    (192, 132, 252),
    (52, 211, 153),
    (244, 114, 182),
    (129, 160, 255),
    (163, 230, 53),
    (248, 113, 113),
    (103, 232, 249),
)


def keypoint_sides(skeleton: Skeleton) -> np.ndarray:
    """(K,) positions in `SIDES`: 0 on the midline, 1 left, 2 right."""
    sides = np.zeros(len(skeleton), dtype=int)
    sides[skeleton.pair_indices] = 1, 2
    return sides


def edge_sides(skeleton: Skeleton) -> np.ndarray:
    """(E,) positions in `SIDES`. An edge from left to right counts as the middle."""
    return np.bitwise_or.reduce(keypoint_sides(skeleton)[skeleton.edge_indices], axis=1) % 3


def corrected_points(poses: Poses) -> np.ndarray:
    """(N, K) whether a person placed a keypoint among a model's. Plain labels, without a confidence, are not."""
    return np.asarray((poses.placed_by == PlacedBy.PERSON) & np.isfinite(poses.confidence))
