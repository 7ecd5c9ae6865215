"""The poses that the page plays back, thinned and stored in few bytes. `assets/run.js` reads them."""

import numpy as np

from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.drawing.colours import corrected_points
from alula.report.coverage import Coverage, Table, concatenate
from alula.report.summaries import mean_confidence

MAX_KEYPOINTS_SHOWN = 500_000  # for the photos, and again for the videos
MISSING = np.iinfo(np.int16).min
_LARGEST_OFFSET = np.iinfo(np.int16).max


class Playback:
    """Keeps every nth photo, and every nth frame of the videos."""

    def __init__(self, coverage: Coverage, skeleton: Skeleton) -> None:
        self._coverage = coverage
        self._photo_stride, self.video_stride = (
            int(coverage.poses[of_kind].sum()) * len(skeleton) // MAX_KEYPOINTS_SHOWN + 1
            for of_kind in (~coverage.is_video, coverage.is_video)
        )
        self._poses: list[Table] = []
        self._points: list[Table] = []
        self._keep(Poses.empty(skeleton))

    def add(self, poses: Poses) -> None:
        self._keep(poses.select(self._on_stride(poses)))

    def restore(self, poses: Poses) -> None:
        """Keep those of these poses that `add` left out."""
        self._keep(poses.select(~self._on_stride(poses)))

    def poses(self) -> Table:
        return concatenate(self._poses)

    def points(self) -> Table:
        """Arrays of (poses, keypoints, ...). `offsets` has x, y and 3D in the pose's `unit`, from the pose's centre."""
        return concatenate(self._points)

    def _on_stride(self, poses: Poses) -> np.ndarray:
        source = self._coverage.source_numbers(poses.source)
        is_video = self._coverage.is_video[source]
        return np.where(is_video, poses.frame % self.video_stride, source % self._photo_stride) == 0

    def _keep(self, poses: Poses) -> None:
        coordinates = np.concatenate([poses.keypoints, poses.xyz], axis=-1)
        centres = np.nansum(coordinates, axis=1) / np.maximum(np.isfinite(coordinates).sum(1), 1)
        offsets = coordinates - centres[:, None]
        unit = np.fmax.reduce(np.abs(offsets), axis=(1, 2), initial=1e-6) / _LARGEST_OFFSET
        centre_x, centre_y = centres[:, :2].T
        self._poses.append(
            {
                "source": self._coverage.source_numbers(poses.source),
                "frame": poses.frame,
                "time": poses.time,
                "track": poses.track,
                "confidence": mean_confidence(poses),
                "centreX": centre_x,
                "centreY": centre_y,
                "unit": unit,
            }
        )
        percent = np.nan_to_num(poses.confidence, nan=1).clip(0, 1) * 100
        self._points.append(
            {
                "offsets": np.nan_to_num(offsets / unit[:, None, None], nan=MISSING).round().astype("<i2"),
                "percent": percent.round().astype(np.uint8),
                "state": poses.state.astype(np.uint8),
                "corrected": corrected_points(poses),
            }
        )
