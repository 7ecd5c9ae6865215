"""Tracklets from a video: the pose network follows each animal, and the detector looks only where there is a reason.

Every decision depends on the frames alone, never on the clock, so the same video always gives the same result.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from alula.media.video import Frame
from alula.pipeline.following import Tracklet
from alula.pipeline.linking import match
from alula.pipeline.lookout import Lookout
from alula.pipeline.moments import CLEAR, SURE, Moment, Sighting, is_duplicate
from alula.pipeline.search import Search

_HELD, _LEAST_HELD, _HELD_BYTES = 40, 9, 250_000_000  # past frames kept, for following a new animal backwards
_SHORTEST = 3  # a tracklet with fewer frames is a false alarm, unless its pose is clear
_GATE = 1.0  # body sizes between an expected pose and a detection of it


def find_tracklets(frames: Iterable[Frame], search: Search) -> Iterator[Moment]:
    """A moment for each frame, whose sightings carry the numbers of their tracklets."""
    tracker = None
    for frame in frames:
        tracker = tracker or _Tracker(search, frame.image)
        yield from tracker.step(frame)
    if tracker:
        yield from (moment for moment, _ in tracker.held)


class _Tracker:
    def __init__(self, search: Search, image: np.ndarray) -> None:
        self.held: deque[tuple[Moment, np.ndarray]] = deque()
        self._search, self._lookout = search, None if search.is_cheap else Lookout(search, image)
        self._capacity = int(np.clip(_HELD_BYTES // image.nbytes, _LEAST_HELD, _HELD))
        self._active: list[Tracklet] = []
        self._numbers = count()

    def step(self, frame: Frame) -> Iterator[Moment]:
        image, now = frame.image, frame.index
        if self._lookout is None:  # a cheap detector runs on every frame
            detections = self._search.everywhere(image)
            matched = self._match(detections, {})
            followed = self._follow(image, [each for each in self._active if each not in matched])
        else:
            followed = self._follow(image, self._active)
            detections = self._lookout.look(image, now, self._active, followed)
            matched = self._match(detections, followed)
        kept = self._without_duplicates(followed | matched)
        for tracklet in self._active:
            if tracklet not in kept:
                self._end(tracklet, now)
                continue
            tracklet.advance(kept[tracklet])
            if tracklet in matched:
                tracklet.anchor(kept[tracklet], now)
        self._active = list(kept)
        for sighting in detections:
            if sighting not in matched.values() and not any(is_duplicate(sighting, t.last) for t in self._active):
                self._begin(sighting, now)
        sightings = [tracklet.last for tracklet in self._active]
        for tracklet in self._active:
            tracklet.mind(sightings)
        self.held.append((Moment(now, frame.time, sightings), image))
        if len(self.held) > self._capacity:
            yield self.held.popleft()[0]

    def _follow(self, image: np.ndarray, tracklets: list[Tracklet]) -> dict[Tracklet, Sighting]:
        """The tracklets whose animals are where they were expected, or close by."""
        followed = {}
        expected = np.reshape([tracklet.expected() for tracklet in tracklets], (-1, 4))
        for tracklet, sighting in zip(tracklets, self._search.estimate(image, expected), strict=True):
            box = tracklet.box_for(sighting)
            overhang = max(*(sighting.box[:2] - box[:2]), *(box[2:] - sighting.box[2:]))
            if overhang > 0.1 * sighting.size:  # the crop may have cut it off
                [sighting] = self._search.estimate(image, box[None])
                box = tracklet.box_for(sighting)
            if self._search.covers(image, box) and tracklet.accepts(sighting):
                followed[tracklet] = replace(sighting, box=box)
        return followed

    def _match(self, detections: list[Sighting], followed: dict[Tracklet, Sighting]) -> dict[Tracklet, Sighting]:
        """The detection of each tracklet that has one. A tracklet that was followed takes only its own animal."""

        def cost(tracklet: Tracklet, sighting: Sighting) -> float:
            own = followed.get(tracklet)
            if own is not None and is_duplicate(own, sighting):
                return 0.0
            if own is not None and own.quality >= SURE:
                return np.inf
            return tracklet.surprise(sighting) / (1 if tracklet.length > 1 else 3)  # its speed is not known yet

        costs = np.reshape([cost(t, s) for t in self._active for s in detections], (len(self._active), len(detections)))
        return {self._active[row]: detections[column] for row, column in match(costs, _GATE)}

    def _without_duplicates(self, sightings: dict[Tracklet, Sighting]) -> dict[Tracklet, Sighting]:
        """Where two tracklets have landed on one animal, it stays with the one that expected it there."""
        kept: dict[Tracklet, Sighting] = {}
        for tracklet in sorted(sightings, key=lambda each: each.surprise(sightings[each])):
            if not any(is_duplicate(sightings[tracklet], other) for other in kept.values()):
                kept[tracklet] = sightings[tracklet]
        return kept

    def _begin(self, sighting: Sighting, now: int) -> None:
        """Start a tracklet, and follow it back through the held frames to where the animal came into view."""
        tracklet = Tracklet(next(self._numbers), sighting, now)
        backwards = Tracklet(tracklet.number, sighting, now)
        for moment, image in reversed(self.held):
            earlier = self._follow(image, [backwards]).get(backwards)
            if earlier is None or any(is_duplicate(earlier, other) for other in moment.sightings):
                break
            backwards.advance(earlier)
            if backwards.doubtful:
                break
            moment.sightings.append(earlier)
            if backwards.length == 2:
                tracklet.velocity = -backwards.velocity
        tracklet.length = backwards.length
        self._active.append(tracklet)

    def _end(self, tracklet: Tracklet, now: int) -> None:
        """Take back the frames in which it may have been following nothing."""
        false_alarm = tracklet.length - len(tracklet.doubtful) < _SHORTEST and tracklet.best < CLEAR
        for moment, _ in self.held:
            moment.sightings = [
                sighting
                for sighting in moment.sightings
                if not (sighting.track == tracklet.number and (false_alarm or sighting in tracklet.doubtful))
            ]
        if not false_alarm and self._lookout:
            self._lookout.watch_for(tracklet, now)
