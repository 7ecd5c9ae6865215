"""CVAT's XML export, for images and for video."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import NO_TRACK, Visibility
from alula.core.skeleton import Skeleton, skeleton_for
from alula.formats.assemble import assemble, blank_array, check_bytes, unnamed_skeleton
from alula.formats.footage import with_times
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate, locate_videos
from alula.media.anamorphic import on_shown_pixels


class _Shape(NamedTuple):
    """A skeleton, a box or some points, in one image."""

    element: Element
    image: int  # a place among the images, or a frame number
    label: str
    group: str | None
    track: int = NO_TRACK


class _Point(NamedTuple):
    name: str
    position: str  # "x,y"
    visibility: Visibility


class _Animal(NamedTuple):
    shape: _Shape
    points: list[_Point]


def load_cvat(file: LabelFile) -> Labels:
    """Skeletons; or else shapes that list an animal's points in order; or else named points, grouped by animal."""
    path, folders = file.path, file.folders
    check_bytes(path.stat().st_size, path)
    try:
        root = parse(path).getroot()
    except ParseError as error:
        raise AlulaError(f"{path}: not valid XML: {error}") from error
    entries = root.findall("image")
    shapes = list(_image_shapes(entries) if entries else _track_shapes(root, path))
    skeleton, animals = _read_animals(shapes, root, file)
    if entries:
        images, index = _images(entries, folders), [animal.shape.image for animal in animals]
    else:
        frames, places = np.unique([animal.shape.image for animal in animals], return_inverse=True)
        images, index = _frames(root, frames.tolist(), path, folders), places.tolist()

    grouped = {
        (shape.image, shape.group): shape.element for shape in shapes if shape.element.tag == "box" and shape.group
    }
    keypoints = blank_array((len(animals), len(skeleton), 2), path)
    visibility = np.zeros(keypoints.shape[:2], dtype=int)
    boxes = np.full((len(animals), 4), np.nan)
    for row, (shape, points) in enumerate(animals):
        for point, column in zip(points, skeleton.indices(point.name for point in points), strict=True):
            x, y = point.position.split(",")
            keypoints[row, column], visibility[row, column] = (float(x), float(y)), point.visibility
        if shape.group and (box := grouped.get((shape.image, shape.group))) is not None:
            boxes[row] = [float(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")]
    tracks = [animal.shape.track for animal in animals]
    labels = assemble(skeleton, images, index, keypoints, visibility, boxes, track=tracks)
    labels = labels.select(labels.placed.any(1))  # CVAT ends a track with a shape all outside
    return with_times(on_shown_pixels(labels))


def _image_shapes(entries: list[Element]) -> Iterator[_Shape]:
    for place, entry in enumerate(entries):
        for element in entry:
            yield _Shape(element, place, element.get("label", ""), _group(element))


def _track_shapes(root: Element, path: Path) -> Iterator[_Shape]:
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise AlulaError(f"{path}: holds several videos; export each task by itself, or as 'CVAT for images'")
    for track in root.iterfind("track"):
        # Early exports give each keypoint a track of its own inside the skeleton's.
        nested: dict[str, list[Element]] = {}
        for inner in track.iterfind("track"):
            for point in inner.iterfind("points"):
                point.set("label", inner.attrib["label"])
                nested.setdefault(point.attrib["frame"], []).append(point)
        for element in track:
            if "frame" in element.attrib and element.get("outside") != "1":
                if element.tag == "skeleton" and element.find("points") is None:
                    element.extend(nested.get(element.attrib["frame"], []))
                frame, number = int(element.attrib["frame"]), int(track.attrib["id"])
                yield _Shape(element, frame, track.get("label", ""), _group(track), number)


def _group(element: Element) -> str | None:
    return None if element.get("group_id") == "0" else element.get("group_id")


def _read_animals(shapes: list[_Shape], root: Element, file: LabelFile) -> tuple[Skeleton, list[_Animal]]:
    animals = [
        _Animal(shape, [_point(point.attrib["label"], point) for point in shape.element.iterfind("points")])
        for shape in shapes
        if shape.element.tag == "skeleton"
    ]
    if not animals:
        points = [shape for shape in shapes if shape.element.tag == "points"]
        lists = [shape for shape in points if ";" in shape.element.attrib["points"]]
        if 2 * len(lists) > len(points):
            labels = {shape.label for shape in lists}
            return _listed_animals([shape for shape in points if shape.label in labels], root, file)
        animals = _grouped_animals(points, root, file.path)
    used = dict.fromkeys(point.name for animal in animals for point in animal.points)
    if not used:
        raise AlulaError(f"{file.path}: holds no CVAT skeletons or keypoints")
    declared = [label.findtext("name", "") for label in root.iterfind("meta//label")]
    names = list(dict.fromkeys([*(name for name in declared if name in used), *used]))
    return skeleton_for(names, file.path, edges=[edge for edge in _edges(root) if set(edge) <= set(used)]), animals


def _listed_animals(shapes: list[_Shape], root: Element, file: LabelFile) -> tuple[Skeleton, list[_Animal]]:
    """Each shape is an animal. Its points have no names, so only a complete list tells which is which."""
    lists = [shape.element.attrib["points"].split(";") for shape in shapes]
    skeleton = unnamed_skeleton(Counter(map(len, lists)).most_common(1)[0][0], file.skeleton, file.path)
    animals = []
    for shape, positions in zip(shapes, lists, strict=True):
        if len(positions) != len(skeleton):
            raise AlulaError(
                f"{file.path}: a {shape.label} in {_where(shape, root)} has {len(positions)} points, and the others "
                f"{len(skeleton)}; points without names must all be there, in one order"
            )
        pairs = zip(skeleton.names, positions, strict=True)
        animals.append(_Animal(shape, [_Point(name, position, _state(shape.element)) for name, position in pairs]))
    return skeleton, animals


def _grouped_animals(shapes: list[_Shape], root: Element, path: Path) -> list[_Animal]:
    """Each shape is one keypoint, whose label is its name. In a video, an animal's group is its track."""
    names = {shape.label for shape in shapes if ";" not in shape.element.attrib["points"]}
    animals: dict[tuple[int, str | None], _Animal] = {}
    for shape in (shape for shape in shapes if shape.label in names):
        whole = shape if shape.track == NO_TRACK else shape._replace(track=int(shape.group or 0))
        points = animals.setdefault((shape.image, shape.group), _Animal(whole, [])).points
        if ";" in shape.element.attrib["points"] or any(point.name == shape.label for point in points):
            raise AlulaError(f"{path}: {shape.label} occurs twice in {_where(shape, root)}; group the points by animal")
        points.append(_point(shape.label, shape.element))
    return list(animals.values())


def _where(shape: _Shape, root: Element) -> str:
    return root.findall("image")[shape.image].attrib["name"] if shape.track == NO_TRACK else f"frame {shape.image}"


def _point(name: str, element: Element) -> _Point:
    return _Point(name, element.attrib["points"], _state(element))


def _state(element: Element) -> Visibility:
    if element.get("outside") == "1":
        return Visibility.HIDDEN
    return Visibility.OCCLUDED if element.get("occluded") == "1" else Visibility.VISIBLE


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
