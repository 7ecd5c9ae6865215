"""Boxes from a label file, in place of the detector."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.formats import load_labels
from alula.media.sources import matching
from alula.pipeline.inputs import Input


class GivenBoxes:
    """The boxes of one photo or video. An animal without a box gets the one around its keypoints."""

    def __init__(self) -> None:
        self._frames: dict[int, list[tuple[ImageRef, np.ndarray, np.ndarray]]] = defaultdict(list)
        self.tracked = True  # whether the labels give each animal an identity

    def add(self, ref: ImageRef, boxes: np.ndarray, tracks: np.ndarray) -> None:
        self._frames[ref.frame or 0].append((ref, boxes, tracks))
        self.tracked &= bool((tracks >= 0).all()) and len(set(tracks.tolist())) == len(tracks)

    def at(self, frame: int, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 4) boxes and (N,) tracks."""
        boxes, tracks = np.empty((0, 4)), np.empty(0, int)
        for ref, more_boxes, more_tracks in self._frames.get(frame, ()):
            matching(ref, image)
            boxes, tracks = np.vstack([boxes, more_boxes]), np.append(tracks, more_tracks)
        return boxes, tracks


def load_boxes(path: Path, inputs: Sequence[Input]) -> dict[Path, GivenBoxes]:
    """The boxes of each input that the file names: by its path, or else by a file name that is unique on both sides."""
    labels = load_labels(path)
    boxes = labels.filled_boxes()
    usable = np.isfinite(boxes).all(1) & labels.is_one_animal()
    tracks = labels.track
    by_path: dict[str, GivenBoxes] = defaultdict(GivenBoxes)
    for ref, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        rows = rows[usable[rows]]
        by_path[os.path.realpath(ref.path)].add(ref, boxes[rows], tracks[rows])
    lost, named = defaultdict(list), defaultdict(list)
    for file, given in by_path.items():
        lost[os.path.basename(file)].append(given)
    for item in inputs:
        named[item.path.name].append(item)
    found = {}
    for item in inputs:
        if (real := os.path.realpath(item.path)) in by_path:
            found[item.path] = by_path[real]
        elif len(lost[item.path.name]) == len(named[item.path.name]) == 1:
            found[item.path] = lost[item.path.name][0]
    if not found:
        raise AlulaError(f"{path}: names none of the inputs, such as {inputs[0].path}")
    return found
