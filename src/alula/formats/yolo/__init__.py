"""Ultralytics' YOLO-pose: for each image, a text file with a line for each animal."""

from pathlib import Path


def label_file(image: Path) -> Path:
    head, found, tail = image.with_suffix(".txt").as_posix().rpartition("/images/")
    return Path(f"{head}/labels/{tail}" if found else tail)
