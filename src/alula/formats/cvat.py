"""CVAT's XML export, for images and for video."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import skeleton_for
from alula.formats.assemble import assemble, blank_array, check_bytes
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate, locate_videos


class _Animal(NamedTuple):
    image: int  # a place among the images, or a frame number
    points: list[tuple[str, Element]]
    box: Element | None = None
    track: int = -1


def load_cvat(file: LabelFile) -> Labels:
    """Skeleton shapes, or else single points that are labelled with a keypoint's name and grouped by animal."""
    path, folders = file.path, file.folders
    check_bytes(path.stat().st_size, path)
    try:
        root = parse(path).getroot()
    except ParseError as error:
        raise AlulaError(f"{path}: not valid XML: {error}") from error
    if entries := root.findall("image"):
        animals = list(_image_animals(entries, root.find("image/skeleton") is not None))
        images = _images(entries, folders)
    else:
        animals = list(_track_animals(root, path))
        frames = {frame: place for place, frame in enumerate(sorted({animal.image for animal in animals}))}
        animals = [animal._replace(image=frames[animal.image]) for animal in animals]
        images = _frames(root, list(frames), path, folders)
    used = dict.fromkeys(name for animal in animals for name, _ in animal.points)
    if not used:
        raise AlulaError(f"{path}: holds no CVAT skeletons or keypoints")
    declared = [label.findtext("name", "") for label in root.iterfind("meta//label")]
    names = list(dict.fromkeys([*(name for name in declared if name in used), *used]))
    skeleton = skeleton_for(names, path, edges=[edge for edge in _edges(root) if set(edge) <= set(used)])

    columns = {name: column for column, name in enumerate(names)}
    keypoints = blank_array((len(animals), len(names), 2), path)
    visibility = np.zeros(keypoints.shape[:2], dtype=int)
    boxes = np.full((len(animals), 4), np.nan)
    for row, animal in enumerate(animals):
        for name, point in animal.points:
            x, y = point.attrib["points"].split(",")
            keypoints[row, columns[name]] = float(x), float(y)
            visibility[row, columns[name]] = _state(point)
        if animal.box is not None:
            boxes[row] = [float(animal.box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")]
    tracks: dict[str, Any] = {} if entries else {"track": [animal.track for animal in animals]}
    labels = assemble(
        skeleton, images, [animal.image for animal in animals], keypoints, visibility, boxes, None, **tracks
    )
    return labels.select(np.isfinite(labels.keypoints).any((1, 2)))  # CVAT ends a track with a shape all outside


def _state(point: Element) -> Visibility:
    if point.get("outside") == "1":
        return Visibility.HIDDEN
    return Visibility.OCCLUDED if point.get("occluded") == "1" else Visibility.VISIBLE


def _named(points: Sequence[Element]) -> list[tuple[str, Element]]:
    return [(point.attrib["label"], point) for point in points]


def _image_animals(entries: list[Element], skeletons: bool) -> Iterator[_Animal]:
    for place, entry in enumerate(entries):
        boxes = {box.get("group_id"): box for box in entry.iterfind("box") if box.get("group_id", "0") != "0"}
        for shape in entry.iterfind("skeleton"):
            yield _Animal(place, _named(shape.findall("points")), boxes.get(shape.get("group_id")))
        groups: dict[str | None, list[Element]] = {}
        for point in [] if skeletons else entry.findall("points"):
            if ";" not in point.attrib["points"]:
                groups.setdefault(point.get("group_id"), []).append(point)
        for group, points in groups.items():
            if len(dict(_named(points))) < len(points):
                raise ValueError(f"a keypoint occurs twice in {entry.get('name')}; group the points by animal")
            yield _Animal(place, _named(points), boxes.get(group))


def _track_animals(root: Element, path: Path) -> Iterator[_Animal]:
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise AlulaError(f"{path}: holds several videos; export each task by itself, or as 'CVAT for images'")
    for track in root.iterfind("track"):
        # Early exports give each keypoint a track of its own inside the skeleton's.
        nested: dict[str, list[tuple[str, Element]]] = {}
        for inner in track.iterfind("track"):
            for point in inner.iterfind("points"):
                nested.setdefault(point.attrib["frame"], []).append((inner.attrib["label"], point))
        for shape in track.iterfind("skeleton"):
            if shape.get("outside") != "1":
                points = _named(shape.findall("points")) or nested.get(shape.attrib["frame"], [])
                yield _Animal(int(shape.attrib["frame"]), points, track=int(track.attrib["id"]))


def _images(entries: list[Element], folders: Sequence[Path]) -> list[ImageRef]:
    # The frames of a video task are listed without the suffix that their files have.
    names = [re.sub(r"^(frame_\d+)$", r"\1.PNG", entry.attrib["name"]) for entry in entries]
    paths: dict[int, Path] = {}
    for subset in {entry.get("subset", "") for entry in entries}:
        places = [place for place, entry in enumerate(entries) if entry.get("subset", "") == subset]
        homes = [folders[0] / "images" / subset, *folders] if subset else folders
        paths |= dict(zip(places, locate([names[place] for place in places], homes), strict=True))
    return [
        ImageRef(paths[place], None, int(entry.get("width", 0)) or None, int(entry.get("height", 0)) or None)
        for place, entry in enumerate(entries)
    ]


def _frames(root: Element, frames: list[int], path: Path, folders: Sequence[Path]) -> list[ImageRef]:
    """The exported pictures of the frames if there are any, or else frames of the source video."""
    width, height = (int(root.findtext(f"meta//original_size/{side}") or 0) or None for side in ("width", "height"))
    (video,) = locate_videos([root.findtext("meta//source") or f"{path.stem}.mp4"], folders)
    files = locate([f"frame_{frame:06}.PNG" for frame in frames], folders)
    if not all(file.is_file() for file in files):
        files = [video] * len(frames)
    return [ImageRef(file, frame, width, height, video=video.name) for file, frame in zip(files, frames, strict=True)]


def _edges(root: Element) -> Iterator[tuple[str, str]]:
    """The lines in each skeleton's drawing."""
    for drawing in root.iterfind("meta//label/svg"):
        shapes = [dict(re.findall(r'data-([a-z-]{1,20})="([^"]*)"', tag)) for tag in (drawing.text or "").split("<")]
        names = {shape["node-id"]: shape.get("label-name", "") for shape in shapes if "node-id" in shape}
        for shape in shapes:
            if shape.get("node-from") in names and shape.get("node-to") in names:
                yield names[shape["node-from"]], names[shape["node-to"]]
