"""A video with its poses drawn on."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from alula.core.poses import Poses
from alula.drawing.overlay import draw_poses
from alula.media.video import Frame

UNTIMED_FPS = 25
"""The rate at which footage without one is played."""


class OverlayVideo:
    """Writes frames with their poses, in the frames' own timing from the first one. Use it in a `with` block."""

    def __init__(self, path: Path, speed_up: float = 1.0) -> None:
        from alula.media.encoding import VideoWriter  # PyAV is slow to import, and photos do not need it

        self._writer, self._speed_up = VideoWriter(path), speed_up
        self._start: float | None = None

    def draw(self, frame: Frame, poses: Poses) -> None:
        time = frame.index / UNTIMED_FPS if np.isnan(frame.time) else frame.time / self._speed_up
        self._start = time if self._start is None else self._start
        self._writer.write(draw_poses(frame.image, poses, poses.track), time - self._start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._writer.__exit__(*error)
