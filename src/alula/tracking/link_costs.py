"""How unlikely it is that a tracklet continues an animal, by motion, size and colour.

Costs are rough negative log odds: they add up, and a link that costs 1 less than its rival is e times as likely.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from alula.tracking.appearance import Appearance
from alula.tracking.settings import USUAL_FPS, in_frames
from alula.tracking.sightings import Sighting, appearance_of

NEWCOMER_COST = 7.0
"""That of taking a tracklet for an animal not seen before. No link may cost more."""

SETTLE_S = 0.4
"""For so long an animal that has touched another stays in doubt."""

_VELOCITY_OVER_S = 0.2
_COAST_S = 0.33  # for which a velocity is believed

# An animal's reach is how far it usually is from where it was expected. In body sizes:
_LEAST_REACH, _CROWDED_REACH = 0.35, 0.6  # in a crowd, its last pose may have been partly a neighbour's
_WANDER_PER_S, _MAX_WANDER = 0.5, 1.0
_UNKNOWN_SPEED_PER_S = 30.0  # for an animal seen in only one frame at either end
_SPEED_SLACK = 0.25  # of the distance that it would have travelled
_TURN_S = 0.1  # a change of velocity counts as the distance that it makes in this time

_COLOUR_MEMORY, _LEAST_COLOUR_MEMORY = 0.98, 0.8  # the share kept from frame to frame at the usual rate, and at any
_ALIKE, _UNLIKE = 0.6, 2.2  # differences of appearance: up to one is free, and from the other it is another animal
_COLOUR_COST = 3.0  # for each unit of difference in between
_USUAL_GROWTH = 0.5  # the standard deviation of the log of an animal's change in size, as it turns or opens its wings
_OUTSIDE_COST = 4.0  # for having been outside the picture in between
_AT_THE_EDGE = 0.1  # body sizes
_STAYING_COST = -1.0  # for staying with the same tracklet
_JUMP_COST = 1.0  # for being anywhere at all in the next frame of a time lapse


class Identity:
    """An animal that has a number, with what it was last seen to do and look like."""

    def __init__(self, number: int, path: Sequence[Sighting], fps: float) -> None:
        self.number, self._fps = number, fps
        self._first_frame = path[0].frame
        self._touched_at = -np.inf  # the last frame in which it touched another animal
        self._appearance = appearance_of(path)
        self._velocity_frames, self._settle_frames = max(in_frames(_VELOCITY_OVER_S, fps), 2), in_frames(SETTLE_S, fps)
        self._recent: deque[Sighting] = deque(maxlen=self._velocity_frames)

    @property
    def last(self) -> Sighting:
        return self._recent[-1]

    def update(self, sighting: Sighting) -> None:
        self._recent.append(sighting)
        if sighting.clear:
            kept = max(_COLOUR_MEMORY ** (USUAL_FPS / self._fps), _LEAST_COLOUR_MEMORY)
            self._appearance = Appearance.total([self._appearance.faded(kept), sighting.appearance])
        else:
            self._touched_at = sighting.frame

    def runs_into(self, sighting: Sighting) -> bool:
        """Whether this is the next frame of its own tracklet."""
        return sighting.tracklet == self.last.tracklet and sighting.frame == self.last.frame + 1

    def was_seen_with(self, other: "Identity") -> bool:
        """Whether their tracks overlap in time."""
        return self._first_frame <= other.last.frame and other._first_frame <= self.last.frame

    def is_settled(self, frame: int) -> bool:
        """Whether it has been on its own for a while. After touching another, the two may have swapped tracklets."""
        return frame - self._touched_at > self._settle_frames

    def is_replaced_in(self, path: Sequence[Sighting]) -> bool:
        """Whether its own tracklet shows an unlike animal from now on."""
        return self._is_unlike(path[0].appearance) and self._is_unlike(appearance_of(path[: self._settle_frames]))

    def jumps_to(self, sighting: Sighting) -> bool:
        """Whether its own tracklet leaps off its course, in a scene with other animals that it may have landed on."""
        if self.last.sole and sighting.sole:
            return False
        return self._course_cost([sighting], max(self.last.size, sighting.size)) > NEWCOMER_COST

    def cost(self, path: Sequence[Sighting], appearance: Appearance, time_lapse: bool) -> float:
        """That of `path` continuing this animal. `appearance` is the whole path's."""
        if self.runs_into(path[0]) and (time_lapse or not self.jumps_to(path[0])):
            return np.inf if self.is_replaced_in(path) else self._colour_cost(appearance) + _STAYING_COST
        if self._is_unlike(appearance):
            return np.inf
        return self._colour_cost(appearance) + self._move_cost(path, time_lapse)

    def step_cost(self, sighting: Sighting) -> float:
        """That of one more frame of its own tracklet, which may have slipped onto an animal that has no number."""
        return self._colour_cost(sighting.appearance) + self._move_cost([sighting], time_lapse=False)

    def _is_unlike(self, appearance: Appearance) -> bool:
        """Whether these are another animal's colours, and not its own in another light."""
        own = self._appearance
        return own.difference(appearance) >= _UNLIKE and not own.changed_with_surroundings(appearance)

    def _colour_cost(self, appearance: Appearance) -> float:
        return _COLOUR_COST * (min(max(self._appearance.difference(appearance), _ALIKE), _UNLIKE) - _ALIKE)

    def _move_cost(self, path: Sequence[Sighting], time_lapse: bool) -> float:
        size_before = max(each.size for each in self._recent)
        size_after = max(each.size for each in path[: self._settle_frames])
        cost = self._course_cost(path, np.sqrt(size_before * size_after))
        if time_lapse:
            cost = min(cost, _JUMP_COST + np.log(path[0].frame - self.last.frame))
        return float(cost + (np.log(size_after / size_before) / _USUAL_GROWTH) ** 2 / 2)

    def _course_cost(self, path: Sequence[Sighting], size: float) -> float:
        """That of its course through the scene; or through the picture, if the camera may have kept up with it."""
        recent, coming = self._recent, path[: self._velocity_frames]
        cost = self._cost_between(recent, coming, size)
        if path[0].frame > self.last.frame + 1 and (path[0].camera_shift != self.last.camera_shift).any():
            before, after = ([each.in_picture() for each in end] for end in (recent, coming))
            return min(cost, self._cost_between(before, after, size))
        return cost

    def _cost_between(self, recent: Sequence[Sighting], coming: Sequence[Sighting], size: float) -> float:
        """A Gaussian about where its motion leads. The wider that is, the less it means to find an animal there."""
        last, first = recent[-1], coming[0]
        gap_s = (first.frame - last.frame) / self._fps
        velocities = [_velocity(each) * self._fps for each in (recent, coming) if len(each) > 1]
        before, after = (velocities[0], velocities[-1]) if velocities else np.zeros((2, 2))
        coast_s = min(gap_s, _COAST_S)
        travel = (before + after) / 2 * coast_s
        miss = np.hypot(*(first.centre - last.centre - travel)) + _TURN_S * np.hypot(*(after - before))
        least = _LEAST_REACH if self.is_settled(last.frame) else _CROWDED_REACH
        reach = least + min(_WANDER_PER_S * gap_s, _MAX_WANDER)
        reach += _SPEED_SLACK * gap_s * max(np.hypot(*before), np.hypot(*after)) / size
        if not velocities:
            reach += _SPEED_SLACK * _UNKNOWN_SPEED_PER_S * min(gap_s, 1 / USUAL_FPS)
        cost = (miss / size / reach) ** 2 / 2 + 2 * np.log(reach / least)
        if first.frame > last.frame + 1:
            has_left, has_entered = _crosses_edge(last, before * coast_s), _crosses_edge(first, -after * coast_s)
            cost += _OUTSIDE_COST * (has_left or has_entered)
        return float(cost)


def _crosses_edge(sighting: Sighting, travel: np.ndarray) -> bool:
    """Whether moving by `travel` takes the animal through an edge of the picture."""
    outwards, room = np.append(-travel, travel), np.append(sighting.box[:2], sighting.image_size - sighting.box[2:])
    return bool((outwards > np.maximum(room, 0) + _AT_THE_EDGE * sighting.size).any())


def _velocity(path: Sequence[Sighting]) -> np.ndarray:
    """Pixels a frame."""
    return np.asarray((path[-1].centre - path[0].centre) / max(path[-1].frame - path[0].frame, 1))
