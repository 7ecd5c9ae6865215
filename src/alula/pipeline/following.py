"""Taking a person's correction on to nearby frames: an animal with the pose network, a point with optical flow."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from alula.core.poses import Poses
from alula.detection.instances import Instance, is_duplicate
from alula.detection.networks import PoseNetwork
from alula.tracking.tracklet import Tracklet, follow

_FLOW_WINDOW, _FLOW_LEVELS = (21, 21), 3
_MAX_ROUND_TRIP_PX = 1.5  # between a point and where it lands when followed there and back


def follow_animal(
    network: PoseNetwork, start: Instance, first: np.ndarray, frames: Iterable[tuple[np.ndarray, Poses]], fps: float
) -> list[Instance]:
    """The animal at `start` in the `first` image, in each later frame until it is lost or meets a known pose."""
    tracklet, found = Tracklet(0, replace(start), first, fps), []
    for image, known in frames:
        rows = zip(known.filled_boxes(), known.keypoints, np.nan_to_num(known.confidence, nan=1), strict=True)
        others = [Instance(*row) for row in rows]
        tracklet.update_crowding(others)
        instance = follow(network, image, [tracklet]).get(tracklet)
        if instance is None or is_duplicate(instance, others):
            break
        tracklet.advance(instance, image)
        found.append(instance)
    return found


def follow_point(start: np.ndarray, position: np.ndarray, images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Where a point of the `start` image lies in each of the next ones, for as long as the flow is sure."""
    before, point = cv2.cvtColor(start, cv2.COLOR_RGB2GRAY), np.array([[position]], np.float32)
    for image in images:
        after = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        moved = _flow(before, after, point)
        back = None if moved is None else _flow(after, before, moved)
        if moved is None or back is None or np.linalg.norm(back - point) > _MAX_ROUND_TRIP_PX:
            return
        before, point = after, moved
        yield point[0, 0].astype(float)


def _flow(before: np.ndarray, after: np.ndarray, point: np.ndarray) -> np.ndarray | None:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, point, point.copy(), winSize=_FLOW_WINDOW, maxLevel=_FLOW_LEVELS
    )
    return np.asarray(moved) if found.all() else None
