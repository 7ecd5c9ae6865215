"""Following one animal from frame to frame with the pose network alone."""

from dataclasses import replace

import cv2
import numpy as np

from alula.core.boxes import box_centres, box_iou, box_sizes, boxes_around, boxes_from
from alula.core.camera_motion import transformed
from alula.core.poses import SEEN
from alula.detection.instances import PRESENT, Instance, estimate, median_point, pose_distance
from alula.detection.networks import PoseNetwork
from alula.tracking.settings import USUAL_FPS, in_frames

# In the open, a crop has room for the animal's greatest recent size, since a wing that opens past its edge is lost.
# In a crowd it fits tightly, which is how the pose network tells which animal is meant.
_PADDING_IN_THE_OPEN = 1.1
_SPAN_DECAY = 0.97  # in a frame at the usual rate
_CROWDED_WITHIN = 1.1  # spans from another animal
_GROWTH_IN_A_CROWD = 1.15  # times the last trusted size
_OWN_EXTENT_IOU = 0.5
_LOST_BELOW = 0.25  # presence
_MAX_OVERHANG = 0.04  # of its size, by which an animal may reach past the box that was cropped
_SECOND_CROP = 1.15  # times the size of an animal that reaches further
_VELOCITY_GAIN = 0.6  # the weight of the newest step
_PROVEN_AFTER_S = 0.4  # in which the pose network saw it. Until then, what lies still may be a leaf
_SLOW_BELOW = 2.0  # body sizes a second
_VOUCHED_FOR_S = 1.1
_PATCH_SIDE, _CHANGED_BY = 16, 16  # cells; grey levels
_STILL_BELOW, _STILL_IN_A_CROWD_BELOW = 0.08, 0.35  # the share of cells that changed


class Tracklet:
    """An animal over consecutive frames. `assign_identities` joins tracklets into tracks."""

    def __init__(self, number: int, instance: Instance, image: np.ndarray, fps: float) -> None:
        self.number, self.last, self.length = number, instance, 1
        self.velocity = np.zeros(2)  # pixels a frame, without the camera's motion
        self._carried = np.zeros(2)  # how far the camera has moved it across the picture since the last pose
        self.best_presence = instance.presence
        self.doubtful: list[Instance] = []  # the poses since the last sure one
        self.is_crowded = False
        self._decay = _SPAN_DECAY ** (USUAL_FPS / max(fps, 1))
        self._span, self._slow = instance.size, _SLOW_BELOW / max(fps, 1)
        self._trusted_box = instance.box  # the detector's last, or the last extent in the open, moved with the body
        self._frames_to_prove = in_frames(_PROVEN_AFTER_S, fps)
        self._vouched_frames = in_frames(_VOUCHED_FOR_S, fps)
        self._vouched_until = self.length + self._vouched_frames
        self._sure_view = instance.box, _patch(image, instance.box)  # the last sure box, and how it looked
        instance.track = number

    def carry(self, camera_step: np.ndarray, coasting: bool = True) -> None:
        """Move its place in the picture as the background has moved.

        An animal that is no longer `coasting` is waited for in the scene, unless the camera was keeping up with it.
        """
        place = self.last.centre + self._carried
        shift = transformed(camera_step, place) - place
        if coasting or np.hypot(*(shift + self.velocity)) > np.hypot(*shift) / 2:
            self._carried = self._carried + shift
        self._sure_view = self._sure_view[0] + np.tile(shift, 2), self._sure_view[1]

    def expected_box(self, frames: int = 1) -> np.ndarray:
        """The box to crop, so many frames after the last pose."""
        side = self.last.size if self.is_crowded else self._span * _PADDING_IN_THE_OPEN
        return boxes_from(box_centres(self.last.box) + self._carried + frames * self.velocity, np.full(2, side))

    def update_crowding(self, animals: list[Instance]) -> None:
        distances = (np.hypot(*(other.centre - self.last.centre)) for other in animals if other is not self.last)
        self.is_crowded = min(distances, default=np.inf) < _CROWDED_WITHIN * self._span

    def distance_to(self, instance: Instance) -> float:
        """How far `instance` is from the expected pose, in body sizes."""
        return pose_distance(self.last, instance, self.velocity + self._carried)

    def strays_in_a_huddle(self, instance: Instance) -> bool:
        """Whether the pose network has outlined a neighbour, or several animals as one."""
        overlap = box_iou(self._sure_view[0][None], instance.box[None])[0, 0]
        return self.is_crowded and instance.has_extent and bool(overlap < _OWN_EXTENT_IOU)

    def box_for(self, instance: Instance) -> np.ndarray:
        """The animal's box, given its pose in the expected one.

        Without an extent it is the detector's last, grown to hold the keypoints. Were it made from those alone,
        a missed part would shrink the next crop, which would miss more.
        """
        if instance.has_extent and not self.is_crowded:
            return instance.box
        moved = self._trusted_box + np.tile(self._step_to(instance, self.velocity + self._carried), 2)
        if instance.has_extent:  # which may take in a neighbour, and so may not grow or pull the box far
            sizes = np.minimum(box_sizes(instance.box), _GROWTH_IN_A_CROWD * box_sizes(moved))
            fits = (sizes == box_sizes(instance.box)).all()
            return boxes_from(box_centres(instance.box if fits else moved), sizes)
        held = instance.seen[np.hypot(*(instance.seen - instance.centre).T) <= box_sizes(moved).max()]
        return moved if self.is_crowded else boxes_around(np.vstack([moved.reshape(2, 2), held]))

    def advance(self, instance: Instance, image: np.ndarray) -> None:
        step = self._step_to(instance, box_centres(instance.box - self.last.box))
        own, self._carried = step - self._carried, np.zeros(2)
        self.velocity = own if self.length == 1 else (1 - _VELOCITY_GAIN) * self.velocity + _VELOCITY_GAIN * own
        self._span = max(instance.size, self._span * self._decay)
        if instance.detector_score or (instance.has_extent and not self.is_crowded):
            self._trusted_box = instance.box
        else:
            self._trusted_box = self._trusted_box + np.tile(step, 2)
        self.last, self.length, instance.track = instance, self.length + 1, self.number
        self.best_presence = max(self.best_presence, instance.presence)
        self._frames_to_prove -= instance.presence >= PRESENT
        if not instance.is_faint and (instance.presence >= PRESENT or instance.detector_score):
            self.doubtful = []
            if instance.detector_score or not self.is_crowded or self.still_box(image) is None:
                self._sure_view = instance.box, _patch(image, instance.box)
            self._vouched_until = self.length + self._vouched_frames
        else:
            self.doubtful = [] if self.still_box(image) is not None else [*self.doubtful, instance]

    @property
    def is_vouched_for(self) -> bool:
        """Whether it was surely seen a moment ago, so that weaker signs of it will do."""
        return self.length <= self._vouched_until

    def still_box(self, image: np.ndarray) -> np.ndarray | None:
        """Its last sure box, if that looks as it did then: an animal that has stopped has not left."""
        in_a_huddle = self.is_crowded and self.is_vouched_for and np.hypot(*self.velocity) < self._slow * self.last.size
        if self._frames_to_prove > 0 and not in_a_huddle:
            return None
        box, patch = self._sure_view
        changed = (cv2.absdiff(patch, _patch(image, box)) > _CHANGED_BY).mean()
        return box if changed < (_STILL_IN_A_CROWD_BELOW if in_a_huddle else _STILL_BELOW) else None

    def _step_to(self, instance: Instance, default: np.ndarray) -> np.ndarray:
        """The body's movement: the median over keypoints seen both times, which leaves out the wings."""
        seen_twice = np.minimum(self.last.confidence, instance.confidence) >= SEEN
        steps = (instance.keypoints - self.last.keypoints)[seen_twice]
        return median_point(steps) if len(steps) else default


