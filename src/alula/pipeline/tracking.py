"""Tracklets from a video: the pose network follows each animal, and the detector looks only where there is a reason.

Every decision depends on the frames alone, never on the clock, so the same video always gives the same result.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from alula.core.boxes import box_centres
from alula.media.video import Frame
from alula.pipeline.following import Tracklet
from alula.pipeline.linking import match
from alula.pipeline.moments import SURE, Moment, Sighting, distinct, is_duplicate
from alula.pipeline.motion import Motion
from alula.pipeline.search import Search

# Intervals, in frames.
_SWEEP, _STILL_SWEEP = 60, 600  # between searches of the whole frame, when the scene changes and when it does not
_GLANCE = 10  # between looks for a large animal, while none is being followed
_CHECK, _DOUBTFUL_CHECK = 30, 8  # between the detector's looks at an animal
_RETRIES = (1, 3, 7, 15, 30)  # after losing an animal, looks at where it should be
_COAST = 12  # for which a lost animal is expected to keep its course
_HELD, _HELD_BYTES = 40, 250_000_000  # past frames kept, for following a new animal backwards
_LOOKS, _LOOK_EVERY = 8.0, 20  # looks at movement that may be in vain: at once, and then one in so many frames
_SHORTEST, _CLEAR = 3, 0.75  # a tracklet with fewer frames is a false alarm, unless a pose has this quality
_PLAIN = 0.85  # the quality of a pose that brings a lost animal back without the detector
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
        self._search, self._bounds = search, search.bounds(image)
        self._motion = Motion(image, self._bounds)
        self._capacity = int(np.clip(_HELD_BYTES // image.nbytes, _DOUBTFUL_CHECK + 1, _HELD))
        self._active: list[Tracklet] = []
        self._lost: list[tuple[int, Tracklet]] = []
        self._numbers = count()
        self._swept, self._looks = -_STILL_SWEEP, _LOOKS

    def step(self, frame: Frame) -> Iterator[Moment]:
        image, now = frame.image, frame.index
        if self._search.is_cheap:
            detections = self._search.everywhere(image)
            matched = self._match(detections, {})
            followed = self._follow(image, [each for each in self._active if each not in matched])
        else:
            followed = self._follow(image, self._active)
            detections = self._detect(image, now, followed)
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
            if self._is_inside(box) and tracklet.accepts(sighting):
                followed[tracklet] = replace(sighting, box=box)
        return followed

    def _is_inside(self, box: np.ndarray) -> bool:
        centre = box_centres(box)
        return bool((self._bounds[:2] <= centre).all() and (centre <= self._bounds[2:]).all())

    def _detect(self, image: np.ndarray, now: int, followed: dict[Tracklet, Sighting]) -> list[Sighting]:
        self._motion.update(image)
        known = [sighting.box for sighting in followed.values()]
        trails = [*known, *(tracklet.last.box for tracklet in self._active)]
        found: list[Sighting] = []
        waited = now - self._swept
        if waited >= _STILL_SWEEP or (waited >= _SWEEP and self._motion.differs_from_mark(trails)):
            found, self._swept = self._search.everywhere(image, known), now
            self._motion.mark([*known, *(sighting.box for sighting in found)])
        elif not self._active and waited % _GLANCE == 0 and self._motion.differs_from_mark([]):
            found = self._search.near(image, self._bounds, 3.0)
        for tracklet in self._active:
            own = followed.get(tracklet)
            if own is None:
                found += self._search.near(image, tracklet.expected(), 3.0 if tracklet.length > 1 else 6.0)
            elif len(tracklet.doubtful) == _DOUBTFUL_CHECK or (now - tracklet.detected) % _CHECK == 0:
                found += self._search.near(image, own.box) if own.quality < _CLEAR else self._search.verify(image, own)
        found += self._recover(image, now, [*followed.values(), *found])
        found += self._investigate(image, trails, [*followed.values(), *found])
        return distinct(sighting for sighting in found if self._is_inside(sighting.box))

    def _recover(self, image: np.ndarray, now: int, known: list[Sighting]) -> list[Sighting]:
        """Lost animals that have come out where they were heading."""
        found: list[Sighting] = []
        self._lost = [(frame, tracklet) for frame, tracklet in self._lost if now - frame <= _RETRIES[-1]]
        for frame, tracklet in list(self._lost):
            box = tracklet.expected(min(now - frame + 1, _COAST))
            guess = self._search.guess(image, box) if now - frame <= _COAST else None
            if guess and guess.quality >= _PLAIN and not any(is_duplicate(guess, other) for other in [*known, *found]):
                found.append(guess)
                self._lost.remove((frame, tracklet))
            elif guess is None and now - frame in _RETRIES:
                found += self._search.near(image, box, 3.0)
        return found

    def _investigate(self, image: np.ndarray, trails: list[np.ndarray], known: list[Sighting]) -> list[Sighting]:
        """The animals at a movement that the known ones do not explain."""
        self._looks = min(self._looks + 1 / _LOOK_EVERY, _LOOKS)
        patch = self._motion.largest([*trails, *(sighting.box for sighting in known)]) if self._looks >= 1 else None
        if patch is None:
            return []
        guess = self._search.guess(image, patch)
        if guess and any(is_duplicate(guess, other) for other in known):
            found, effort = [], 0.2
        else:
            found, effort = self._search.verify(image, guess) if guess else self._search.near(image, patch), 1
        if not (found := [each for each in found if not any(is_duplicate(each, other) for other in known)]):
            self._looks -= effort
            self._motion.mute(patch)
        return found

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
        false_alarm = tracklet.length - len(tracklet.doubtful) < _SHORTEST and tracklet.best < _CLEAR
        for moment, _ in self.held:
            moment.sightings = [
                sighting
                for sighting in moment.sightings
                if not (sighting.track == tracklet.number and (false_alarm or sighting in tracklet.doubtful))
            ]
        if not false_alarm and not self._search.is_cheap:
            self._lost.append((now, tracklet))
