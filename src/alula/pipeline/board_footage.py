"""The inputs of `alula cameras`: whose footage is whose, and which pictures were taken together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import ASSUMED_FPS
from alula.core.statistics import spread_evenly
from alula.media.discovery import find_footage
from alula.media.images import read_image
from alula.media.sources import is_video
from alula.media.video import read_frames, video_info

MOST_SHOTS = 150
"""That are searched for the board. Of more photos or frames, so many are taken at even steps."""

_SEPARATOR = re.compile(r"([-_. ]+)")


@dataclass(frozen=True)
class BoardFootage:
    """One camera's video, or its photos in order."""

    path: Path
    photos: list[Path]


def group_footage(paths: Sequence[Path]) -> list[BoardFootage]:
    """A camera for each video, each folder, and each folder's loose photos. A lone folder holds one of those each."""
    if len(paths) == 1 and paths[0].is_dir():
        paths = [path for path in sorted(paths[0].glob("[!.]*")) if path.is_dir() or is_video(path)]
    groups: dict[Path, list[Path]] = {}
    for path in paths:
        files = [found.path for found in find_footage([path]).inputs]
        photos = sorted((file for file in files if not is_video(file)), key=_natural_order)
        if photos:
            groups.setdefault((path if path.is_dir() else path.parent).absolute(), []).extend(photos)
        elif len(files) == 1:
            groups[files[0]] = []
        else:
            raise AlulaError(f"{path}: holds no photos and {len(files)} videos; name the video of the board")
    if len({bool(photos) for photos in groups.values()}) > 1:
        raise AlulaError(f"{', '.join(map(str, groups))}: give photos for every camera, or a video for every camera")
    return [BoardFootage(path, photos) for path, photos in groups.items()]


def camera_names(footage: Sequence[BoardFootage]) -> list[str]:
    """What differs between their names, or else between their folders': `board-left.mp4` gives `left`."""
    paths = [each.path if each.photos else each.path.with_suffix("") for each in footage]
    for parts in zip(*(reversed(path.parts) for path in paths), strict=False):
        if len({part.casefold() for part in parts}) == len(parts):
            words = [_SEPARATOR.split(part) for part in parts]
            start, end = _shared_start(words), _shared_start([own[::-1] for own in words])
            if all(own[start : len(own) - end][:1] and own[start].isdigit() for own in words):
                start = max(start - 2, 0)  # a bare number would be found in any name
            names = ["".join(own[start : len(own) - end]) for own in words]
            return names if all(name[:1].isalnum() for name in names) else list(parts)
    raise AlulaError(f"{footage[0].path}: its path does not tell the cameras apart; name each with --name")


def read_shots(footage: Sequence[BoardFootage], offsets: Sequence[float]) -> list[Iterator[tuple[int, np.ndarray]]]:
    """For each camera, its pictures with the number of the shot, which the cameras share."""
    if footage[0].photos:
        numbered = _numbered_photos(footage)
        chosen = spread_evenly(np.array(sorted(set().union(*numbered))), MOST_SHOTS).tolist()
        return [_photo_shots(photos, chosen) for photos in numbered]
    first = video_info(footage[0].path, ASSUMED_FPS)
    rate = first.fps or ASSUMED_FPS
    # A header may state no length, and then a shot is taken each second.
    step = np.ceil(first.frames / MOST_SHOTS) / rate if first.frames else 1.0
    return [_video_shots(each.path, offset, step) for each, offset in zip(footage, offsets, strict=True)]


def _numbered_photos(footage: Sequence[BoardFootage]) -> list[dict[int, Path]]:
    """By their order, or where some are lost, by the last number in their names."""
    numbered = [
        {int(numbers[-1]): photo for photo in each.photos if (numbers := re.findall(r"[0-9]{1,18}", photo.stem))}
        for each in footage
    ]
    counts = [len(each.photos) for each in footage]
    if len(set(counts)) > 1:
        fullest = max(numbered, key=len).keys()
        if list(map(len, numbered)) == counts and all(2 * len(own.keys() & fullest) > len(own) for own in numbered):
            return numbered
        listed = ", ".join(f"{each.path} has {len(each.photos)}" for each in footage)
        raise AlulaError(f"photos cannot be paired: {listed}. End the names of those taken together in the same number")
    return [dict(enumerate(each.photos)) for each in footage]


def _photo_shots(photos: dict[int, Path], chosen: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    return ((shot, read_image(photos[number])) for shot, number in enumerate(chosen) if number in photos)


def _video_shots(path: Path, offset: float, step: float) -> Iterator[tuple[int, np.ndarray]]:
    """The frame nearest to each multiple of `step` on the first camera's clock."""
    half_frame, last = 0.5 / (video_info(path, ASSUMED_FPS).fps or ASSUMED_FPS), -1
    for frame in read_frames(path, fps=ASSUMED_FPS):
        shot = round((frame.time + offset) / step)
        if shot >= 4 * MOST_SHOTS:
            return
        if shot > last and abs(frame.time + offset - shot * step) <= half_frame * 1.001:
            last = shot
            yield shot, frame.image


def _shared_start(words: list[list[str]]) -> int:
    return next(place for place in count() if len({tuple(own[place : place + 1]) for own in words}) > 1)


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", str(path))]
