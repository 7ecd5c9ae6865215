"""Faults in labels that would spoil training, and a sheet to look them over."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alula.core.arguments import as_path
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels, stated_sizes
from alula.core.poses import Visibility
from alula.formats.frames import actual_size, available
from alula.formats.output import require_new
from alula.media.sources import is_frame
from alula.metrics.truth import guesses, without_guesses
from alula.training.swaps import likely_swaps

_EXAMPLES = 3
_MARGIN = 1.0  # pixels; tools differ on where an image's edge lies


@dataclass(frozen=True)
class Problem:
    """One kind of fault, wherever it occurs."""

    kind: str
    message: str
    fatal: bool = False  # whether training cannot go ahead
    rows: tuple[int, ...] = ()  # the animals that have it


def check_labels(labels: Labels) -> list[Problem]:
    """Look for faults in labels that would stop or spoil training.

    It finds missing, unreadable and resized images, points outside their image, likely left/right swaps, animals
    labelled twice, unused keypoints, and a model's guesses. Of each image, only the header is read.

    Args:
        labels: What `load_labels` gives.

    Returns:
        A `Problem` for each kind of fault, the fatal ones first. Good labels give an empty list.

    Raises:
        AlulaError: If `labels` is not a `Labels`.
    """
    _require_labels(labels)
    sizes, problems = _check_images(labels)
    guessed = int((guesses(labels) & labels.placed).sum())
    labels = without_guesses(labels)
    placed = labels.placed
    if not placed.any():
        cause = ": every point is a model's guess" if guessed else ""
        return [*problems, Problem("empty", f"no keypoint is labelled{cause}", fatal=True)]
    if guessed:
        problems.append(Problem("guess", f"a model's unsure or filled-in points, which are no labels ({guessed:,})"))
    far = labels.keypoints > sizes[labels.image_index, None] + _MARGIN
    outside = (far | (labels.keypoints < -_MARGIN)).any(-1) & (labels.visibility == Visibility.VISIBLE)
    problems += _of_points(labels, "outside", "visible points outside their image", outside)
    swapped = np.zeros_like(placed)
    swapped[:, labels.skeleton.pair_indices[:, 0]] = likely_swaps(labels.keypoints, labels.skeleton)
    problems += _of_points(labels, "swap", "likely left/right swaps", swapped)
    problems += _of_points(labels, "duplicate", "animals labelled twice", _repeated(labels), named=False)
    if unused := [labels.skeleton.names[column] for column in np.flatnonzero(~placed.any(0))]:
        problems.append(Problem("unused", f"keypoints that are never labelled: {', '.join(unused)}"))
    return problems


def preview_labels(labels: Labels, problems: list[Problem], path: str | Path, count: int = 24) -> Path | None:
    """Draw a sheet of labelled animals: the doubtful ones first, then others from all over the labels.

    Args:
        labels: What `load_labels` gives. A model's guesses are not drawn.
        problems: What `check_labels` found in them.
        path: A new .jpg or .png file, or a folder for `preview.jpg`.
        count: About how many animals to show.

    Returns:
        The picture's path, or None if no animal's image can be read.

    Raises:
        AlulaError: If the picture exists already.
    """
    from alula.drawing.sheets import label_sheet

    _require_labels(labels)
    labels, path = without_guesses(labels), as_path(path, "path")
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        path /= "preview.jpg"
    require_new(path)
    usable = np.isfinite(labels.keypoints).any((1, 2))
    usable[[row for problem in problems if problem.fatal for row in problem.rows]] = False
    kinds: dict[int, str] = {}
    for problem in problems:
        for row in [row for row in problem.rows if usable[row]][: count // 3]:
            kinds.setdefault(row, f"{problem.kind}? ")
    others = np.setdiff1d(np.flatnonzero(usable), list(kinds))
    spread = np.linspace(0, len(others) - 1, min(max(count - len(kinds), 0), len(others))).round().astype(int)
    rows = [*kinds, *others[spread].tolist()]
    if rows:
        captions = [kinds.get(row, "") + _name(labels.images[labels.image_index[row]])[-28:] for row in rows]
        label_sheet(labels, np.array(rows), path, captions)
    return path if rows else None


def _require_labels(labels: object) -> None:
    if not isinstance(labels, Labels):
        raise AlulaError(f"`labels` must be what `load_labels` gives, not {type(labels).__name__}")


def _check_images(labels: Labels) -> tuple[np.ndarray, list[Problem]]:
    """Each image's width and height, NaN if unknown, and the problems with the files."""
    sizes = stated_sizes(labels.images)
    faults: dict[tuple[str, str], dict[int, str]] = {}
    last_frames = {image.path: image for image in sorted(labels.images, key=lambda image: image.frame or 0)}
    outcomes: dict[Path, tuple[int, int] | str] = {}
    for position, (image, found) in enumerate(zip(labels.images, available(labels.images), strict=True)):
        if not found:
            faults.setdefault(("missing", "missing image or video files"), {})[position] = str(image.path)
            continue
        if image.data is not None or image.path not in outcomes:
            outcomes[image.path] = _measure(image if image.data is not None else last_frames[image.path])
        if isinstance(size := outcomes[image.path], str):
            faults.setdefault(("unreadable", "files that cannot be read"), {})[position] = size
            continue
        if image.width and image.height and size != (image.width, image.height):
            turned = " (labelled without its rotation?)" if size == (image.height, image.width) else ""
            detail = f"{image.path} is {size[0]}x{size[1]}, not {image.width}x{image.height}{turned}"
            faults.setdefault(("size", "files whose size disagrees with the labels"), {})[position] = detail
        sizes[position] = size
    problems = []
    for (kind, title), details in faults.items():
        rows = np.flatnonzero(np.isin(labels.image_index, list(details)))
        examples = list(dict.fromkeys(details.values()))
        problems.append(Problem(kind, _message(title, len(examples), examples), True, tuple(rows.tolist())))
    return sizes, problems


