"""Reading the tracks that SLEAP exports for analysis."""

import json

import numpy as np

from alula.core.labels import ImageRef, Labels
from alula.formats.assemble import assemble, track_columns
from alula.formats.footage import with_times
from alula.formats.hdf import open_hdf, text
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate_videos
from alula.formats.sleap import analysed_video, read_scores, read_skeleton
from alula.media.anamorphic import on_shown_pixels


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
        scores = read("point_scores", "frame", "track", "node")[found] if "point_scores" in file else None
        frames, tracks = np.nonzero(found)
        columns = track_columns([text(name) for name in file["track_names"][()]], tracks)
        if "instance_scores" in file:
            columns["score"] = read("instance_scores", "frame", "track")[found]
        edges = [(text(start), text(end)) for start, end in file.get("edge_names", [])]
        pairs = json.loads(file.attrs.get("skeleton_symmetries", "[]"))
        skeleton = read_skeleton([text(name) for name in file["node_names"]], edges, pairs, path)
        name = text(file["video_path"][()]) if "video_path" in file else ""
    video = locate_videos([name], source.folders)[0] if name else analysed_video(source)
    columns |= {} if scores is None else read_scores(scores)
    images = [ImageRef(video, frame, video=video.name) for frame in range(len(points))]
    return with_times(on_shown_pixels(assemble(skeleton, images, frames, points[found], **columns)))
