"""Reading SLEAP's projects, packages and predictions (.slp, through sleap-io) and its analysis HDF5."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

import cv2
import h5py
import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import PlacedBy, Visibility
from alula.core.skeleton import Skeleton, find_pairs, skeleton_for
from alula.formats.assemble import assemble, track_columns
from alula.formats.hdf import open_hdf, text
from alula.formats.paths import locate, locate_videos
from alula.media.images import read_image

OCCLUDED_KEY = "invisible_points_are_occluded"
"""In a file's provenance: the positions of invisible points are meant, not just left where the editor put them."""


def import_sleap_io() -> ModuleType:
    try:
        import sleap_io
    except ImportError:
        raise AlulaError("SLEAP files need the 'sleap' extra: pip install sleap-io") from None
    return sleap_io


def load_sleap(path: Path, folders: Sequence[Path]) -> Labels:
    """A user's instances, and the predictions that they do not replace. With both, the `predicted` extra tells."""
    sio = import_sleap_io()
    with open_hdf(path) as file:
        project = sio.load_slp(str(path.absolute()), open_videos=False)
        images = _read_images(project, file, path, folders)
    frames = project.labeled_frames
    placed = [(n, a) for n, frame in enumerate(frames) for a in frame.user_instances + frame.unused_predictions]
    animals = [animal for _, animal in placed]
    used = list({id(animal.skeleton): animal.skeleton for animal in animals}.values()) or project.skeletons
    skeleton = _skeleton(
        list(dict.fromkeys(name for one in used for name in one.node_names)),
        [edge for one in used for edge in one.edge_names],
        [pair for one in used for pair in one.symmetry_names],
        path,
    )
    orders = {id(one): skeleton.indices(one.node_names) for one in used}
    predicted = np.array([isinstance(animal, sio.PredictedInstance) for animal in animals], dtype=bool)
    fields = [("xy", float, 2), ("score", float), ("visible", bool), ("complete", bool)]
    points = np.zeros((len(animals), len(skeleton)), dtype=fields)
    points["xy"], points["score"] = np.nan, 1
    for row, animal in enumerate(animals):
        own, order = np.asarray(animal.points), orders[id(animal.skeleton)]
        for name in ("xy", "visible", "complete", "score")[: 4 if predicted[row] else 3]:
            points[name][row, order] = own[name]

    positioned = np.isfinite(points["xy"]).all(-1)
    visibility = np.select(
        [
            points["visible"],
            positioned & bool(project.provenance.get(OCCLUDED_KEY)),
            (positioned & ~predicted[:, None]) | points["complete"],
        ],
        [Visibility.VISIBLE, Visibility.OCCLUDED, Visibility.HIDDEN],
        Visibility.UNLABELLED,
    )
    numbers = {id(track): number for number, track in enumerate(project.tracks)}
    columns = track_columns([t.name for t in project.tracks], [numbers.get(id(a.track), -1) for a in animals])
    if predicted.any():
        columns["score"] = np.array([getattr(animal, "score", 1.0) for animal in animals], dtype=float)
        if not predicted.all():
            columns["draft"] = predicted
    columns["placed_by"] = np.where(predicted, PlacedBy.MODEL, PlacedBy.PERSON)[:, None].repeat(len(skeleton), 1)
    boxed = {id(box.instance): (box.x1, box.y1, box.x2, box.y2) for frame in frames for box in frame.bboxes}
    boxes = [boxed.get(id(animal), (np.nan,) * 4) for animal in animals]
    confidence = points["score"] if predicted.any() else None
    return assemble(skeleton, images, [n for n, _ in placed], points["xy"], visibility, boxes, confidence, **columns)


def is_analysis(path: Path) -> bool:
    with open_hdf(path) as file:
        return "node_names" in file


