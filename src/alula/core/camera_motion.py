"""How the camera moved during one video, and the means to take that out of positions."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Basis = Literal["measured", "stated", "assumed"]


class Step(IntEnum):
    """What is known of the camera's motion from the previous frame to this one."""

    STILL = 0
    MOVED = 1  # and was measured
    NO_HOLD = 2  # this and the following are unknown
    COVERED = 3
    CUT = 4


_REASONS = {
    Step.NO_HOLD: "the background gives no hold, and the camera may be moving",
    Step.COVERED: "animals cover the background, and the camera may be moving",
    Step.CUT: "the view changed abruptly",
}


@dataclass(frozen=True, eq=False)
class CameraMotion:
    """One video's camera motion. `Run.camera_motion` gives it.

    The scene's coordinates are the pixels of the first frame that was read. Across a step that is unknown, the camera
    is taken to have stood still, and a new shot begins. Positions can be compared within a shot, so speeds are valid
    again there. Only shot 0 is anchored to the first frame, and so to zones. A camera that comes back to the first
    frame's view is in shot 0 again.

    Each row holds from its frame until the next row's, so a fixed camera has one. Every method takes (N,) frame
    numbers in any order.

    Attributes:
        frames: (R,) increasing frame numbers.
        transforms: (R, 2, 3) affine maps from a frame's pixels to the scene's.
        steps: (R,) of `Step`.
        shots: (R,) 0 where anchored, and otherwise the frame at which the row's shot began.
        basis: "measured" from the footage; "stated" by the user to be fixed; or "assumed" to be fixed, where there
            was no footage to measure or the run is from a release that did not measure it.
    """

    frames: np.ndarray
    transforms: np.ndarray
    steps: np.ndarray
    shots: np.ndarray
    basis: Basis = "measured"

    @classmethod
    def fixed(cls, basis: Basis = "assumed") -> "CameraMotion":
        """A camera that never moves."""
        return cls(np.zeros(1, int), np.eye(2, 3)[None], np.full(1, Step.STILL), np.zeros(1, int), basis)

    @property
    def is_measured(self) -> bool:
        """Whether the footage was looked at. If not, the camera counts as fixed, and `basis` says why."""
        return self.basis == "measured"

    @property
    def is_fixed(self) -> bool:
        """Whether every step is still. `to_scene` then changes nothing, and every frame is known and anchored."""
        return bool((self.steps == Step.STILL).all())

    def to_scene(self, frames: ArrayLike, points: np.ndarray) -> np.ndarray:
        """(N, ..., 2) points in these frames, in the scene's pixels. NaN stays NaN.

        A zoom is taken out too, so measure lengths that go with a speed on these points. Frames whose step is
        unknown get positions as well: compare two positions only if `shot` is the same for both.
        """
        if self.is_fixed:
            return points
        transforms = self.transforms[self._rows(frames)]
        shifts = transforms[:, :, 2].reshape(len(points), *[1] * (points.ndim - 2), 2)
        return np.asarray(np.einsum("nij,n...j->n...i", transforms[:, :, :2], points) + shifts)

    def is_known(self, frames: ArrayLike) -> np.ndarray:
        """(N,) whether the step from the previous frame is still or was measured. True for the first frame."""
        return np.asarray(self.steps[self._rows(frames)] <= Step.MOVED)

    def reasons(self, frames: ArrayLike) -> np.ndarray:
        """(N,) in plain words, why the step from the previous frame is unknown; "" where it is known."""
        return np.asarray(np.array([_REASONS.get(step, "") for step in Step], object)[self.steps[self._rows(frames)]])

    def shot(self, frames: ArrayLike) -> np.ndarray:
        """(N,) a number that is equal for frames whose positions in the scene can be compared.

        It changes at every unknown step, also at one that falls in a track's gap. Measure no speed or distance
        between frames of different shots.
        """
        rows = self._rows(frames)
        unknown_since = np.where(self.steps[rows] > Step.MOVED, np.asarray(frames) - self.frames[rows], 0)
        return np.asarray(np.where(self.shots[rows] == 0, 0, self.shots[rows] + unknown_since))

    def is_anchored(self, frames: ArrayLike) -> np.ndarray:
        """(N,) whether `to_scene` gives true pixels of the first frame, so that zones apply."""
        return np.asarray(self.shots[self._rows(frames)] == 0)

    def _rows(self, frames: ArrayLike) -> np.ndarray:
        return np.asarray(np.maximum(np.searchsorted(self.frames, np.asarray(frames), "right") - 1, 0))


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 2) points under an affine map, given as a 2x3 or 3x3 matrix."""
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])
