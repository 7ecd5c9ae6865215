"""Moving labels between the stored pixels of an anamorphic video, which other tools use, and the square ones shown."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alula.core.labels import ImageRef, Labels
from alula.media.reader import Size, Stretch


def on_shown_pixels(labels: Labels, unsized_are_stored: bool = True) -> Labels:
    """The labels, with those that were made on an anamorphic video's stored pixels moved to where Alula shows them.

    The size that they state tells which those are. Without one, `unsized_are_stored` decides: it is true of other
    tools' files, and false of Alula's own tables.
    """

    def resizing(image: ImageRef, stretch: Stretch) -> tuple[Size, Size] | None:
        is_stored = (image.width, image.height) == stretch.stored if image.width else unsized_are_stored
        return (stretch.stored, stretch.shown) if is_stored else None

    return _resized(labels, resizing)


def on_stored_pixels(labels: Labels) -> Labels:
    """The reverse, for a file that sends another tool to the video itself rather than to extracted frames."""

    def resizing(image: ImageRef, stretch: Stretch) -> tuple[Size, Size] | None:
        is_shown = not image.width or (image.width, image.height) == stretch.shown
        return (stretch.shown, stretch.stored) if is_shown else None

    return _resized(labels, resizing)


def _resized(labels: Labels, resizing: Callable[[ImageRef, Stretch], tuple[Size, Size] | None]) -> Labels:
    """`resizing` gives a frame's old and new size, or None to leave it."""
    videos = {image.path for image in labels.images if image.frame is not None and image.data is None}
    if not videos:
        return labels
    from alula.media.video import anamorphic_stretch  # imports OpenCV, which labels on photos do not need

    stretches = {path: stretch for path in videos if (stretch := anamorphic_stretch(path))}
    if not stretches:
        return labels
    images, factors = list(labels.images), np.ones((len(labels.images), 2))
    for place, image in enumerate(labels.images):
        if image.data is None and image.path in stretches and (sizes := resizing(image, stretches[image.path])):
            old, new = sizes
            images[place] = replace(image, width=new[0], height=new[1])
            factors[place] = np.divide(new, old)
    factor = factors[labels.image_index]
    moved = (factor != 1).any(axis=1)

    def scaled(points: np.ndarray) -> np.ndarray:
        # The image's corner stays put, and lies half a pixel from the first pixel's centre.
        return points * factor[:, None] + (factor[:, None] - 1) / 2

    return replace(
        labels,
        images=images,
        keypoints=scaled(labels.keypoints),
        boxes=scaled(labels.boxes.reshape(-1, 2, 2)).reshape(-1, 4),
        xyz=np.where(moved[:, None, None], np.nan, labels.xyz),  # it was lifted from the other shape
        outline=None,
        area=None if labels.area is None else labels.area * factor.prod(axis=1),
    )
