"""`alula.load`: a pose network with its detector."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from alula.core.arguments import as_numbers
from alula.core.boxes import box_sizes
from alula.core.errors import AlulaError
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.detection.detector import detector_for
from alula.detection.instances import to_poses
from alula.detection.search import Search
from alula.media.images import read_image, to_rgb
from alula.pipeline.options import Options
from alula.runtime.estimator import Estimator
from alula.runtime.folder import find_model


class Model:
    """A pose network with its detector. `alula.load` makes one. The detector is fetched only when first needed."""

    def __init__(self, estimator: Estimator, detector: str | None = None, precision: str = "auto") -> None:
        self.estimator = estimator
        self.detector = cache(partial(detector_for, estimator.folder, estimator.device, detector, precision))

    @property
    def skeleton(self) -> Skeleton:
        """The keypoints that it finds."""
        return self.estimator.skeleton

    def predict(
        self, image: str | Path | np.ndarray, boxes: ArrayLike | None = None, min_size: float | None = None
    ) -> Poses:
        """Find the animals in one image, and their keypoints.

        Args:
            image: A photo's path, or an RGB array.
            boxes: (N, 4) x1, y1, x2, y2. They replace the detector, and give one pose each, in their order.
            min_size: The smallest animal to look for, in pixels across. By default 60 at 1080p, and at least 20.

        Returns:
            The poses, likeliest first. There may be none.

        Raises:
            AlulaError: If the image cannot be read, or the boxes are not corners.
        """
        pixels = read_image(image) if isinstance(image, str | Path) else to_rgb(np.asarray(image))
        if boxes is None:
            search = Search(self.estimator, self.detector(), Options(min_size=min_size).min_size)
            return to_poses(search.find_all(pixels), self.skeleton)
        checked = _checked_boxes(boxes)
        return Poses(*self.estimator.estimate(pixels, checked), checked, self.skeleton)


def load(
    name: str | Path = "bird",
    device: str = "auto",
    detector: str | None = None,
    precision: str = "auto",
    flip_test: bool | None = None,
    compile: bool = False,
) -> Model:
    """Open a model, to run it on single images.

    Args:
        name: A bundled model's name, a model's folder, or the hub id of a Hugging Face ViTPose.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        detector: A folder from `train_detector`, or a transformers detection model, in place of the usual one.
        precision: "auto", "f32", "half" (bf16 on a CPU, fp16 on a GPU) or "int8".
        flip_test: Average with the mirror image, at twice the cost. By default the model's card decides.
        compile: On a GPU, spend a minute or two on faster kernels.

    Raises:
        AlulaError: If there is no such model, device or precision.
    """
    return Model(Estimator(find_model(name), device, precision, flip_test, compile), detector, precision)


def _checked_boxes(boxes: ArrayLike) -> np.ndarray:
    array = as_numbers(boxes, "boxes").copy()
    if array.size and (array.ndim > 2 or array.shape[-1:] != (4,)):
        raise AlulaError(f"boxes must have the shape (N, 4), not {array.shape}")
    array = array.reshape(-1, 4)
    if not (np.isfinite(array).all() and (box_sizes(array) >= 0).all()):
        raise AlulaError("boxes must be finite corners x1, y1, x2, y2 with x1 <= x2 and y1 <= y2, not x, y, w, h")
    return array
