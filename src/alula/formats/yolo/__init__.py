"""Ultralytics' YOLO-pose: for each image, a text file with a line for each animal."""

from collections.abc import Iterable
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef


def label_file(image: Path) -> Path:
    head, found, tail = image.with_suffix(".txt").as_posix().rpartition("/images/")
    return Path(f"{head}/labels/{tail}" if found else tail)


def require_sizes(images: Iterable[ImageRef]) -> None:
    for image in images:
        if not (image.width and image.height):
            raise AlulaError(f"{image.path}: not found, and YOLO's positions need its size")
