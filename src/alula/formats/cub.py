"""The CUB-200-2011 folder."""

from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import skeleton_for
from alula.formats.assemble import assemble, corner_boxes
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate
from alula.formats.text import numbered_lines, parse_numbers


def load_cub(file: LabelFile) -> Labels:
    """One bird a photo. Parts that CUB marks as not visible are hidden, and `split` is its official one."""
    folder = file.path
    files, parts = _by_number(folder / "images.txt"), _by_number(folder / "parts" / "parts.txt")
    skeleton = skeleton_for([name.replace(" ", "_") for name in parts.values()], folder)
    rows, columns = ({number: place for place, number in enumerate(table)} for table in (files, parts))
    triples = np.full((len(rows), len(columns), 3), np.nan)
    for image, part, *triple in _numbers(folder / "parts" / "part_locs.txt", 5):
        if image in rows:
            triples[rows[int(image)], columns[int(part)]] = triple
    if np.isnan(triples).all():
        raise AlulaError(f"{folder / 'parts' / 'part_locs.txt'}: has no part of any listed image")
    boxes = {image: box for image, *box in _numbers(folder / "bounding_boxes.txt", 5)}
    training = {image: flag for image, flag in _numbers(folder / "train_test_split.txt", 2)}
    paths = locate(list(files.values()), [file.images or folder / "images"])
    return assemble(
        skeleton,
        [ImageRef(path, id=number) for number, path in zip(files, paths, strict=True)],
        range(len(rows)),
        triples[..., :2],
        np.where(triples[..., 2] == 0, Visibility.HIDDEN, Visibility.VISIBLE),
        corner_boxes([boxes[number] for number in files]),
        split=["train" if training[number] else "test" for number in files],
    )


def _by_number(path: Path) -> dict[int, str]:
    return {int(number): name for number, name in (line.split(maxsplit=1) for _, line in numbered_lines(path))}


def _numbers(path: Path, count: int) -> list[list[float]]:
    rows = [(number, parse_numbers(line.split(), path, number)) for number, line in numbered_lines(path)]
    for number, values in rows:
        if len(values) != count:
            raise AlulaError(f"{path}, line {number}: expected {count} numbers, found {len(values)}")
    return [values for _, values in rows]
