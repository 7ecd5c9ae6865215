"""A study's frames with their labels, and turning them into `Labels` and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from alula.core.labels import ImageRef, Labels
from alula.core.poses import PlacedBy, Poses, State, Visibility
from alula.core.skeleton import Skeleton
from alula.formats.assemble import assemble

MAX_ANIMALS = 200
"""In one frame."""

Status = Literal["todo", "draft", "done", "empty"]
Role = Literal["", "training", "held out"]

_VISIBILITIES = {"visible": Visibility.VISIBLE, "occluded": Visibility.OCCLUDED, "hidden": Visibility.HIDDEN}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Point(Strict):
    xy: tuple[float, float] | None = None
    state: Literal["visible", "occluded", "hidden"] = "visible"
    by: Literal["person", "model", "accepted"] = "person"  # accepted: a model placed it, and a person agreed

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.xy is None) != (self.state == "hidden"):
            raise ValueError("a point has a position unless it is hidden")
        return self


class Animal(Strict):
    points: dict[str, Point] = {}  # by keypoint; those that left the skeleton stay here, in case they return
    box: tuple[float, float, float, float] | None = None  # from an imported file, or a model that saw no keypoint


class FrameLabels(Strict):
    """What a person edits in one frame."""

    animals: list[Animal] = Field(default=[], max_length=MAX_ANIMALS)
    empty: bool = False  # looked at, and without any animal

    def status(self, skeleton: Skeleton) -> Status:
        """Only `done` and `empty` frames train. One unaccepted point holds back its whole frame."""
        points = [animal.points[name] for animal in self.animals for name in skeleton.names if name in animal.points]
        if any(point.by == "model" for point in points):
            return "draft"
        if any(point.xy for point in points):
            return "done"
        return "empty" if self.empty and not self.animals else "todo"


class LabelledFrame(Strict):
    """A picture of a study, and its labels.

    Attributes:
        id: Its number in the study.
        source: The photo or video that it came from.
        frame: Its number in that video, or None for a photo.
        picture: Its own file. That of a video's frame is a copy, given from the study's folder.
        labels: The animals.
        revision: Rises with each change, so that two editors cannot overwrite each other.
        role: Set by the first training after it is labelled, and never changed.
    """

    id: int
    source: str
    frame: int | None
    picture: str
    labels: FrameLabels
    revision: int
    role: Role


def animals_of(poses: Poses, skeleton: Skeleton, renamed: Mapping[str, str] | None = None) -> list[Animal]:
    """The poses as labels to edit, matched by name. A model's guesses at what it could not see are left out.

    `renamed` gives the present name of any keypoint that had another when the poses were made.
    """
    places = skeleton.indices((renamed or {}).get(name, name) for name in poses.skeleton.names)
    by_person, state, animals = poses.placed_by == PlacedBy.PERSON, poses.state, []
    states = {visibility: name for name, visibility in _VISIBILITIES.items()}
    for row in range(len(poses)):
        points = {}
        for keypoint in np.flatnonzero(places >= 0):
            own, xy = (row, keypoint), poses.keypoints[row, keypoint].astype(float).round(2)
            if state[own] == State.SEEN or (by_person[own] and state[own] != State.NONE):
                fields = {"xy": xy.tolist(), "state": states[poses.visibility[own]]}
                fields = fields if np.isfinite(xy).all() else {"state": "hidden"}
                fields["by"] = "person" if by_person[own] else "model"
                points[skeleton.names[places[keypoint]]] = Point.model_validate(fields)
        # A model's animal without a seen point keeps its box, or it would be learned as background.
        has_own_box = (np.isnan(poses.confidence[row]).all() or not points) and np.isfinite(poses.boxes[row]).all()
        if points or has_own_box:
            animals.append(Animal(points=points, box=poses.boxes[row].tolist() if has_own_box else None))
    return animals


def to_labels(frames: Sequence[LabelledFrame], skeleton: Skeleton, folder: Path) -> Labels:
    """The frames of the study in `folder`, with every point taken as true."""
    animals = [(place, animal) for place, frame in enumerate(frames) for animal in frame.labels.animals]
    keypoints = np.full((len(animals), len(skeleton), 2), np.nan)
    visibility = np.full(keypoints.shape[:2], Visibility.UNLABELLED)
    for row, (_, animal) in enumerate(animals):
        for keypoint, name in enumerate(skeleton.names):
            if point := animal.points.get(name):
                keypoints[row, keypoint], visibility[row, keypoint] = point.xy or np.nan, _VISIBILITIES[point.state]
    images = [ImageRef(folder / frame.picture, video=_recording(frame)) for frame in frames]
    boxes = [animal.box or (np.nan,) * 4 for _, animal in animals]
    labels = assemble(skeleton, images, [place for place, _ in animals], keypoints, visibility, boxes)
    return labels.select(labels.placed.any(1) | np.isfinite(labels.boxes).all(1))


def _recording(frame: LabelledFrame) -> str:
    source = Path(frame.source)
    return source.parent.name if frame.frame is None else source.name
