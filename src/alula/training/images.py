"""The images that training reads again and again."""

from collections.abc import Iterable

import cv2
import numpy as np

from alula.core.labels import Labels, stated_sizes
from alula.media.sources import is_frame, load_images

MEMORY_BYTES = 4_000_000_000


class ImageStore:
    """Decoded images, kept while memory allows. Past that, photos are read again and video frames kept as PNG."""

    def __init__(self, labels: Labels, empty_images: Iterable[int] = ()) -> None:
        self._refs, self._sizes = labels.images, stated_sizes(labels.images)
        self._kept: dict[int, np.ndarray] = {}
        self._bytes = 0
        frames = [
            int(index) for index in (*np.unique(labels.image_index), *empty_images) if is_frame(self._refs[index])
        ]
        for position, image in load_images([self._refs[index] for index in frames]):
            self._keep(
                frames[position], image if self._bytes < MEMORY_BYTES else cv2.imencode(".png", image)[1].ravel()
            )

    def __getitem__(self, index: int) -> np.ndarray:
        image = self._kept.get(index)
        if image is None:
            _, image = next(load_images([self._refs[index]]))
            if self._bytes < MEMORY_BYTES:
                self._keep(index, image)
        return image if image.ndim == 3 else np.asarray(cv2.imdecode(image, cv2.IMREAD_UNCHANGED))

    def sizes(self, indices: np.ndarray) -> np.ndarray:
        """(N, 2) widths and heights. An image is read only if its labels state none."""
        for index in np.unique(indices[np.isnan(self._sizes[indices]).any(-1)]):
            self._sizes[index] = self[index].shape[1::-1]
        return np.asarray(self._sizes[indices])

    def _keep(self, index: int, image: np.ndarray) -> None:
        self._kept[index] = image
        self._bytes += image.nbytes