def follow(network: PoseNetwork, image: np.ndarray, tracklets: list[Tracklet]) -> dict[Tracklet, Instance]:
    """The tracklets whose animals are where they were expected in the next frame, or close by."""
    followed = {}
    expected = np.reshape([tracklet.expected_box() for tracklet in tracklets], (-1, 4))
    for tracklet, cropped, instance in zip(tracklets, expected, estimate(network, image, expected), strict=True):
        box = tracklet.box_for(instance)
        overhang = max(*(cropped[:2] - box[:2]), *(box[2:] - cropped[2:])) / box_sizes(cropped).max()
        if overhang > _MAX_OVERHANG and not tracklet.is_crowded:  # the crop may have cut it off
            [instance] = estimate(network, image, boxes_from(box_centres(box), _SECOND_CROP * box_sizes(box))[None])
            box = tracklet.box_for(instance)
        if tracklet.strays_in_a_huddle(instance) and (still := tracklet.still_box(image)) is not None:
            followed[tracklet] = replace(instance.without_keypoints(), box=still)
        elif instance.presence >= _LOST_BELOW:
            followed[tracklet] = replace(instance, box=box)
        elif (still := tracklet.still_box(image)) is not None:
            followed[tracklet] = replace(instance, box=still)
    return followed


def _patch(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A small picture of the box, in which each cell is the mean of a few pixels."""
    x1, y1, x2, y2 = box.clip(0, np.tile(image.shape[1::-1], 2) - 1).astype(int)
    sampled = cv2.resize(image[y1 : y2 + 1, x1 : x2 + 1], (2 * _PATCH_SIDE,) * 2)
    return cv2.resize(sampled, (_PATCH_SIDE,) * 2, interpolation=cv2.INTER_AREA)
