"""Reading labels in whichever format a path has."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import UNSET
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.grouping import keep_animals
from alula.formats.labelfile import LabelFile
from alula.formats.registry import FOLDER, SUFFIXES, TABLE, Format


def load_labels(
    path: str | Path,
    skeleton: str | Path | Skeleton | None = None,
    images: str | Path | None = None,
    split: str | None = None,
    predictions: bool = False,
) -> Labels:
    """Read the labels or predictions in a file or a project folder, in any format that Alula knows.

    Args:
        path: A label file, a project's folder or a run's folder. Its suffix and content tell the format.
        skeleton: A skeleton, its name or its file. Keypoints are put in its order by name, or take its names in
            order where the file has none.
        images: The folder of the images, if they are not in a usual place.
        split: "train", "val" or "test", to read only that part of a data set.
        predictions: Whether to keep a model's poses from a SLEAP project that also has a person's.

    Returns:
        The poses, and each image that the file lists, with or without an animal.

    Raises:
        AlulaError: The path is missing, in no known format, damaged or past a limit on size; or it has no such split,
            or no keypoint of `skeleton`.
    """
    path = Path(path)
    wanted = None if skeleton is None else load_skeleton(skeleton)
    if images is not None and not Path(images).is_dir():
        raise AlulaError(f"{images}: not a folder")
    with _blaming(path):
        format, file = _recognise(LabelFile(path, wanted, Path(images) if images else None, split))
        labels = format.read(file)
    return _as_asked(labels, file, predictions)


def load_predictions(path: str | Path, truth: Labels) -> Labels:
    """Read predictions, and put them on the labelled images that they were made for.

    Args:
        path: Predictions in any format that `load_labels` reads, or COCO's list of results or boxes.
        truth: The labels.

    Returns:
        The predictions, in `truth`'s skeleton and with its `images`. Those on other images are left out.

    Raises:
        AlulaError: The path cannot be read, none of its images is among `truth`'s, or one could be any of several.
    """
    from alula.formats.matching import match_images

    with _blaming(Path(path)):
        format, file = _recognise(LabelFile(Path(path), truth.skeleton, truth=truth))
        labels = format.read(file)
    if labels.images is truth.images:
        return labels
    return match_images(_as_asked(labels, file, predictions=True), truth, Path(path))


def without_predictions(labels: Labels) -> Labels:
    """A user's labels alone, from labels that have a model's among them."""
    if labels.draft is None:
        return labels
    labels = keep_animals(labels, ~labels.draft)
    return replace(labels, confidence=np.full_like(labels.confidence, np.nan), score=UNSET, draft=None)


def _recognise(file: LabelFile) -> tuple[Format, LabelFile]:
    """The format, and what to read. A folder that is in no format itself stands for the label file in it."""
    path = file.path
    if not path.exists():
        raise AlulaError(f"{path}: no such file or folder")
    if (path / "world.json").is_file() or (path.name == "world.csv" and path.with_suffix(".json").is_file()):
        raise AlulaError(
            f"{path}: holds 3D positions, not pixels. `analyze`, `shape` and `convert --to anipose` take it"
        )
    suffix = FOLDER if path.is_dir() else path.suffix.lower()
    candidates = [format for format in TABLE if suffix in format.suffixes]
    for format in candidates:
        if format.recognises(file):
            return format, file
    if suffix == FOLDER:
        return _recognise(replace(file, path=_label_file_in(path)))
    if not candidates:
        raise AlulaError(f"{path}: not a kind of label file that Alula knows ({', '.join(SUFFIXES)})")
    names = ", ".join(format.name for format in candidates)
    raise AlulaError(f"{path}: is in none of the label formats that Alula reads from {suffix} files ({names})")


def _label_file_in(folder: Path) -> Path:
    for name in (name for format in TABLE for name in format.usual_names):
        if (folder / name).is_file():
            return folder / name
    files = [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in SUFFIXES and file.is_file()]
    if len(files) != 1:
        listed = ", ".join(file.name for file in files[:8])
        raise AlulaError(f"{folder}: " + (f"name one of its files ({listed})" if files else "holds no labels"))
    return files[0]


def _as_asked(labels: Labels, file: LabelFile, predictions: bool) -> Labels:
    """The split and the keypoints that the user asked for."""
    path, wanted, split = file.path, file.skeleton, file.split
    if split is not None:
        if split not in (found := set(() if labels.split is None else labels.split)):
            raise AlulaError(f"{path}: has no split named {split}; it has {', '.join(sorted(found)) or 'none'}")
        labels = keep_animals(labels, np.asarray(labels.split == split))
    if not predictions:
        labels = without_predictions(labels)
    if wanted is None:
        return labels
    if (labels.skeleton.indices(wanted.names) < 0).all():
        raise AlulaError(
            f"{path}: none of its keypoints ({', '.join(labels.skeleton.names[:8])}) "
            f"is in the skeleton {wanted.name} ({', '.join(wanted.names[:8])})"
        )
    return labels.renamed(wanted)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Content of an unexpected shape is the file's fault, and is reported as such."""
    try:
        yield
    except AlulaError:
        raise
    except KeyError as error:
        raise AlulaError(f"{path}: lacks the entry {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError) as error:
        raise AlulaError(f"{path}: cannot be read: {error}") from error
