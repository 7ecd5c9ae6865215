"""Giving labels the image files that other tools need."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from alula.core.labels import ImageRef, Labels
from alula.formats.output import new_folder, safe_name, unique_names
from alula.media.images import image_size, is_stored_upright, write_image
from alula.media.sources import is_frame, is_video, load_images

_COMMON = (".jpg", ".jpeg", ".png")


def available(images: Sequence[ImageRef]) -> list[bool]:
    """For each image, whether there is a file to read it from."""
    present = {path: path.is_file() or (path.is_dir() and is_video(path)) for path in {image.path for image in images}}
    return [image.data is not None or present[image.path] for image in images]


def with_sizes(labels: Labels) -> Labels:
    """The labels with each size that they lack taken from the image, where that can be found."""
    sizes: dict[Path, tuple[int, int]] = {}
    images = list(labels.images)
    for place, (image, present) in enumerate(zip(labels.images, available(images), strict=True)):
        if present and not (image.width and image.height):
            if image.data is not None or image.path not in sizes:
                sizes[image.path] = actual_size(image)
            images[place] = replace(image, width=sizes[image.path][0], height=sizes[image.path][1])
    return replace(labels, images=images)


def actual_size(image: ImageRef) -> tuple[int, int]:
    """The upright width and height of the file itself."""
    if image.data is not None or not is_frame(image):
        return image_size(image.path, image.data)
    _, pixels = next(load_images([ImageRef(image.path, 0)]))
    return pixels.shape[1], pixels.shape[0]


def images_beside(path: Path) -> Path:
    """The folder for the frames of a label file."""
    return path.parent / f"{path.stem}_images"


def with_image_files(labels: Labels, path: Path, always: bool = False) -> Labels:
    """The labels with their frames saved as pictures beside the label file `path`.

    Predictions on a video go on referring to it, unless `always` is set.
    """
    extract = always or not labels.has_confidence
    places = [
        place
        for place, (image, present) in enumerate(zip(labels.images, available(labels.images), strict=True))
        if image.data is not None or (is_frame(image) and (always or (extract and present)))
    ]
    if not places:
        return labels
    chosen, images = [labels.images[place] for place in places], list(labels.images)
    folders = folder_names(chosen)
    with new_folder(images_beside(path)) as folder:
        for place, image in zip(places, export_images(chosen, [folder / name for name in folders]), strict=True):
            images[place] = image
    return replace(labels, images=images)


def export_images(images: Sequence[ImageRef], folders: Sequence[Path], prefixed: bool = False) -> list[ImageRef]:
    """Put each image that can be found into its folder, as an upright JPEG or PNG with a name of its own.

    A frame is named by its number, after its video's name if `prefixed`.
    """
    stems = (_picture_stem(image, prefixed) for image in images)
    names = unique_names(f"{folder}/{stem}" for folder, stem in zip(folders, stems, strict=True))
    exported, decoded = [], []
    for image, name, present in zip(images, names, available(images), strict=True):
        as_is = (
            image.path.suffix.lower() in _COMMON
            and not is_frame(image)
            and (not present or is_stored_upright(image.path))
        )
        target = Path(name + image.path.suffix if as_is else f"{name}.png").absolute()
        target.parent.mkdir(parents=True, exist_ok=True)
        if present and as_is:
            shutil.copyfile(image.path, target)
        elif present:
            decoded.append((image, target))
        exported.append(replace(image, path=target, data=None))
    for place, pixels in load_images([image for image, _ in decoded]):
        write_image(decoded[place][1], pixels)
    return exported


def folder_names(images: Sequence[ImageRef]) -> list[str]:
    """For each image, a folder name that only the images of its video share."""
    keys = [(image.video, image.path if is_frame(image) else None) for image in images]
    videos = list(dict.fromkeys(keys))
    names = unique_names(safe_name(path.stem if path else video or "images") for video, path in videos)
    by_key = dict(zip(videos, names, strict=True))
    return [by_key[key] for key in keys]


def _picture_stem(image: ImageRef, prefixed: bool) -> str:
    own = safe_name(image.path.stem)
    if not is_frame(image):
        return own
    number = f"img{image.frame or 0:06}"
    return f"{own}_{number}" if prefixed else number
