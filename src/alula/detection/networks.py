"""What detection and tracking need of the two networks."""

from typing import NamedTuple, Protocol

import numpy as np

from alula.core.skeleton import Skeleton
from alula.detection.detections import Detections
from alula.runtime.estimator import Estimates


class PoseNetwork(Protocol):
    skeleton: Skeleton

    def locate(self, image: np.ndarray, boxes: np.ndarray) -> Estimates:
        """What it sees in (N, 4) boxes."""


class Sight(NamedTuple):
    """How a kind of detector is best used. A side is the geometric mean of its input's width and height."""

    min_score: float  # from which a box is worth a look by the pose network
    even_score: float  # from which it is more likely an animal than not, if the pose network is undecided
    sure_score: float  # from which it is an animal, whatever its pose
    overview_side: int = 320  # for a whole image
    close_side: int = 224  # for the surroundings of one animal
    tile_side: int = 720
    smallest: int = 30  # pixels across an animal in its input, from which it is found
    largest: float = np.inf  # the same, past which it boxes only a part
    whole_frame: bool = False  # it was trained on whole frames at one scale, and is cheap enough to run on each


class DetectorNetwork(Protocol):
    sight: Sight

    def detect(self, image: np.ndarray, side: int, min_score: float = 0.0) -> Detections:
        """The boxes in an image that is scaled to about `side` x `side` pixels."""
