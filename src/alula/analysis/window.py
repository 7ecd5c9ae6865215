"""A stretch of one animal's track, in the scene's coordinates, which each measure looks at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alula.analysis.anatomy import Anatomy, Build
from alula.analysis.motion import body_path, centroid, lengths, running_median
from alula.analysis.settings import EventSettings
from alula.analysis.spans import NO_SPANS, Spans
from alula.core.boxes import box_centres
from alula.core.camera_motion import CameraMotion

_DRIFT_S = 2.0  # over which the path is tied to the body's middle
_MOST_JITTER = 0.1  # body lengths; more is real motion that the frame rate cannot follow
_MEDIAN_BEND = 1.177 * 6**0.5  # the median length of a second difference of unit noise in the plane


def row_type(keypoints: int, axes: int) -> np.dtype:
    """What is kept of each pose. `points` are those seen, and `lifted_head` is the head's vector in estimated 3D."""
    shapes = {"time": (), "points": (keypoints, axes), "box": (4,), "neighbour": ()}
    shapes |= {"lifted_head": (3,), "face_confidence": ()}
    return np.dtype([("frame", np.int64), *((name, np.float64, shape) for name, shape in shapes.items())])


def shows_animal(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N,) whether a pose has a seen point or a box. DeepLabCut gives a pose in every frame, with an animal or not."""
    return np.asarray(np.isfinite(points[..., 0]).any(1) | np.isfinite(boxes[:, 0]))


@dataclass(frozen=True)
class Window:
    """T rows in order of time. Only the `core` is reported; the rows around it give its first and last ones context."""

    rows: np.ndarray  # of `row_type`
    core: slice
    interval: float  # seconds from one of the video's frames to the next, on average
    camera: CameraMotion
    anatomy: Anatomy
    build: Build
    settings: EventSettings

    @cached_property
    def times(self) -> np.ndarray:
        return np.ascontiguousarray(self.rows["time"])

    @cached_property
    def ends(self) -> np.ndarray:
        """(T,) when each frame gives way to the next."""
        ends, following = self.times + self.interval, self.times[1:]
        ends[:-1] = np.where(np.diff(self.rows["frame"]) == 1, following, np.minimum(ends[:-1], following))
        return ends

    @cached_property
    def reach(self) -> tuple[float, float]:
        """From the core's first time to the next window's. It is open at the track's two ends."""
        start, stop = self.core.start, self.core.stop
        return self.times[start] if start else -np.inf, self.times[stop] if stop < len(self.rows) else np.inf

    @cached_property
    def image_points(self) -> np.ndarray:
        """(T, K, D) as the rows hold them. With time innermost, sums over keypoints are several times faster."""
        return np.asfortranarray(self.rows["points"])

    @cached_property
    def present(self) -> np.ndarray:
        return shows_animal(self.image_points, self.rows["box"])

    @cached_property
    def points(self) -> np.ndarray:
        """(T, K, D) with the camera's motion taken out."""
        return self.camera.to_scene(self.rows["frame"], self.image_points)

    @cached_property
    def shots(self) -> np.ndarray:
        """(T,) positions can be compared only where this is equal. 0 is the first frame's view."""
        return self.camera.shot(self.rows["frame"])

    @cached_property
    def body_points(self) -> np.ndarray:
        return self.points[:, self.anatomy.body]

    @cached_property
    def centroid(self) -> np.ndarray:
        return centroid(self.body_points)

    @cached_property
    def path(self) -> np.ndarray:
        """(T, D) the body's travel up to a constant. NaN where none of it is seen."""
        return np.where(np.isfinite(self.centroid), body_path(self.times, self.body_points), np.nan)

    @cached_property
    def smooth_path(self) -> np.ndarray:
        return self.smoothed(self.path)

    @cached_property
    def jitter(self) -> float:
        """The standard deviation of the path's noise from frame to frame."""
        bends = lengths(np.diff(self.path, 2, axis=0))
        bends = bends[np.isfinite(bends)]
        return float(np.fmin(np.median(bends) / _MEDIAN_BEND, _MOST_JITTER * self.build.size)) if len(bends) else 0.0

    @cached_property
    def centre(self) -> np.ndarray:
        """(T, D) the body's centre, which does not jump as keypoints come and go. Without any, the box carries it."""
        middle = self.anatomy.middle(self.points)
        offset = (middle if np.isfinite(middle).any() else self.centroid) - self.path
        centre = self.path + self._filled(running_median(offset, _DRIFT_S / self.interval))
        unseen = np.isnan(centre[:, 0])
        if unseen.any() and centre.shape[1] == 2:
            boxes = self.camera.to_scene(self.rows["frame"], box_centres(self.rows["box"]))
            centre[unseen] = (boxes + self._filled(centre - boxes))[unseen]
        return self.smoothed(centre)

    def anchored(self, positions: np.ndarray) -> np.ndarray:
        """(T, D) positions, with NaN where they are not known in the first frame's pixels."""
        return np.where((self.shots == 0)[:, None], positions, np.nan)

    def smoothed(self, positions: np.ndarray) -> np.ndarray:
        return running_median(positions, self.settings.smoothing_s / self.interval)

    def samples(self, seconds: float) -> int:
        """A duration in frames, and at least one."""
        return max(round(seconds / self.interval), 1)

    def spans(self, chosen: np.ndarray) -> Spans:
        """The time of the core's frames that a (T,) mask chooses."""
        chosen = chosen[self.core]
        return Spans.of(self.times[self.core][chosen], self.ends[self.core][chosen]) if chosen.any() else NO_SPANS

    def _filled(self, offsets: np.ndarray) -> np.ndarray:
        """(T, D) with the gaps interpolated. Zero if nothing is known."""
        if not (known := np.isfinite(offsets[:, 0])).any():
            return np.zeros_like(offsets)
        return np.column_stack([np.interp(self.times, self.times[known], axis) for axis in offsets[known].T])
