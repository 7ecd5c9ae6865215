"""Counts over a source's frames that need no tracks: how long it was watched, its animals, and their spacing."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree


@dataclass
class Census:
    """Of one photo or video. It takes the rows a piece at a time."""

    frames: int = 0
    first_frame: float = np.nan
    last_frame: float = np.nan
    first_time: float = np.nan
    last_time: float = np.nan
    frames_with_animal: int = 0
    most_animals: int = 0
    poses: int = 0  # that show an animal
    seen_keypoints: int = 0
    keypoints_by_person: int = 0
    neighbour_sum: float = 0.0
    neighbour_count: int = 0
    extent: float = 0.0  # the farthest that an animal got from the first one, along any axis
    origin: np.ndarray | None = None
    reviewable: int = 0  # poses that were predicted or added
    corrected: int = 0

    @property
    def interval(self) -> float:
        """Mean seconds from one frame to the next. NaN in a photo, and without times."""
        span = self.last_time - self.first_time
        return (
            span / (self.last_frame - self.first_frame) if span > 0 and self.last_frame > self.first_frame else np.nan
        )

    @property
    def watched(self) -> tuple[float, float]:
        """From the first frame's time to the last frame's end."""
        return self.first_time, self.last_time + self.interval

    def add_frames(self, frame: np.ndarray, time: np.ndarray) -> None:
        """Frames that were looked at, with or without an animal. They may repeat."""
        self.frames += int(np.count_nonzero(np.diff(frame))) + int(frame[0] != self.last_frame)
        self.first_frame, self.last_frame = (
            np.fmin(self.first_frame, frame.min()),
            np.fmax(self.last_frame, frame.max()),
        )
        self.first_time = np.fmin(self.first_time, np.fmin.reduce(time))
        self.last_time = np.fmax(self.last_time, np.fmax.reduce(time))

    def add_animals(
        self, frame: np.ndarray, centres: np.ndarray, neighbours: np.ndarray, seen: np.ndarray, by_person: np.ndarray
    ) -> None:
        """The N animals of some whole frames, with (N, K) masks of their keypoints."""
        if not len(frame):
            return
        counts = np.unique(frame, return_counts=True)[1]
        self.frames_with_animal += len(counts)
        self.most_animals = max(self.most_animals, int(counts.max()))
        self.poses += len(frame)
        self.seen_keypoints += int(seen.sum())
        self.keypoints_by_person += int((seen & by_person).sum())
        self.neighbour_sum += float(np.nansum(neighbours))
        self.neighbour_count += int(np.isfinite(neighbours).sum())
        if len(placed := centres[np.isfinite(centres[:, 0])]):
            self.origin = placed[0].copy() if self.origin is None else self.origin
            self.extent = max(self.extent, float(np.abs(placed - self.origin).max()))


def nearest_neighbours(centres: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """(N,) the distance from each of (N, D) centres to the nearest other with the same `picture` number, or NaN."""
    result, placed = np.full(len(centres), np.nan), np.isfinite(centres).all(1)
    placed &= np.bincount(picture, placed)[picture] > 1
    if placed.any():
        # One more axis sets the pictures farther apart than any two animals, so that one tree serves them all.
        apart = 4 * np.ptp(centres[placed]) + 1
        points = np.column_stack([centres[placed], picture[placed] * apart])
        result[placed] = KDTree(points).query(points, 2)[0][:, 1]
    return result
