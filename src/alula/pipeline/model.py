"""`alula.load`: a pose network with its detector."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from alula.core.boxes import box_sizes
from alula.core.errors import AlulaError
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.media.images import read_image, to_rgb
from alula.pipeline.moments import Sighting
from alula.pipeline.search import Search
from alula.runtime.detector import detector_for
from alula.runtime.estimator import Estimator
from alula.runtime.folder import find_model


class Model:
    """Finds animals and their keypoints. The detector is fetched and compiled only when first needed."""

    def __init__(self, estimator: Estimator, detector: str | None = None, precision: str = "auto") -> None:
        self.estimator = estimator
        self.detector = cache(partial(detector_for, estimator.folder, estimator.device, detector, precision))

    @property
    def skeleton(self) -> Skeleton:
        return self.estimator.skeleton

    def predict(
        self, image: str | Path | np.ndarray, boxes: ArrayLike | None = None, min_size: float | None = None
    ) -> Poses:
        """The animals in a photo or an RGB array, likeliest first. There may be none.

        Args:
            boxes: (N, 4) x1, y1, x2, y2. They replace the detector, and give one pose each, in their order.
            min_size: The smallest animal to look for, in pixels across. By default 60, or more past 1080p.
        """
        pixels = read_image(image) if isinstance(image, str | Path) else to_rgb(np.asarray(image))
        if boxes is None:
            return as_poses(Search(self.estimator, self.detector, min_size).everywhere(pixels), self.skeleton)
        checked = check_boxes(boxes)
        return Poses(*self.estimator.estimate(pixels, checked), checked, self.skeleton)


def load(
    name: str | Path = "bird",
    device: str = "auto",
    detector: str | None = None,
    precision: str = "auto",
    flip_test: bool | None = None,
    compile: bool = False,
) -> Model:
    """A bundled model by name, a model's folder, or a Hugging Face ViTPose by its id.

    `detector` is any transformers detection model, by id or folder. `Estimator` explains the other arguments.
    """
    return Model(Estimator(find_model(name), device, precision, flip_test, compile), detector, precision)


def as_poses(sightings: Sequence[Sighting], skeleton: Skeleton) -> Poses:
    return Poses(
        np.reshape([sighting.keypoints for sighting in sightings], (-1, len(skeleton), 2)),
        np.reshape([sighting.confidence for sighting in sightings], (-1, len(skeleton))),
        np.reshape([sighting.box for sighting in sightings], (-1, 4)),
        skeleton,
    )


def check_boxes(boxes: ArrayLike) -> np.ndarray:
    array = np.array(boxes, dtype=float)
    if array.size and (array.ndim > 2 or array.shape[-1:] != (4,)):
        raise AlulaError(f"boxes must have the shape (N, 4), not {array.shape}")
    array = array.reshape(-1, 4)
    if not (np.isfinite(array).all() and (box_sizes(array) >= 0).all()):
        raise AlulaError("boxes must be finite corners x1, y1, x2, y2 with x1 <= x2 and y1 <= y2, not x, y, w, h")
    return array
