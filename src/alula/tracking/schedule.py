"""Deciding when and where the detector looks in a video, since it costs as much as several poses."""

from typing import NamedTuple

import numpy as np

from alula.detection.instances import PRESENT, Instance, is_duplicate, without_duplicates
from alula.detection.search import CLOSE_REACH, Search
from alula.tracking.motion import MotionMap
from alula.tracking.settings import TrackingSettings, in_frames
from alula.tracking.tracklet import Tracklet

_STILL_SCENE_FACTOR = 10  # by which searches of the whole frame are rarer while nothing changes
_COAST_S = 0.4  # for which a lost animal is expected to keep its course
# Looks at movement that may be in vain are rationed: a few at once, and then one now and then.
_MAX_LOOKS, _NEW_LOOK_EVERY_S = 8.0, 0.67


class _Lost(NamedTuple):
    frame: int
    tracklet: Tracklet


class DetectionSchedule:
    """Looks at the whole frame now and then, for doubtful and lost animals, and at unexplained movement."""

    def __init__(self, search: Search, image: np.ndarray, settings: TrackingSettings, fps: float) -> None:
        self._search, self._settings, self._fps = search, settings, fps
        self._motion = MotionMap(image, search.bounds(image), fps)
        self._lost: list[_Lost] = []
        self._searched_at: int | None = None
        self._looks_left = _MAX_LOOKS

    def watch_for(self, tracklet: Tracklet, frame: int) -> None:
        """Keep looking for an animal that has just been lost."""
        self._lost.append(_Lost(frame, tracklet))

    def carry(self, camera_step: np.ndarray, frame: int) -> None:
        """Allow for the camera's motion into this frame."""
        self._motion.carry(camera_step)
        for lost in self._lost:
            lost.tracklet.carry(camera_step, coasting=frame - lost.frame < self._frames(_COAST_S))

    def detect(
        self, image: np.ndarray, frame: int, active: list[Tracklet], followed: dict[Tracklet, Instance]
    ) -> list[Instance]:
        """Detections in this frame, given the tracklets and the poses of those that could be followed."""
        self._motion.update(image)
        if self._is_search_due(frame):
            found, self._searched_at = self._search.find_all(image), frame
            self._motion.remember_scene()
        else:
            found = []
        for tracklet in active:
            if _needs_a_look(tracklet, followed.get(tracklet)):
                reach = CLOSE_REACH * (1 if tracklet.length > 1 else 2)  # at first its speed is unknown
                found += self._search.find_near(image, tracklet.expected_box(), reach, expected=True)
        found += self._recover_lost(image, frame, [*followed.values(), *found])
        known = [*followed.values(), *found]
        found += self._explain_movement(image, [tracklet.last.box for tracklet in active], known)
        return without_duplicates(sorted(found, key=lambda instance: -instance.detector_score))

    def _is_search_due(self, frame: int) -> bool:
        every = self._frames(self._settings.search_every_s)
        waited = np.inf if self._searched_at is None else frame - self._searched_at
        return waited >= _STILL_SCENE_FACTOR * every or (waited >= every and self._motion.scene_changed())

    def _recover_lost(self, image: np.ndarray, frame: int, known: list[Instance]) -> list[Instance]:
        """Lost animals that have come out where they were heading."""
        found: list[Instance] = []
        limit, coast = self._frames(self._settings.recover_for_s), self._frames(_COAST_S)
        self._lost = [lost for lost in self._lost if frame - lost.frame <= limit]
        for lost in list(self._lost):
            absent = frame - lost.frame
            if _is_time_to_retry(absent + 1) or absent == limit:
                near = self._search.find_near(image, lost.tracklet.expected_box(min(absent + 1, coast)))
                if new := [instance for instance in near if not is_duplicate(instance, [*known, *found])]:
                    found += new
                    self._lost.remove(lost)
        return found

    def _explain_movement(self, image: np.ndarray, vacated: list[np.ndarray], known: list[Instance]) -> list[Instance]:
        """The animals at a movement that the known ones do not explain, there or in the boxes that they `vacated`."""
        self._looks_left = min(self._looks_left + 1 / self._frames(_NEW_LOOK_EVERY_S), _MAX_LOOKS)
        if self._looks_left < 1:
            return []
        patch = self._motion.largest_change([*vacated, *(instance.box for instance in known)])
        if patch is None:
            return []
        new = [instance for instance in self._search.find_near(image, patch) if not is_duplicate(instance, known)]
        if not new:
            self._looks_left -= 1
            self._motion.ignore(patch)
        return new

    def _frames(self, seconds: float) -> int:
        return in_frames(seconds, self._fps)


def _needs_a_look(tracklet: Tracklet, pose: Instance | None) -> bool:
    """Whether the pose network has lost the animal, or has just begun or long gone on to doubt it."""
    return pose is None or (pose.presence < PRESENT and _is_time_to_retry(len(tracklet.doubtful) + 1))


def _is_time_to_retry(frames: int) -> bool:
    """Ever more rarely: after 2, 4, 8 and 16 frames."""
    return frames > 1 and frames.bit_count() == 1
