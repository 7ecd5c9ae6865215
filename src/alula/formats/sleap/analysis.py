"""Reading the tracks that SLEAP exports for analysis."""

import json

import numpy as np

from alula.core.labels import ImageRef, Labels
from alula.core.poses import PlacedBy
from alula.formats.assemble import assemble, track_columns
from alula.formats.hdf import open_hdf, text
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate_videos
from alula.formats.sleap import read_skeleton


def is_analysis(source: LabelFile) -> bool:
    with open_hdf(source.path) as file:
        return "node_names" in file


def load_analysis(source: LabelFile) -> Labels:
    """The tracks of one video, as SLEAP exports them for analysis."""
    path = source.path
    with open_hdf(path) as file:
        usual = (
            ["track", "xy", "node", "frame"] if file.attrs.get("transpose", True) else ["frame", "node", "xy", "track"]
        )
        stored = json.loads(file["tracks"].attrs["dims"]) if "dims" in file["tracks"].attrs else usual

        def read(name: str, *axes: str) -> np.ndarray:
            present = [axis for axis in stored if axis in axes]
            return file[name][()].transpose([present.index(axis) for axis in axes])

        points = read("tracks", "frame", "track", "node", "xy")
        found = np.isfinite(points).all(-1).any(-1)
        confidence = read("point_scores", "frame", "track", "node")[found] if "point_scores" in file else None
        frames, tracks = np.nonzero(found)
        columns = track_columns([text(name) for name in file["track_names"][()]], tracks)
        if "instance_scores" in file:
            columns["score"] = read("instance_scores", "frame", "track")[found]
        edges = [(text(start), text(end)) for start, end in file.get("edge_names", [])]
        pairs = json.loads(file.attrs.get("skeleton_symmetries", "[]"))
        skeleton = read_skeleton([text(name) for name in file["node_names"]], edges, pairs, path)
        name = text(file["video_path"][()]) if "video_path" in file else ""
    (video,) = locate_videos([name or f"{path.stem}.mp4"], source.folders)
    if confidence is not None:  # a user's points have no score
        columns["placed_by"] = np.where(np.isnan(confidence), PlacedBy.PERSON, PlacedBy.MODEL)
        confidence = None if np.isnan(confidence).all() else np.nan_to_num(confidence, nan=1.0)
    images = [ImageRef(video, frame, video=video.name) for frame in range(len(points))]
    return assemble(skeleton, images, frames, points[found], confidence=confidence, **columns)