def load_analysis(path: Path, folders: Sequence[Path]) -> Labels:
    """The tracks of one video, as SLEAP exports them for analysis."""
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
        skeleton = _skeleton([text(name) for name in file["node_names"]], edges, pairs, path)
        name = text(file["video_path"][()]) if "video_path" in file else ""
    (video,) = locate_videos([name or f"{path.stem}.mp4"], folders)
    if confidence is not None:  # a user's points have no score
        columns["placed_by"] = np.where(np.isnan(confidence), PlacedBy.PERSON, PlacedBy.MODEL)
        confidence = None if np.isnan(confidence).all() else np.nan_to_num(confidence, nan=1.0)
    images = [ImageRef(video, frame, video=video.name) for frame in range(len(points))]
    return assemble(skeleton, images, frames, points[found], confidence=confidence, **columns)


def _skeleton(names: list[str], edges: list[tuple[str, str]], symmetries: list[Any], path: Path) -> Skeleton:
    """SLEAP's symmetries are optional and have no sides, so the names come first."""
    stated = {name: set(pair) for pair in symmetries for name in pair}
    pairs = [pair for pair in find_pairs(names) if all(stated.get(name, set(pair)) == set(pair) for name in pair)]
    for pair in symmetries:
        if not any(name in known for known in pairs for name in pair):
            pairs.append(tuple(sorted(pair)))
    return skeleton_for(names, path, edges=list(dict.fromkeys(edges)), pairs=pairs)


def _read_images(project: Any, file: h5py.File, path: Path, folders: Sequence[Path]) -> list[ImageRef]:
    """One image for each labelled frame."""
    videos = project.videos
    if any("crop" in video.backend_metadata for video in videos):
        raise AlulaError(f"{path}: its videos are cropped on the fly; apply the crops with sleap-io first")
    photos = [name for video in videos if isinstance(video.filename, list) for name in video.filename]
    photo_paths = dict(zip(photos, locate(photos, folders), strict=True))
    films = [video for video in videos if not isinstance(video.filename, list)]
    film_paths = dict(zip(map(id, films), locate_videos([v.filename for v in films], folders), strict=True))
    counts = Counter(film.name for film in film_paths.values())
    packed = {id(video): _Package(video, file, path) for video in films if video.backend_metadata["filename"] == "."}
    images = []
    for frame in project.labeled_frames:
        video, index = frame.video, int(frame.frame_idx)
        if isinstance(video.filename, list):
            photo = photo_paths[video.filename[index]]
            images.append(ImageRef(photo, video=photo.parent.name))
        elif id(video) in packed:
            images.append(packed[id(video)].image(index))
        else:
            film = film_paths[id(video)]
            _, height, width, _ = video.backend_metadata.get("shape") or [None] * 4
            name = film.name if counts[film.name] == 1 else str(film)
            images.append(ImageRef(film, index, width, height, video=name))
    return images


class _Package:
    """The frames of one video that a .pkg.slp file carries inside it."""

    def __init__(self, video: Any, file: h5py.File, path: Path) -> None:
        name = video.backend_metadata["dataset"].removesuffix("/video")
        self._frames = file[name]["video"]
        self._rows = {int(index): row for row, index in enumerate(file[name]["frame_numbers"][()])}
        legacy = "BGR" if file["metadata"].attrs["format_id"] < 1.4 else "RGB"
        self._swapped = text(self._frames.attrs.get("channel_order", legacy)) == "BGR"
        # No such file exists. The name keeps the package's videos apart, and matches predictions on the source.
        source = getattr(video.source_video, "filename", None)
        own = path.absolute() / name / (PureWindowsPath(source).name if isinstance(source, str) else name)
        self._image = ImageRef(own, video=f"{name}/{own.name}")

    def image(self, index: int) -> ImageRef:
        if index not in self._rows:
            return replace(self._image, frame=index)
        stored = self._frames[self._rows[index]]
        if stored.ndim == 3:  # plain RGB pixels
            stored = cv2.imencode(".png", stored[..., ::-1])[1]
        elif self._swapped and self._frames.attrs.get("channels") != 1:
            stored = cv2.imencode(".png", read_image(self._image.path, stored.tobytes()))[1]  # swaps them back
        return replace(self._image, frame=index, data=stored.tobytes())
