"""Deciding when and where the detector looks in a video, since it costs as much as ten poses or more."""

import numpy as np

from alula.pipeline.following import Tracklet
from alula.pipeline.moments import CLEAR, Sighting, distinct, is_duplicate
from alula.pipeline.motion import Motion
from alula.pipeline.search import Search

# Intervals, in frames.
_SWEEP, _STILL_SWEEP = 60, 600  # between searches of the whole frame, when the scene changes and when it does not
_GLANCE = 10  # between looks for a large animal, while none is being followed
_CHECK, _DOUBTFUL_CHECK = 30, 8  # between the detector's looks at an animal
_RETRIES = (1, 3, 7, 15, 30)  # after losing an animal, looks at where it should be
_COAST = 12  # for which a lost animal is expected to keep its course
_LOOKS, _LOOK_EVERY = 8.0, 20  # looks at movement that may be in vain: at once, and then one in so many frames
_PLAIN = 0.85  # the quality of a pose that brings a lost animal back without the detector


class Lookout:
    """Looks at the whole frame now and then, at each animal in turn, for lost ones, and at unexplained movement."""

    def __init__(self, search: Search, image: np.ndarray) -> None:
        self._search, self._motion = search, Motion(image, search.bounds(image))
        self._lost: list[tuple[int, Tracklet]] = []
        self._swept, self._looks = -_STILL_SWEEP, _LOOKS

    def watch_for(self, tracklet: Tracklet, now: int) -> None:
        """Keep looking for an animal that has just been lost."""
        self._lost.append((now, tracklet))

    def look(
        self, image: np.ndarray, now: int, active: list[Tracklet], followed: dict[Tracklet, Sighting]
    ) -> list[Sighting]:
        """Detections in this frame, given the tracklets and those of them that their poses could follow."""
        self._motion.update(image)
        known = [sighting.box for sighting in followed.values()]
        trails = [*known, *(tracklet.last.box for tracklet in active)]
        found: list[Sighting] = []
        waited = now - self._swept
        if waited >= _STILL_SWEEP or (waited >= _SWEEP and self._motion.differs_from_mark(trails)):
            found, self._swept = self._search.everywhere(image, known), now
            self._motion.mark([*known, *(sighting.box for sighting in found)])
        elif not active and waited % _GLANCE == 0 and self._motion.differs_from_mark([]):
            found = self._search.near(image, self._search.bounds(image), 3.0)
        for tracklet in active:
            own = followed.get(tracklet)
            if own is None:
                found += self._search.near(image, tracklet.expected(), 3.0 if tracklet.length > 1 else 6.0)
            elif len(tracklet.doubtful) == _DOUBTFUL_CHECK or (now - tracklet.detected) % _CHECK == 0:
                found += self._search.near(image, own.box) if own.quality < CLEAR else self._search.verify(image, own)
        found += self._recover(image, now, [*followed.values(), *found])
        found += self._investigate(image, trails, [*followed.values(), *found])
        return distinct(sighting for sighting in found if self._search.covers(image, sighting.box))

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
