"""Poses together with their images: what every label format is read into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from types import MappingProxyType
from typing import Self

import numpy as np

from alula.core.poses import UNSET, Poses

UNIQUE = "single"  # DeepLabCut's individual for the points of no animal, such as the corners of an arena


@dataclass(frozen=True)
class ImageRef:
    """A photo, or one frame of a video."""

    path: Path
    frame: int | None = None
    width: int | None = None  # as the label file states it
    height: int | None = None
    id: int | None = None  # the label file's own number
    video: str | None = None  # the recording that it came from, to hold out whole videos
    time: float | None = None  # seconds
    data: bytes | None = field(default=None, repr=False, compare=False)  # an encoded image inside the label file


def stated_sizes(images: Iterable[ImageRef]) -> np.ndarray:
    """(N, 2) each image's width and height, or NaN where it states none. No file is read."""
    return np.array([(image.width, image.height) for image in images], float).reshape(-1, 2)


def outline_column(outlines: Sequence[tuple[np.ndarray, ...]]) -> np.ndarray:
    """(N,) objects, even where the polygons are alike enough in length to pass for one array."""
    return np.fromiter(outlines, object, len(outlines))


@dataclass(eq=False, repr=False, kw_only=True)
class Labels(Poses):
    """`Poses` and the images that they lie on. Images without an animal are kept.

    The attributes after `image_index` are (N,) arrays that only some formats have, and None otherwise.

    Attributes:
        images: Each photo or frame.
        image_index: (N,) each pose's place in `images`.
        split: The part of a data set: "train", "val" or "test".
        draft: Whether the pose is a model's, in a labelling project that also has a person's labels.
        label_file: Which of several joined files the pose came from, counted from 0.
        id: The file's own number for the pose.
        category_id: The file's number for the kind of animal.
        category: That kind's name.
        area: The animal's area in pixels, which COCO's scores use.
        outline: A tuple of (P, 2) polygons around the animal, from COCO's `segmentation`. It may be empty.
        iscrowd: Not 0 for a region with many animals.
        crowd_index: How crowded the image is, in CrowdPose.
        num_keypoints: CrowdPose's own count of keypoints, which its scores obey.
        head_size: The length in pixels by which MPII's scores divide an error.
        animal: The species, in Animal Kingdom. `animal_class`, `animal_subclass` and `animal_parent_class` go with it.
    """

    images: list[ImageRef]
    image_index: np.ndarray
    split: np.ndarray | None = None
    draft: np.ndarray | None = None
    label_file: np.ndarray | None = None
    id: np.ndarray | None = None
    category_id: np.ndarray | None = None
    category: np.ndarray | None = None
    area: np.ndarray | None = None
    outline: np.ndarray | None = None
    iscrowd: np.ndarray | None = None
    crowd_index: np.ndarray | None = None
    num_keypoints: np.ndarray | None = None
    head_size: np.ndarray | None = None
    animal: np.ndarray | None = None
    animal_class: np.ndarray | None = None
    animal_subclass: np.ndarray | None = None
    animal_parent_class: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.source is UNSET:
            self.source = np.array([str(image.path) for image in self.images], object)[self.image_index]
        if self.frame is UNSET:
            self.frame = np.array([image.frame or 0 for image in self.images], int)[self.image_index]
        if self.time is UNSET:
            self.time = np.array([image.time for image in self.images], float)[self.image_index]
        super().__post_init__()

    @property
    def extras(self) -> Mapping[str, np.ndarray]:
        """By name, the optional (N,) attributes that these labels have, with `track`, `track_name` and `score`."""
        given = {"track": self.has_tracks, "track_name": any(self.track_name), "score": not np.isnan(self.score).all()}
        given |= {each.name: getattr(self, each.name) is not None for each in fields(Labels) if each.default is None}
        return MappingProxyType({name: getattr(self, name) for name, present in given.items() if present})

    def on_images(self, images: list[ImageRef], image_index: np.ndarray) -> Self:
        """The same poses on other images, from which they take their source, frame and time."""
        return replace(self, images=images, image_index=image_index, source=UNSET, frame=UNSET, time=UNSET)

    def is_crowd(self) -> np.ndarray:
        """(N,) whether a row is a region with many animals."""
        return np.zeros(len(self), bool) if self.iscrowd is None else np.asarray(self.iscrowd != 0)

    def is_one_animal(self) -> np.ndarray:
        """(N,) False for a crowd, and for the arena's landmarks, which DeepLabCut keeps as the individual "single"."""
        return np.asarray(~self.is_crowd() & (self.track_name != UNIQUE))

    def rows_by_image(self) -> list[np.ndarray]:
        """For each image, the rows of its animals."""
        order = np.argsort(self.image_index, kind="stable")
        ends = np.cumsum(np.bincount(self.image_index, minlength=len(self.images)))
        return np.split(order, ends)[:-1]
