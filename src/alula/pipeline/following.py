"""Following one animal from frame to frame by its pose alone."""

import numpy as np

from alula.core.boxes import box_centres, boxes_from
from alula.core.poses import SEEN
from alula.pipeline.moments import CLEAR, SURE, Sighting, middle, pose_distance

# In the open, a crop is roomy, since a wing that opens past its edge is lost. In a crowd it is tight and hardly
# grows, since the pose network would mix two animals up. Each: side over span, least and most change of span a frame.
_OPEN, _CROWDED = (1.25, 0.992, 1.1), (0.92, 0.99, 1.01)


class Tracklet:
    """An animal over consecutive frames. `linking` joins tracklets into identities."""

    def __init__(self, number: int, sighting: Sighting, frame: int) -> None:
        self.number, self.last, self.length = number, sighting, 1
        self.velocity = np.zeros(2)  # pixels a frame
        self._room = _OPEN
        self.best = 0.0  # quality of a detected pose
        self._span = sighting.size  # its greatest recent size, so that the crop has room for an opening wing
        self.anchor(sighting, frame)
        sighting.track = number

    def anchor(self, sighting: Sighting, frame: int) -> None:
        """Note that the detector saw it."""
        self.detected, self.best = frame, max(self.best, sighting.quality)
        self.doubtful: list[Sighting] = []  # the sightings since the last sure one
        # An animal that overfills the frame never gives a good pose, so less is asked of it.
        self._sure = float(np.clip(0.7 * sighting.quality, SEEN, SURE))
        self._outlined = _is_whole(sighting)
        self._span = max(self._span, sighting.size) if self._outlined else sighting.size

    def expected(self, frames: int = 1) -> np.ndarray:
        """The box to crop, so many frames after the last sighting."""
        centre = box_centres(self.last.box)
        if self._outlined:
            centre = (centre + self.last.centre) / 2
        side = self._span * (self._room[0] if self._outlined else 1)
        return boxes_from(centre + frames * self.velocity, np.full(2, side))

    def mind(self, others: list[Sighting]) -> None:
        """Note where the animals of this frame are."""
        distances = (np.hypot(*(other.centre - self.last.centre)) for other in others if other is not self.last)
        self._room = _CROWDED if min(distances, default=np.inf) < 1.1 * self._span else _OPEN

    def surprise(self, sighting: Sighting) -> float:
        """How far `sighting` is from the expected pose, in body sizes."""
        return pose_distance(self.last, sighting, self.velocity)

    def accepts(self, sighting: Sighting) -> bool:
        return sighting.quality >= 0.6 * self._sure

    def box_for(self, sighting: Sighting) -> np.ndarray:
        """The animal's box, given its pose in the expected one. Keypoints that strayed to a neighbour are left out."""
        if self._outlined and sighting.quality >= SURE:
            return sighting.outline(1.1 * self._room[0] * self._span)
        return self.last.box + np.tile(self._shift(sighting, self.velocity), 2)

    def advance(self, sighting: Sighting) -> None:
        shift = self._shift(sighting, sighting.centre - self.last.centre)
        self.velocity = shift if self.length == 1 else 0.4 * self.velocity + 0.6 * shift
        self._span *= np.clip(sighting.size / self._span, *self._room[1:])
        self._outlined = self._outlined or _is_whole(sighting)
        self.last, self.length = sighting, self.length + 1
        self.doubtful = [] if sighting.quality >= self._sure else [*self.doubtful, sighting]
        sighting.track = self.number

    def _shift(self, sighting: Sighting, default: np.ndarray) -> np.ndarray:
        """The body's movement: the median over keypoints seen both times, which leaves out the wings."""
        moves = (sighting.keypoints - self.last.keypoints)[
            np.minimum(self.last.confidence, sighting.confidence) >= SEEN
        ]
        return middle(moves) if len(moves) else default


def _is_whole(sighting: Sighting) -> bool:
    """Keypoints that cover only a part of the animal, as in a close-up, cannot give its box."""
    return sighting.quality >= CLEAR and len(sighting.seen) > len(sighting.keypoints) / 2
