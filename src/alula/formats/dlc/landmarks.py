"""DeepLabCut's unique bodyparts: points of the scene, such as an arena's corners, that belong to no animal.

They travel with their image, so that nothing counts them, trains on them or draws a box around them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from alula.core.labels import UNIQUE, ImageRef, Labels


@dataclass(frozen=True, kw_only=True)
class ImageWithLandmarks(ImageRef):
    landmark_names: list[str] = field(compare=False)
    landmarks: np.ndarray = field(
        compare=False, repr=False
    )  # x, y and likelihood for each name, as DeepLabCut has them


def with_landmarks(image: ImageRef, names: list[str], points: np.ndarray) -> ImageRef:
    own = {each.name: getattr(image, each.name) for each in fields(ImageRef)}
    return ImageWithLandmarks(**own, landmark_names=names, landmarks=points)


def landmarks_of(images: Sequence[ImageRef]) -> tuple[list[str], np.ndarray]:
    """The landmarks' names, and their (images, names, 3) x, y and likelihood."""
    marked = {place: image for place, image in enumerate(images) if isinstance(image, ImageWithLandmarks)}
    names = list(dict.fromkeys(name for image in marked.values() for name in image.landmark_names))
    points = np.full((len(images), len(names), 3), np.nan)
    for place, image in marked.items():
        points[place, [names.index(name) for name in image.landmark_names]] = image.landmarks
    return names, points


def set_landmarks_apart(labels: Labels) -> Labels:
    """Move onto their images the landmarks that another format holds as a track with DeepLabCut's name for them."""
    unique = labels.track_name == UNIQUE
    if not unique.any() or unique.all():
        return labels
    own = labels.placed[unique].any(0)
    names = np.array(labels.skeleton.names)[own].tolist()
    images = list(labels.images)
    for row in np.flatnonzero(unique):
        points = np.column_stack([labels.keypoints[row], labels.confidence[row]])[own]
        images[labels.image_index[row]] = with_landmarks(images[labels.image_index[row]], names, points)
    animals = replace(labels.select(~unique), images=images)
    return animals.renamed(labels.skeleton.part(~own | animals.placed.any(0)))
