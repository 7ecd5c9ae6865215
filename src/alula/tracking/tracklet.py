"""Following one animal from frame to frame by its pose alone."""

from typing import NamedTuple

import numpy as np

from alula.core.boxes import box_centres, boxes_from
from alula.core.poses import SEEN
from alula.detection.instances import GOOD_QUALITY, PLAUSIBLE_QUALITY, Instance, median_point, pose_distance
from alula.tracking.settings import USUAL_FPS


class _CropRule(NamedTuple):
    padding: float  # the crop's side over the animal's span
    max_shrink: float  # of the span, in a frame at the usual rate
    max_growth: float


# In the open, a crop is roomy, since a wing that opens past its edge is lost. In a crowd it is tight and hardly
# grows, since the pose network would mix two animals up.
_IN_THE_OPEN = _CropRule(padding=1.25, max_shrink=0.992, max_growth=1.1)
_IN_A_CROWD = _CropRule(padding=0.92, max_shrink=0.99, max_growth=1.01)
_CROWDED_WITHIN = 1.1  # spans from another animal
_STRAY_BEYOND = 1.1  # crop sides from the centre, past which a keypoint lies on a neighbour
_DOUBT_BELOW = 0.7  # of the quality of the last detected pose
_LOSE_BELOW = 0.6  # of the quality that raises doubt
_VELOCITY_GAIN = 0.6  # the weight of the newest step


class Tracklet:
    """An animal over consecutive frames. `assign_identities` joins tracklets into tracks."""

    def __init__(self, number: int, instance: Instance, frame: int, fps: float) -> None:
        self.number, self.last, self.length = number, instance, 1
        self.velocity = np.zeros(2)  # pixels a frame
        self.best_quality = 0.0  # of a detected pose
        self._crop = _IN_THE_OPEN
        self._frame_length = USUAL_FPS / max(fps, 1)  # in usual frames; after a second, any change is allowed
        self._span = instance.size  # its greatest recent size, so that the crop has room for an opening wing
        self.mark_detected(instance, frame)
        instance.track = number

    def mark_detected(self, instance: Instance, frame: int) -> None:
        self.detected_at, self.best_quality = frame, max(self.best_quality, instance.quality)
        self.doubtful: list[Instance] = []  # the poses since the last sure one
        # An animal that overfills the frame never gives a good pose, so less is asked of it.
        self._sure_quality = float(np.clip(_DOUBT_BELOW * instance.quality, SEEN, PLAUSIBLE_QUALITY))
        self._is_outlined = _shows_whole_animal(instance)
        self._span = max(self._span, instance.size) if self._is_outlined else instance.size

    def expected_box(self, frames: int = 1) -> np.ndarray:
        """The box to crop, so many frames after the last pose."""
        centre = box_centres(self.last.box)
        if self._is_outlined:
            centre = (centre + self.last.centre) / 2
        side = self._span * (self._crop.padding if self._is_outlined else 1)
        return boxes_from(centre + frames * self.velocity, np.full(2, side))

    def update_crowding(self, animals: list[Instance]) -> None:
        """Choose the next crop by how near the other animals of this frame are."""
        distances = (np.hypot(*(other.centre - self.last.centre)) for other in animals if other is not self.last)
        self._crop = _IN_A_CROWD if min(distances, default=np.inf) < _CROWDED_WITHIN * self._span else _IN_THE_OPEN

    def distance_to(self, instance: Instance) -> float:
        """How far `instance` is from the expected pose, in body sizes."""
        return pose_distance(self.last, instance, self.velocity)

    def accepts(self, instance: Instance) -> bool:
        return instance.quality >= _LOSE_BELOW * self._sure_quality

    def box_for(self, instance: Instance) -> np.ndarray:
        """The animal's box, given its pose in the expected one."""
        if self._is_outlined and instance.quality >= PLAUSIBLE_QUALITY:
            return instance.outline(_STRAY_BEYOND * self._crop.padding * self._span)
        return self.last.box + np.tile(self._step_to(instance, self.velocity), 2)

    def advance(self, instance: Instance) -> None:
        step = self._step_to(instance, instance.centre - self.last.centre)
        self.velocity = step if self.length == 1 else (1 - _VELOCITY_GAIN) * self.velocity + _VELOCITY_GAIN * step
        least, most = self._crop.max_shrink**self._frame_length, self._crop.max_growth**self._frame_length
        self._span *= np.clip(instance.size / self._span, least, most)
        self._is_outlined = self._is_outlined or _shows_whole_animal(instance)
        self.last, self.length = instance, self.length + 1
        self.doubtful = [] if instance.quality >= self._sure_quality else [*self.doubtful, instance]
        instance.track = self.number

    def _step_to(self, instance: Instance, default: np.ndarray) -> np.ndarray:
        """The body's movement: the median over keypoints seen both times, which leaves out the wings."""
        seen_twice = np.minimum(self.last.confidence, instance.confidence) >= SEEN
        steps = (instance.keypoints - self.last.keypoints)[seen_twice]
        return median_point(steps) if len(steps) else default


def _shows_whole_animal(instance: Instance) -> bool:
    """Keypoints that cover only a part of the animal, as in a close-up, cannot give its box."""
    return instance.quality >= GOOD_QUALITY and len(instance.seen) > len(instance.keypoints) / 2
