"""Coloured discs as animals, and stand-ins for the networks that find them by colour.

The stand-ins see only pixels, as the real ones do, and share their weaknesses: the detector misses what is small
in its input, and the pose network takes whichever disc is nearest the middle of its crop.
"""

import os
import signal
from pathlib import Path

import cv2
import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_from
from alula.core.skeleton import CARD, Skeleton, load_skeleton
from alula.detection.detections import Detections
from alula.detection.networks import Sight
from alula.media.encoding import VideoWriter
from alula.pipeline import cluster
from alula.pipeline.model import Model
from alula.runtime.estimator import Estimates

HUES = (0, 30, 60, 90, 120, 150)
COLOURS = cv2.cvtColor(np.array([[[hue, 255, 255] for hue in HUES]], np.uint8), cv2.COLOR_HSV2RGB)[0].tolist()
PAIR = Skeleton(names=["head", "=thorax"])
_PROCESS = cluster._process


def draw(discs, size=(320, 180)):
    """An image of `discs`, which maps a colour's number to x, y and radius."""
    image = np.full((size[1], size[0], 3), 110, np.uint8)
    for number, (x, y, radius) in discs.items():
        cv2.circle(image, (round(x), round(y)), round(radius), COLOURS[number], cv2.FILLED)
    return image


def write_clip(path, script, times=None, size=(320, 180)):
    with VideoWriter(path, quality=16) as writer:
        for index, discs in enumerate(script):
            writer.write(draw(discs, size), index / 30 if times is None else times[index])
    return path


def find_discs(image):
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    boxes = []
    for hue in HUES:
        mask = cv2.inRange(hsv, (max(hue - 5, 0), 200, 200), (hue + 5, 255, 255))
        if cv2.countNonZero(mask) > 40:
            patches = cv2.connectedComponentsWithStats(mask)[2][1:]
            boxes += [[x, y, x + width, y + height] for x, y, width, height, area in patches if area > 40]
    return np.reshape(boxes, (-1, 4)) - 0.5


def _is_round(box):
    return box_sizes(box).min() > max(0.75 * box_sizes(box).max(), 20)


class DiscDetector:
    precision = "f32"

    def __init__(self, whole_frame=False):
        self.sight = Sight(0.3, *((0.3, 0.3) if whole_frame else (0.7, 0.8)), whole_frame=whole_frame)
        self.score, self.sides, self.shapes = 0.95, [], []
        self.provenance = {"name": "discs", "revision": "1", "digest": "d15c", "precision": self.precision}

    def detect(self, image, side, min_score=0):
        self.sides.append(side)
        self.shapes.append(image.shape[:2])
        boxes = find_discs(image)
        apparent = box_sizes(boxes).max(1) * side / np.sqrt(image.shape[0] * image.shape[1])
        found = Detections(boxes, self.score * ((apparent > 20) | self.sight.whole_frame))
        return found.select(found.score >= min_score)


class DiscEstimator:
    device = description = "cpu"
    precision = "f32"

    def __init__(self, folder, skeleton):
        self.folder, self.skeleton, self.calls = folder, skeleton, 0
        self.sureness, self.gives_extent = 0.9, True
        self.on_call = lambda calls: None
        angles = 2 * np.pi * np.arange(len(skeleton)) / len(skeleton)
        self._template = 0.4 * np.column_stack([np.cos(angles), np.sin(angles)])

    def estimate(self, image, boxes):
        return self.locate(image, boxes)[:2]

    def locate(self, image, boxes):
        self.calls += 1
        self.on_call(self.calls)
        extents, presence = [], []
        for box in boxes:
            side = 1.25 * box_sizes(box).max()
            x1, y1, x2, y2 = boxes_from(box_centres(box), side + 80).clip(0).astype(int)
            crop = image[y1:y2, x1:x2]
            found = find_discs(crop) + np.array([x1, y1, x1, y1]) if crop.size else []
            # It sees a disc whose middle is in the crop, unless another hides much of it.
            found = [d for d in found if np.abs(box_centres(d - box)).max() < side / 2 and _is_round(d)]
            extents.append(min(found, key=lambda disc: np.hypot(*box_centres(disc - box)), default=box))
            presence.append(self.sureness if len(found) else 0.02)
        extents, presence = np.reshape(extents, (-1, 4)), np.array(presence)
        keypoints = box_centres(extents)[:, None] + self._template * box_sizes(extents)[:, None]
        confidence = np.repeat(presence[:, None], len(self.skeleton), 1)
        if not self.gives_extent:
            extents, presence = np.full_like(extents, np.nan), np.full_like(presence, np.nan)
        return Estimates(keypoints, confidence, extents, presence)


def disc_model(folder, skeleton="bird", whole_frame=False):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / CARD).touch()
    model, detector = Model(DiscEstimator(folder, load_skeleton(skeleton))), DiscDetector(whole_frame)
    model.estimator.gives_extent = not whole_frame
    model.detector = lambda: detector
    return model


def die_at(call):
    return lambda calls: calls == call and os.kill(os.getpid(), signal.SIGKILL)


def process_and_die_once(job, options, *arguments):
    """A Ray task whose first worker to get a video is killed in the middle of it."""
    model, marker = disc_model(options.model), options.model / "died"
    if job[0].path.suffix == ".mp4" and not marker.exists():
        marker.touch()
        model.estimator.on_call = die_at(20)
    cluster._load_once = lambda *_, **__: model
    return _PROCESS(job, options, *arguments)
