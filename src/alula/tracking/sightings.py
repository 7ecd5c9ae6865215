"""What tells one animal from another in a frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes
from alula.core.poses import SEEN, FramePoses
from alula.detection.instances import median_point
from alula.tracking.appearance import Appearance

_TOUCHING_IOU = 0.05
_ENOUGH_KEYPOINTS = 8  # seen ones, whose median then marks the body
_CROWDED_TRUST = 0.2  # in an animal's colours while it touches another, since the neighbour's may be among them


class Sighting(NamedTuple):
    """One animal in one frame. It needs a box, but no keypoint."""

    frame: int
    tracklet: int
    box: np.ndarray
    centre: np.ndarray  # without the camera's shift
    size: float  # the box's longer side
    quality: float  # higher where it is more surely an animal
    clear: bool  # whether its box touches no other
    sole: bool  # whether the frame has no other animal
    appearance: Appearance
    image_size: np.ndarray
    camera_shift: np.ndarray

    def in_picture(self) -> "Sighting":
        """With its centre where the picture shows it."""
        return self._replace(centre=self.centre + self.camera_shift)


def sightings_in(frame: FramePoses) -> list[Sighting]:
    poses, records = frame.poses, frame.colours
    if records is None:
        raise ValueError("identities need the animals' colours")
    clear = (box_iou(poses.boxes, poses.boxes) > _TOUCHING_IOU).sum(1) <= 1
    confidence, sizes = np.where(poses.placed, np.nan_to_num(poses.confidence), 0), box_sizes(poses.boxes).max(1)
    quality = np.nan_to_num(poses.score) + confidence.mean(1)
    camera_shift = np.zeros(2) if frame.camera_shift is None else frame.camera_shift
    return [
        Sighting(
            frame.frame,
            tracklet,
            poses.boxes[row],
            _centre(poses.boxes[row], poses.keypoints[row, confidence[row] >= SEEN]) - camera_shift,
            max(float(sizes[row]), 1.0),
            float(quality[row]),
            bool(clear[row]),
            len(poses) == 1,
            Appearance.of(records[row], confidence[row], 1 if clear[row] else _CROWDED_TRUST),
            records["image_size"][row],
            camera_shift,
        )
        for row, tracklet in enumerate(poses.track.tolist())
    ]


def appearance_of(path: Sequence[Sighting]) -> Appearance:
    return Appearance.total([each.appearance for each in path])


def _centre(box: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The median keypoint, which a wingbeat does not move. The fewer are seen, the more the box's centre counts."""
    if not len(seen):
        return box_centres(box)
    share = min(len(seen) / _ENOUGH_KEYPOINTS, 1)
    return np.asarray(share * median_point(seen) + (1 - share) * box_centres(box))