def _measure(image: ImageRef) -> tuple[int, int] | str:
    """The file's size, or why it cannot give this image."""
    try:
        if image.data is None and is_frame(image):
            from alula.media.video import read_chosen, video_info

            if (image.frame or 0) >= (video_info(image.path).frames or 0):  # the header may be wrong, so look
                list(read_chosen(image.path, [image.frame or 0]))
        return actual_size(image)
    except AlulaError as error:
        return str(error)


def _repeated(labels: Labels) -> np.ndarray:
    """(N, 1) whether an earlier animal in the same image has the very same points."""
    table = np.column_stack([labels.image_index, np.nan_to_num(labels.keypoints).reshape(len(labels), -1)])
    first: dict[bytes, int] = {}
    repeats = np.array([first.setdefault(values.tobytes(), row) != row for row, values in enumerate(table)])
    return (repeats & np.isfinite(labels.keypoints).any((1, 2)))[:, None]


def _of_points(labels: Labels, kind: str, title: str, faulty: np.ndarray, named: bool = True) -> Iterator[Problem]:
    rows, columns = np.nonzero(faulty)
    if len(rows):
        examples = [
            (f"{labels.skeleton.names[column]} in " if named else "") + _name(labels.images[labels.image_index[row]])
            for row, column in zip(rows[:_EXAMPLES], columns, strict=False)
        ]
        yield Problem(kind, _message(title, len(rows), examples), rows=tuple(np.unique(rows).tolist()))


def _message(title: str, count: int, examples: list[str]) -> str:
    return f"{title} ({count:,}): {'; '.join(examples[:_EXAMPLES])}{'; ...' if count > _EXAMPLES else ''}"


def _name(image: ImageRef) -> str:
    return f"{image.path.name} frame {image.frame}" if is_frame(image) else image.path.name
