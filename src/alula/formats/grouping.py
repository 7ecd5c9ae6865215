"""Joining and cutting `Labels`, and telling their animals apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.labels import Labels
from alula.core.skeleton import Skeleton, skeleton_for
from alula.formats.assemble import assemble, track_columns
from alula.formats.output import unique_names


def concatenate(parts: Sequence[Labels], source: Path) -> Labels:
    """Labels of different images as one set. Keypoints and tracks are joined by name."""
    names = list(dict.fromkeys(name for part in parts for name in part.skeleton.names))
    skeleton = parts[0].skeleton if names == parts[0].skeleton.names else skeleton_for(names, source)
    parts = [in_skeleton(part, skeleton) for part in parts]
    starts = np.cumsum([0, *(len(part.images) for part in parts)])
    shared = [name for name in parts[0].extras if all(name in part.extras for part in parts)]
    extras = {name: np.concatenate([part.extras[name] for part in parts]) for name in shared}
    if any("track_name" in part.extras for part in parts):
        each = [name for part in parts for name in part.extras.get("track_name", [""] * len(part))]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(filter(None, each)))}
        extras |= track_columns(list(numbers), [numbers.get(name, -1) for name in each])
    scores = [part.confidence for part in parts if part.confidence is not None]
    return assemble(
        skeleton,
        [image for part in parts for image in part.images],
        np.concatenate([part.image_index + start for part, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.keypoints for part in parts]),
        np.concatenate([part.visibility for part in parts]),
        np.concatenate([part.boxes for part in parts]),
        np.concatenate(scores) if len(scores) == len(parts) else None,
        extras,
    )


def in_skeleton(labels: Labels, skeleton: Skeleton) -> Labels:
    """Like `Labels.renamed`, for the extras with a value for each keypoint too."""
    order = labels.skeleton.indices(skeleton.names)
    extras = dict(labels.extras)
    for name, column in extras.items():
        if column.ndim > 1:
            extras[name] = column[:, order]
            extras[name][:, order < 0] = np.nan if column.dtype.kind == "f" else 0
    return replace(labels.renamed(skeleton), extras=extras)


def keep_animals(labels: Labels, mask: np.ndarray) -> Labels:
    """The animals in `mask`. An image that loses all of its animals goes too, lest it pass for an empty one."""
    kept = np.ones(len(labels.images), dtype=bool)
    kept[labels.image_index] = False
    kept[labels.image_index[mask]] = True
    images = [labels.images[position] for position in np.flatnonzero(kept)]
    return replace(labels.select(mask), images=images, image_index=(np.cumsum(kept) - 1)[labels.image_index[mask]])


def first_split(labels: Labels, *names: str) -> np.ndarray:
    """(N,) the animals in the first of these official splits that has keypoints; none, if no such split has."""
    splits, placed = labels.extras.get("split", np.full(len(labels), "")), np.isfinite(labels.keypoints).any((1, 2))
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
    tracks = labels.tracks().tolist()
    titles = labels.extras.get("track_name", np.full(len(labels), "")).tolist()
    repeats: Counter[tuple[int, int]] = Counter()
    names: dict[tuple[bool, int, int], str] = {}
    keys = []
    for image, track, title in zip(labels.image_index.tolist(), tracks, titles, strict=True):
        repeats[image, track] += 1
        keys.append((track < 0, track, repeats[image, track]))
        names[keys[-1]] = f"individual{repeats[image, track]}" if track < 0 else title or f"track_{track}"
    places = {key: place for place, key in enumerate(sorted(names))}
    return unique_names(names[key] for key in places), np.array([places[key] for key in keys], dtype=int)
