"""Writing SLEAP files through sleap-io."""

from pathlib import Path
from typing import Any

import numpy as np

from alula.core.files import atomic_write
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.formats.frames import with_image_files, with_sizes
from alula.formats.grouping import animal_slots
from alula.formats.paths import absolute_name
from alula.formats.sleap import OCCLUDED_KEY, import_sleap_io
from alula.media.sources import is_frame


def save_sleap(labels: Labels, path: Path, suggest: bool = False) -> None:
    """A project that refers to the images where they are. With `suggest`, SLEAP lists its frames as ones to label."""
    sio = import_sleap_io()
    if any(image.data is not None for image in labels.images):
        labels = with_image_files(labels, path)
    own = labels.skeleton
    skeleton = sio.Skeleton(list(own.names), edges=list(own.edges), symmetries=list(own.pairs), name=own.name)
    videos, places = _videos(sio, with_sizes(labels).images)
    frames = [sio.LabeledFrame(video, index) for video, index in places]
    names, slots = animal_slots(labels)
    tracked = labels.track >= 0
    tracks = {slot: sio.Track(names[slot]) for slot in np.unique(slots[tracked])}

    predicted = np.full(len(labels), labels.has_confidence) if labels.draft is None else labels.draft
    placed = np.isfinite(labels.keypoints[..., 0])
    # A prediction's score says how far to trust it, so all of its points stay visible.
    visible = np.where(predicted[:, None], placed, labels.visibility == Visibility.VISIBLE)
    complete = np.where(predicted[:, None], labels.visibility == Visibility.HIDDEN, labels.visibility > 0)
    confidence = np.nan_to_num(labels.confidence if labels.has_confidence else placed)
    scores = np.where(np.isnan(labels.score), confidence.sum(1) / placed.sum(1).clip(1), labels.score)
    points = np.dstack([labels.keypoints, confidence, visible, complete])
    for row, position in enumerate(labels.image_index):
        track = tracks[slots[row]] if tracked[row] else None
        if predicted[row]:
            animal = sio.PredictedInstance(points[row], skeleton, track=track, score=float(scores[row]))
        else:
            animal = sio.Instance(points[row][:, [0, 1, 3, 4]], skeleton, track=track)
        frames[position].instances.append(animal)
        if not np.isnan(labels.boxes[row]).any():
            kind = sio.PredictedBoundingBox if predicted[row] else sio.UserBoundingBox
            frames[position].bboxes.append(kind(*labels.boxes[row].tolist(), instance=animal))

    project = sio.Labels(
        frames,
        videos=videos,
        skeletons=[skeleton],
        tracks=list(tracks.values()),
        suggestions=[sio.SuggestionFrame(video, index) for video, index in places] if suggest else [],
        provenance={OCCLUDED_KEY: True} if (placed & ~visible).any() else {},
    )
    with atomic_write(path) as temporary:
        sio.save_slp(project, str(temporary), verbose=False)


def _videos(sio: Any, images: list[ImageRef]) -> tuple[list[Any], list[tuple[Any, int]]]:
    """SLEAP's videos, and each image's video and frame number. Photos of one recording and size make one video."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for place, image in enumerate(images):
        groups.setdefault((image.path,) if is_frame(image) else (image.video, image.width, image.height), []).append(
            place
        )
    videos: list[Any] = []
    places: dict[int, tuple[Any, int]] = {}
    for members in groups.values():
        first = images[members[0]]
        source: str | list[str]
        if is_frame(first):
            source, indices = absolute_name(first.path), [images[place].frame or 0 for place in members]
            metadata: dict[str, Any] = {
                "type": "MediaVideo",
                "filename": source,
                "bgr": True,
                "dataset": "",
                "input_format": "",
            }
        else:
            source, indices = [absolute_name(images[place].path) for place in members], list(range(len(members)))
            metadata = {"type": "ImageVideo", "filename": source[0], "filenames": source}
            if first.width and first.height:
                metadata |= {
                    "shape": [len(source), first.height, first.width, 3],
                    "height_": first.height,
                    "width_": first.width,
                    "channels_": 3,
                }
        videos.append(sio.Video(source, backend_metadata=metadata | {"grayscale": False}, open_backend=False))
        places |= {place: (videos[-1], index) for place, index in zip(members, indices, strict=True)}
    return videos, [places[place] for place in range(len(images))]
