"""Following one animal from frame to frame by its pose alone."""

from dataclasses import dataclass, field

import numpy as np

from alula.core.boxes import box_sizes
from alula.core.poses import SEEN
from alula.pipeline.moments import SURE, Sighting, pose_distance


@dataclass(eq=False)
class Tracklet:
    """An animal over consecutive frames. It ends at the first doubt; `linking` joins tracklets up again."""

    number: int
    last: Sighting
    detected: int  # the last frame in which the detector saw it
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a frame
    box: np.ndarray = field(init=False)  # where the next crop is taken, before moving it
    length: int = 1
    best: float = 0.0  # quality of a detected pose
    doubtful: list[Sighting] = field(default_factory=list)  # since the last sure one

    def __post_init__(self) -> None:
        self.anchor(self.last, self.detected)
        self.last.track = self.number

    @property
    def expected(self) -> np.ndarray:
        return self.box + np.tile(self.velocity, 2)

    def anchor(self, sighting: Sighting, frame: int) -> None:
        """Learn from a detection how the animal's box lies around its keypoints."""
        self.box, self.detected, self.doubtful = sighting.box, frame, []
        self.best = max(self.best, sighting.quality)
        self._margins = np.nan_to_num(sighting.box - sighting.seen_box) / sighting.size
        self._floor = min(SEEN, 0.7 * sighting.quality)

    def surprise(self, sighting: Sighting) -> float:
        """How far `sighting` is from the expected pose, in body sizes."""
        return pose_distance(self.last, sighting, self.velocity)

    def accepts(self, sighting: Sighting) -> bool:
        return sighting.quality >= self._floor

    def box_for(self, sighting: Sighting) -> np.ndarray:
        """The animal's box, given its pose in the expected one."""
        moved = self.box + np.tile(_shift(self.last, sighting, self.velocity), 2)
        seen = sighting.seen_box
        if np.isnan(seen).any() or sighting.quality < SURE:
            return moved
        fitted = seen + self._margins * box_sizes(moved).max()
        # Keypoints come and go, so the box grows at once but shrinks slowly.
        blend = moved + 0.3 * (fitted - moved)
        return np.concatenate([np.minimum(blend[:2], seen[:2]), np.maximum(blend[2:], seen[2:])])

    def advance(self, sighting: Sighting) -> None:
        shift = _shift(self.last, sighting, sighting.centre - self.last.centre)
        self.velocity = shift if self.length == 1 else 0.4 * self.velocity + 0.6 * shift
        self.last, self.box, self.length = sighting, sighting.box, self.length + 1
        self.doubtful = [] if sighting.quality >= SURE else [*self.doubtful, sighting]
        sighting.track = self.number


def _shift(before: Sighting, after: Sighting, default: np.ndarray) -> np.ndarray:
    """The body's movement: the median over keypoints seen both times, which leaves out the wings."""
    moves = (after.keypoints - before.keypoints)[np.minimum(before.confidence, after.confidence) >= SEEN]
    return np.sort(moves, axis=0)[[(len(moves) - 1) // 2, len(moves) // 2]].mean(0) if len(moves) else default
