"""Tracklets from a video: the pose network follows each animal, and the detector looks only where there is a reason.

Every decision depends on the frames alone, never on the clock, so the same video always gives the same result.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from alula.core.poses import FramePoses
from alula.detection.instances import PRESENT, Instance, is_duplicate, to_poses
from alula.detection.search import Search
from alula.media.video import Frame
from alula.tracking.appearance import colours_under
from alula.tracking.assignment import cheapest_pairs
from alula.tracking.background import Background
from alula.tracking.reversals import ReversalCheck
from alula.tracking.schedule import DetectionSchedule
from alula.tracking.settings import TrackingSettings, in_frames
from alula.tracking.tracklet import Tracklet, follow

_MIN_HELD_FRAMES, _MAX_HELD_BYTES = 9, 250_000_000  # of past frames, for following a new animal backwards
_MIN_SURE_FRAMES, _CLEAR_PRESENCE = 3, 0.75  # a tracklet with less of both is a false alarm
_MAX_DISTANCE = 1.0  # body sizes between an expected pose and a detection of it
_FAINT_COST = 0.95 * _MAX_DISTANCE  # so that any clear detection within reach comes first
_UNKNOWN_SPEED_FACTOR = 3  # by which that grows for an animal that has been seen only once


class _HeldFrame(NamedTuple):
    frame: Frame
    instances: list[Instance]
    camera_step: np.ndarray | None  # from the frame before; None if the camera stood still
    camera_shift: np.ndarray | None


def track(
    frames: Iterable[Frame],
    search: Search,
    settings: TrackingSettings,
    fps: float,
    background: Background | None = None,
) -> Iterator[FramePoses]:
    """The poses in each frame, with their colours. Their `track` is the number of their tracklet.

    `background` is shown each frame, and says how the camera moved. Without it, the camera is fixed.
    """
    tracker = None
    for frame in frames:
        tracker = tracker or _Tracker(search, frame.image, settings, fps, background)
        tracker.step(frame)
        yield from tracker.release(keep=tracker.capacity)
    if tracker:
        tracker.finish()
        yield from tracker.release(keep=0)


class _Tracker:
    def __init__(
        self, search: Search, image: np.ndarray, settings: TrackingSettings, fps: float, background: Background | None
    ) -> None:
        affordable = _MAX_HELD_BYTES // image.nbytes
        self.capacity = max(min(in_frames(settings.look_ahead_s, fps), affordable), _MIN_HELD_FRAMES)
        self._search, self._fps, self._background = search, fps, background
        self._schedule = None if search.detects_every_frame else DetectionSchedule(search, image, settings, fps)
        self._reversals = ReversalCheck(search.skeleton, fps)
        self._held: deque[_HeldFrame] = deque()
        self._active: list[Tracklet] = []
        self._numbers = count()

    def step(self, frame: Frame) -> None:
        image, camera_step = frame.image, self._follow_camera(frame)
        if self._schedule is None:
            detections = self._search.find_all(image)
            matched = self._match(detections, {})
            followed = self._follow(image, [each for each in self._active if each not in matched])
        else:
            followed = self._follow(image, self._active)
            detections = self._schedule.detect(image, frame.index, self._active, followed)
            matched = self._match(detections, followed)
        kept = _one_tracklet_per_animal(followed | matched, image)
        for tracklet in self._active:
            if tracklet not in kept:
                self._end(tracklet, frame.index)
                continue
            tracklet.advance(kept[tracklet], image)
        self._active = list(kept)
        for instance in detections:
            is_new = not instance.is_faint and instance not in matched.values()
            if is_new and not is_duplicate(instance, (each.last for each in self._active)):
                self._begin(instance, image, camera_step)
        instances = [tracklet.last for tracklet in self._active]
        for tracklet in self._active:
            tracklet.update_crowding(instances)
        camera_shift = self._background.shift if self._background else None
        self._held.append(_HeldFrame(frame, instances, camera_step, camera_shift))

    def finish(self) -> None:
        """At the video's end, no later frame can bear out a doubtful pose."""
        for tracklet in self._active:
            self._take_back(tracklet.doubtful)

    def release(self, keep: int) -> Iterator[FramePoses]:
        """The frames that are too old to change any more."""
        while len(self._held) > keep:
            frame, instances, _, camera_shift = self._held.popleft()
            poses = to_poses(instances, self._search.skeleton)
            self._reversals.apply(poses, frame.image, frame.index)
            yield FramePoses(frame.index, frame.time, poses, colours_under(poses, frame.image), camera_shift)

    def _follow_camera(self, frame: Frame) -> np.ndarray | None:
        """The camera's step into this frame, by which all that is expected moves too."""
        if self._background is None:
            return None
        boxes = np.reshape([tracklet.last.box for tracklet in self._active], (-1, 4))
        camera_step = self._background.step(frame.index, frame.image, boxes)
        if camera_step is not None:
            for tracklet in self._active:
                tracklet.carry(camera_step)
            if self._schedule:
                self._schedule.carry(camera_step, frame.index)
        return camera_step

    def _follow(self, image: np.ndarray, tracklets: list[Tracklet]) -> dict[Tracklet, Instance]:
        """The tracklets whose animals are where they were expected, or close by."""
        followed = follow(self._search.network, image, tracklets)
        return {each: instance for each, instance in followed.items() if self._search.covers(image, instance.box)}

    def _match(self, detections: list[Instance], followed: dict[Tracklet, Instance]) -> dict[Tracklet, Instance]:
        """The detection of each tracklet that has one. A tracklet that was followed takes only its own animal."""

        def cost(tracklet: Tracklet, detection: Instance) -> float:
            own = followed.get(tracklet)
            if detection.is_faint and not tracklet.is_vouched_for:
                return np.inf
            if own is not None and is_duplicate(own, [detection]):
                return _FAINT_COST if detection.is_faint else 0.0
            if own is not None and own.presence >= PRESENT and not own.mostly_shares_box_with(detection):
                return np.inf
            return tracklet.distance_to(detection) / (1 if tracklet.length > 1 else _UNKNOWN_SPEED_FACTOR)

        costs = np.array([[cost(tracklet, detection) for detection in detections] for tracklet in self._active])
        return {self._active[row]: detections[column] for row, column in cheapest_pairs(costs, _MAX_DISTANCE)}

    def _begin(self, instance: Instance, image: np.ndarray, camera_step: np.ndarray | None) -> None:
        """Start a tracklet, and follow it back through the held frames to where the animal came into view."""
        tracklet = Tracklet(next(self._numbers), instance, image, self._fps)
        backwards = Tracklet(tracklet.number, instance, image, self._fps)
        for held in reversed(self._held):
            if camera_step is not None:
                backwards.carry(np.linalg.inv(camera_step))
            camera_step = held.camera_step
            earlier = self._follow(held.frame.image, [backwards]).get(backwards)
            if earlier is None or is_duplicate(earlier, held.instances):
                break
            backwards.advance(earlier, held.frame.image)
            if backwards.doubtful:
                break
            held.instances.append(earlier)
            if backwards.length == 2:
                tracklet.velocity = -backwards.velocity
        tracklet.length = backwards.length
        self._active.append(tracklet)

    def _end(self, tracklet: Tracklet, frame: int) -> None:
        """Take back the frames in which it may have been following nothing."""
        sure_frames = tracklet.length - len(tracklet.doubtful)
        false_alarm = sure_frames < _MIN_SURE_FRAMES and tracklet.best_presence < _CLEAR_PRESENCE
        own = (each for held in self._held for each in held.instances if each.track == tracklet.number)
        self._take_back(list(own) if false_alarm else tracklet.doubtful)
        if not false_alarm and self._schedule:
            self._schedule.watch_for(tracklet, frame)

    def _take_back(self, instances: list[Instance]) -> None:
        for held in self._held:
            held.instances[:] = [instance for instance in held.instances if instance not in instances]


def _one_tracklet_per_animal(poses: dict[Tracklet, Instance], image: np.ndarray) -> dict[Tracklet, Instance]:
    """Where two tracklets have landed on one animal, it stays with the one that expected it, unless that is new.

    The other keeps its box if its own animal still seems to be there, as in a huddle.
    """
    kept: dict[Tracklet, Instance] = {}
    for tracklet in sorted(poses, key=lambda each: (each.length < _MIN_SURE_FRAMES, each.distance_to(poses[each]))):
        if not is_duplicate(poses[tracklet], kept.values()):
            kept[tracklet] = poses[tracklet]
        elif (box := tracklet.still_box(image)) is not None:
            boxed = replace(poses[tracklet].without_keypoints(), box=box)
            if not is_duplicate(boxed, kept.values()):
                kept[tracklet] = boxed
    return kept
