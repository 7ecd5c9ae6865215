"""Joining and cutting `Labels`, and telling their animals apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.labels import Labels
from alula.core.poses import NO_TRACK
from alula.core.skeleton import skeleton_for
from alula.formats.assemble import track_columns
from alula.formats.output import unique_names


def concatenate(parts: Sequence[Labels], source: Path) -> Labels:
    """Labels of different images as one set. Keypoints and tracks are joined by name."""
    names = list(dict.fromkeys(name for part in parts for name in part.skeleton.names))
    skeleton = parts[0].skeleton if names == parts[0].skeleton.names else skeleton_for(names, source)
    each = [part.renamed(skeleton).columns() for part in parts]
    shared = [name for name in each[0] if all(name in columns for columns in each)]
    joined: dict[str, Any] = {name: np.concatenate([columns[name] for columns in each]) for name in shared}
    starts = np.cumsum([0, *(len(part.images) for part in parts[:-1])])
    joined["image_index"] += np.repeat(starts, [len(part) for part in parts])
    if numbers := {name: number for number, name in enumerate(dict.fromkeys(filter(None, joined["track_name"])))}:
        joined |= track_columns(list(numbers), [numbers.get(name, NO_TRACK) for name in joined["track_name"]])
    return Labels(skeleton=skeleton, images=[image for part in parts for image in part.images], **joined)


def keep_animals(labels: Labels, mask: np.ndarray) -> Labels:
    """The animals in `mask`. An image that loses all of its animals goes too, lest it pass for an empty one."""
    kept = np.ones(len(labels.images), dtype=bool)
    kept[labels.image_index] = False
    kept[labels.image_index[mask]] = True
    images = [labels.images[position] for position in np.flatnonzero(kept)]
    return replace(labels.select(mask), images=images, image_index=(np.cumsum(kept) - 1)[labels.image_index[mask]])


def first_split(labels: Labels, *names: str) -> np.ndarray:
    """(N,) the animals in the first of these official splits that has keypoints; none, if no such split has."""
    splits, placed = (
        np.full(len(labels), "") if labels.split is None else labels.split,
        np.asarray(labels.placed.any(1)),
    )
    return np.isin(splits, [name for name in names if placed[splits == name].any()][:1])


def split_images(labels: Labels, names: Sequence[str]) -> Iterator[tuple[str, Labels]]:
    """Each name, with the images that have it and their animals."""
    groups: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        groups.setdefault(name, []).append(position)
    rows = labels.rows_by_image()
    for name, positions in groups.items():
        own = [rows[position] for position in positions]
        index = np.repeat(np.arange(len(own)), [len(animals) for animals in own])
        images = [labels.images[position] for position in positions]
        yield name, replace(labels.select(np.concatenate(own)), images=images, image_index=index)


def animal_slots(labels: Labels) -> tuple[list[str], np.ndarray]:
    """The names of some individuals, and each animal's place among them. No two in one image share a place.

    A track is an individual. Animals without one fill further places in their order within the image.
    """
    tracks = labels.track.tolist()
    titles = labels.track_name.tolist()
    repeats: Counter[tuple[int, int]] = Counter()
    names: dict[tuple[bool, int, int], str] = {}
    keys = []
    for image, track, title in zip(labels.image_index.tolist(), tracks, titles, strict=True):
        repeats[image, track] += 1
        keys.append((track < 0, track, repeats[image, track]))
        names[keys[-1]] = f"individual{repeats[image, track]}" if track < 0 else title or f"track_{track}"
    places = {key: place for place, key in enumerate(sorted(names))}
    return unique_names(names[key] for key in places), np.array([places[key] for key in keys], dtype=int)
