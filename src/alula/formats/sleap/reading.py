"""Reading SLEAP's projects, packages and predictions (.slp, through sleap-io)."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import h5py
import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import PlacedBy, Visibility
from alula.formats.assemble import assemble, track_columns
from alula.formats.footage import with_times
from alula.formats.hdf import open_hdf, text
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate, locate_videos
from alula.formats.sleap import OCCLUDED_KEY, import_sleap_io, read_skeleton
from alula.media.anamorphic import on_shown_pixels
from alula.media.images import read_image


def load_sleap(file: LabelFile) -> Labels:
    """A user's instances, and the predictions that they do not replace. With both, `draft` tells."""
    path = file.path
    sio = import_sleap_io()
    project = _load_project(path)
    frames = project.labeled_frames
    if any(frame.user_instances for frame in frames):  # SLEAP takes an empty frame for background only if told to
        frames = [frame for frame in frames if frame.instances or frame.is_negative]
    images = _read_images(project.videos, frames, path, file.folders)
    placed = [(n, animal) for n, frame in enumerate(frames) for animal in _animals(frame)]
    animals = [animal for _, animal in placed]
    used = list({id(animal.skeleton): animal.skeleton for animal in animals}.values()) or project.skeletons
    skeleton = read_skeleton(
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
    labels = assemble(skeleton, images, [n for n, _ in placed], points["xy"], visibility, boxes, confidence, **columns)
    return with_times(on_shown_pixels(labels))


def _load_project(path: Path) -> Any:
    with open_hdf(path):  # refuses what is too large, or links to other files
        return import_sleap_io().load_slp(str(path.absolute()), open_videos=False)


def _animals(frame: Any) -> list[Any]:
    replaced = {id(animal.from_predicted) for animal in frame.user_instances}
    return [*frame.user_instances, *(animal for animal in frame.unused_predictions if id(animal) not in replaced)]


def _read_images(videos: list[Any], frames: list[Any], path: Path, folders: Sequence[Path]) -> list[ImageRef]:
    """One image for each labelled frame."""
    if any("crop" in video.backend_metadata for video in videos):
        raise AlulaError(f"{path}: its videos are cropped on the fly; apply the crops with sleap-io first")
    photos = [name for video in videos if isinstance(video.filename, list) for name in video.filename]
    photo_paths = dict(zip(photos, locate(photos, folders), strict=True))
    films = [video for video in videos if not isinstance(video.filename, list)]
    film_paths = dict(zip(map(id, films), locate_videos([v.filename for v in films], folders), strict=True))
    counts = Counter(film.name for film in film_paths.values())
    images = []
    with ExitStack() as stack:
        packages = {}
        for file in {film for film in film_paths.values() if film.suffix.lower() == ".slp" and film.is_file()}:
            # A package refers to itself for its frames, and predictions that were made on it refer to it too.
            hdf = stack.enter_context(open_hdf(file))
            for video in videos if file.samefile(path) else _load_project(file).videos:
                if isinstance(video.filename, str) and Path(video.filename).name == file.name:
                    packages[file, video.backend_metadata["dataset"]] = _Package(video, hdf, file)
        for frame in frames:
            video, index = frame.video, int(frame.frame_idx)
            if isinstance(video.filename, list):
                photo = photo_paths[video.filename[index]]
                images.append(ImageRef(photo, video=photo.parent.name))
                continue
            film, dataset = film_paths[id(video)], video.backend_metadata.get("dataset")
            if (film, dataset) in packages:
                images.append(packages[film, dataset].image(index))
            elif dataset and counts[film.name] > 1:  # several videos in one file that cannot be read
                images.append(ImageRef(film / dataset.strip("/"), index, video=f"{film.name}/{dataset}"))
            else:
                name = film.name if counts[film.name] == 1 else str(film)
                images.append(ImageRef(film, index, *_stated_size(video), video=name))
    return images


def _stated_size(video: Any) -> tuple[int | None, int | None]:
    """Width and height. sleap-io can mistake the axes of a TIFF stack, so what it says of one is ignored."""
    shape = video.backend_metadata.get("shape")
    return (shape[2], shape[1]) if shape and video.backend_metadata.get("type") != "TiffVideo" else (None, None)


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
