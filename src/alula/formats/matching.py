"""Finding the labelled image that a prediction from another file belongs to."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.media.sources import is_frame

_DEEPEST = 8
_NAME_ALONE = 2  # the length of a key without a folder


def match_images(predictions: Labels, truth: Labels, source: Path) -> Labels:
    """The predictions on `truth`'s images, without those on other images.

    Two images are the same if their frame numbers and the ends of their paths agree, and no other agrees as far.
    """
    owners: dict[tuple[object, ...], list[int]] = {}
    for position, image in enumerate(truth.images):
        for key in _keys(image):
            owners.setdefault(key, []).append(position)
    # For each labelled image, the candidates that agree the furthest.
    best: dict[int, tuple[int, list[int]]] = {}
    keys = [next((key for key in _keys(image) if key in owners), ()) for image in predictions.images]
    # Once folder names agree anywhere, a file name alone is a coincidence: every video has its img001.png.
    shortest = _NAME_ALONE + any(len(key) > _NAME_ALONE for key in keys)
    for own, (image, key) in enumerate(zip(predictions.images, keys, strict=True)):
        if len(key) < shortest:
            continue
        if len(owners[key]) > 1:
            raise AlulaError(f"{source}: {image.path} could be any of {len(owners[key])} labelled images of that name")
        (position,) = owners[key]
        if len(key) > best.get(position, (0, []))[0]:
            best[position] = len(key), []
        if len(key) == best[position][0]:
            best[position][1].append(own)
    places = np.full(len(predictions.images), -1)
    for position, (_, candidates) in best.items():
        if len(candidates) > 1:
            raise AlulaError(f"{source}: {len(candidates)} of its images could be {truth.images[position].path}")
        places[candidates] = position
    if predictions.images and truth.images and not best:
        raise AlulaError(
            f"{source}: none of its images, such as {predictions.images[0].path.name}, "
            f"is among the labelled ones, such as {truth.images[0].path.name}"
        )
    kept = predictions.select(places[predictions.image_index] >= 0)
    return kept.on_images(truth.images, places[kept.image_index])


def _keys(image: ImageRef) -> Iterator[tuple[object, ...]]:
    """Ever shorter ends of the path. A frame that was saved as a picture is also known by its video's name."""
    frame = image.frame if is_frame(image) else None
    parts = (*image.path.parent.parts, image.path.stem, image.path.suffix)
    yield frame, *parts
    for depth in range(min(_DEEPEST, len(parts) - 1), 0, -1):
        yield frame, *parts[-1 - depth : -1]
    if frame is None and image.frame is not None and image.video:
        yield image.frame, Path(image.video).stem
