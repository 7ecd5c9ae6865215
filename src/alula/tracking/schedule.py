"""Deciding when and where the detector looks in a video, since it costs as much as ten poses or more."""

from typing import NamedTuple

import numpy as np

from alula.detection.instances import GOOD_QUALITY, Instance, is_duplicate, without_duplicates
from alula.detection.search import Search
from alula.tracking.motion import MotionMap
from alula.tracking.settings import TrackingSettings, in_frames
from alula.tracking.tracklet import Tracklet

_STILL_SCENE_FACTOR = 10  # by which searches of the whole frame are rarer while nothing changes
_GLANCE_EVERY_S = 0.33  # between looks for a large animal, while none is being followed
_CHECK_AFTER_DOUBT_S = 0.27
_COAST_S = 0.4  # for which a lost animal is expected to keep its course
_WIDE_REACH = 3.0  # times the animal's size
_RECOVERY_QUALITY = 0.85  # of a pose that brings a lost animal back without the detector
# Looks at movement that may be in vain are rationed: a few at once, and then one now and then.
_MAX_LOOKS, _NEW_LOOK_EVERY_S = 8.0, 0.67
_POSE_ONLY_COST = 0.2  # of a look, when the pose network settles it alone


class _Lost(NamedTuple):
    frame: int
    tracklet: Tracklet


class DetectionSchedule:
    """Looks at the whole frame now and then, at each animal in turn, for lost ones, and at unexplained movement."""

    def __init__(self, search: Search, image: np.ndarray, settings: TrackingSettings, fps: float) -> None:
        self._search, self._settings, self._fps = search, settings, fps
        self._motion = MotionMap(image, search.bounds(image), fps)
        self._lost: list[_Lost] = []
        self._searched_at: int | None = None
        self._looks_left = _MAX_LOOKS

    def watch_for(self, tracklet: Tracklet, frame: int) -> None:
        """Keep looking for an animal that has just been lost."""
        self._lost.append(_Lost(frame, tracklet))

    def detect(
        self, image: np.ndarray, frame: int, active: list[Tracklet], followed: dict[Tracklet, Instance]
    ) -> list[Instance]:
        """Detections in this frame, given the tracklets and the poses of those that could be followed."""
        self._motion.update(image)
        known = [instance.box for instance in followed.values()]
        explained = [*known, *(tracklet.last.box for tracklet in active)]
        found = self._search_frame(image, frame, known, explained)
        for tracklet in active:
            found += self._check(image, frame, tracklet, followed.get(tracklet))
        found += self._recover_lost(image, frame, [*followed.values(), *found])
        found += self._explain_movement(image, explained, [*followed.values(), *found])
        return without_duplicates(instance for instance in found if self._search.covers(image, instance.box))

    def _search_frame(
        self, image: np.ndarray, frame: int, known: list[np.ndarray], explained: list[np.ndarray]
    ) -> list[Instance]:
        every = self._frames(self._settings.search_every_s)
        waited = np.inf if self._searched_at is None else frame - self._searched_at
        if waited >= _STILL_SCENE_FACTOR * every or (waited >= every and self._motion.scene_changed(explained)):
            found, self._searched_at = self._search.find_all(image, known), frame
            self._motion.remember_scene([*known, *(instance.box for instance in found)])
            return found
        if not explained and waited % self._frames(_GLANCE_EVERY_S) == 0 and self._motion.scene_changed([]):
            return self._search.find_near(image, self._search.bounds(image), _WIDE_REACH)
        return []

    def _check(self, image: np.ndarray, frame: int, tracklet: Tracklet, pose: Instance | None) -> list[Instance]:
        """Look for an animal that could not be followed, and now and then at one that could."""
        if pose is None:
            speed_known = tracklet.length > 1
            return self._search.find_near(image, tracklet.expected_box(), _WIDE_REACH * (1 if speed_known else 2))
        is_due = (frame - tracklet.detected_at) % self._frames(self._settings.check_every_s) == 0
        if not is_due and len(tracklet.doubtful) != self._frames(_CHECK_AFTER_DOUBT_S):
            return []
        return (
            self._search.verify(image, pose)
            if pose.quality >= GOOD_QUALITY
            else self._search.find_near(image, pose.box)
        )

    def _recover_lost(self, image: np.ndarray, frame: int, known: list[Instance]) -> list[Instance]:
        """Lost animals that have come out where they were heading."""
        found: list[Instance] = []
        limit, coast = self._frames(self._settings.recover_for_s), self._frames(_COAST_S)
        retries = {limit >> halvings for halvings in range(limit.bit_length())}  # ever rarer: 1, 3, 7, 15, 30
        self._lost = [lost for lost in self._lost if frame - lost.frame <= limit]
        for lost in list(self._lost):
            absent = frame - lost.frame
            box = lost.tracklet.expected_box(min(absent + 1, coast))
            guess = self._search.guess(image, box) if absent <= coast else None
            if guess and guess.quality >= _RECOVERY_QUALITY and not is_duplicate(guess, [*known, *found]):
                found.append(guess)
                self._lost.remove(lost)
            elif guess is None and absent in retries:
                found += self._search.find_near(image, box, _WIDE_REACH)
        return found

    def _explain_movement(
        self, image: np.ndarray, explained: list[np.ndarray], known: list[Instance]
    ) -> list[Instance]:
        """The animals at a movement that the known ones do not explain."""
        self._looks_left = min(self._looks_left + 1 / self._frames(_NEW_LOOK_EVERY_S), _MAX_LOOKS)
        if self._looks_left < 1:
            return []
        patch = self._motion.largest_change([*explained, *(instance.box for instance in known)])
        if patch is None:
            return []
        guess = self._search.guess(image, patch)
        if guess and is_duplicate(guess, known):
            found, cost = [], _POSE_ONLY_COST
        else:
            found, cost = self._search.verify(image, guess) if guess else self._search.find_near(image, patch), 1
        new = [instance for instance in found if not is_duplicate(instance, known)]
        if not new:
            self._looks_left -= cost
            self._motion.ignore(patch)
        return new

    def _frames(self, seconds: float) -> int:
        return in_frames(seconds, self._fps)
