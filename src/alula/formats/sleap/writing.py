"""Writing SLEAP files through sleap-io."""

from pathlib import Path
from typing import Any

import numpy as np

from alula.core.files import atomic_write
from alula.core.labels import ImageRef, Labels
from alula.core.poses import PlacedBy, State, Visibility
from alula.formats.frames import with_image_files, with_sizes
from alula.formats.grouping import animal_slots
from alula.formats.paths import absolute_name
from alula.formats.sleap import OCCLUDED_KEY, import_sleap_io
from alula.media.anamorphic import on_stored_pixels
from alula.media.sequences import numbered_frames
from alula.media.sources import is_frame
from alula.media.stacks import is_stack


def save_sleap(labels: Labels, path: Path, suggest: bool = False) -> None:
    """A project that refers to the images where they are. With `suggest`, SLEAP lists its frames as ones to label."""
    sio = import_sleap_io()
    # sleap-io opens no GIF or .npy file, and takes the last axis of a grey TIFF stack for time.
    footage = {image.path for image in labels.images if image.frame is not None}
    if any(image.data is not None for image in labels.images) or any(map(is_stack, footage)):
        labels = with_image_files(labels, path)
    labels = on_stored_pixels(with_sizes(labels))
    own = labels.skeleton
    skeleton = sio.Skeleton(list(own.names), edges=list(own.edges), symmetries=list(own.pairs), name=own.name)
    videos, places = _videos(sio, labels.images)
    frames = [sio.LabeledFrame(video, index) for video, index in places]
    names, slots = animal_slots(labels)
    tracked = labels.track >= 0
    tracks = {slot: sio.Track(names[slot]) for slot in np.unique(slots[tracked])}

    placed, state = labels.placed, labels.state
    by_person = (labels.placed_by == PlacedBy.PERSON) & (labels.visibility != Visibility.UNLABELLED)
    by_model = placed & ~by_person
    is_label = _is_label(labels, by_person, by_model)
    confidence = np.nan_to_num(labels.confidence if labels.has_confidence else placed)
    scores = np.where(np.isnan(labels.score), confidence.sum(1) / placed.sum(1).clip(1), labels.score)
    # The columns are x, y, a prediction's score, visible and complete. A score says how far to trust a point, so all
    # of a prediction's stay visible. A label has none, so a model's guess would pass for a person's word there.
    modelled = np.where(by_model[..., None], labels.keypoints, np.nan)
    predictions = np.dstack([modelled, confidence * ~by_person, by_model, labels.visibility == Visibility.HIDDEN])
    trusted = by_person | (state == State.SEEN)
    instances = np.dstack([np.where(trusted[..., None], labels.keypoints, np.nan), state == State.SEEN, by_person])
    for row, position in enumerate(labels.image_index):
        track = tracks[slots[row]] if tracked[row] else None
        animal = None
        if not is_label[row] or by_model[row].any():
            animal = sio.PredictedInstance(predictions[row], skeleton, track=track, score=float(scores[row]))
            frames[position].instances.append(animal)
        if is_label[row]:  # a corrected pose is a label on top of its prediction, as in SLEAP itself
            animal = sio.Instance(instances[row], skeleton, track=track, from_predicted=animal)
            frames[position].instances.append(animal)
        if not np.isnan(labels.boxes[row]).any():
            kind = sio.UserBoundingBox if is_label[row] else sio.PredictedBoundingBox
            frames[position].bboxes.append(kind(*labels.boxes[row].tolist(), instance=animal))
    # Only a person can vouch that a frame is empty.
    if not suggest and (labels.draft is not None or (is_label.all() and not labels.has_confidence)):
        for frame in frames:
            frame.is_negative = not frame.instances

    project = sio.Labels(
        frames,
        videos=videos,
        skeletons=[skeleton],
        tracks=list(tracks.values()),
        suggestions=[sio.SuggestionFrame(video, index) for video, index in places] if suggest else [],
        provenance={OCCLUDED_KEY: True} if (placed & by_person & (state != State.SEEN)).any() else {},
    )
    with atomic_write(path) as temporary:
        sio.save_slp(project, str(temporary), verbose=False)


def _is_label(labels: Labels, by_person: np.ndarray, by_model: np.ndarray) -> np.ndarray:
    """(N,) whether a pose is a person's instance to SLEAP: one in which a person placed or hid any point."""
    if labels.draft is not None:
        return ~labels.draft
    from_model = by_model.any(1) | np.isfinite(labels.score) | labels.has_confidence
    return np.asarray(by_person.any(1) | ~from_model)


def _videos(sio: Any, images: list[ImageRef]) -> tuple[list[Any], list[tuple[Any, int]]]:
    """SLEAP's videos, and each image's video and frame number. Photos of one recording and size make one video."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for place, image in enumerate(images):
        key = (image.path,) if is_frame(image) else (image.video, image.width, image.height)
        groups.setdefault(key, []).append(place)
    videos: list[Any] = []
    places: dict[int, tuple[Any, int]] = {}
    for members in groups.values():
        first = images[members[0]]
        if is_frame(first):
            files, indices = numbered_frames(first.path), [images[place].frame or 0 for place in members]
        else:
            files, indices = [images[place].path for place in members], list(range(len(members)))
        videos.append(_image_video(sio, files, first) if files else _media_video(sio, first.path))
        places |= {place: (videos[-1], index) for place, index in zip(members, indices, strict=True)}
    return videos, [places[place] for place in range(len(images))]


def _media_video(sio: Any, path: Path) -> Any:
    name = absolute_name(path)
    metadata = {"type": "MediaVideo", "filename": name, "bgr": True, "dataset": "", "input_format": ""}
    return sio.Video(name, backend_metadata=metadata | {"grayscale": False}, open_backend=False)


def _image_video(sio: Any, files: list[Path], first: ImageRef) -> Any:
    names = [absolute_name(file) for file in files]
    metadata: dict[str, Any] = {"type": "ImageVideo", "filename": names[0], "filenames": names, "grayscale": False}
    if first.width and first.height:
        shape = [len(names), first.height, first.width, 3]
        metadata |= {"shape": shape, "height_": first.height, "width_": first.width, "channels_": 3}
    return sio.Video(names, backend_metadata=metadata, open_backend=False)
