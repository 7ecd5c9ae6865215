"""Recognising a label format from a path. Each reader is imported only when its format turns up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import UNSET
from alula.core.settings import read_settings
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import check_bytes
from alula.formats.coco import parse_coco
from alula.formats.coco_results import numbered_images, parse_results
from alula.formats.grouping import keep_animals
from alula.formats.jsonfile import read_json
from alula.formats.mpii import parse_records
from alula.formats.paths import usual_folders

_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
_SUFFIXES = (".json", ".slp", ".h5", ".hdf5", ".xml", ".mat", ".yaml", ".yml", *_TABLES)


def load_labels(
    path: str | Path,
    skeleton: str | Path | Skeleton | None = None,
    images: str | Path | None = None,
    split: str | None = None,
    predictions: bool = False,
) -> Labels:
    """The labels or predictions in a file or a project folder, in any format that Alula knows.

    `skeleton` reorders the keypoints by name, or names them where the file does not. `images` is the folder of the
    images, if that is not a usual one. `split` picks "train", "val" or "test" from a data set that has such parts.
    Where a SLEAP project has both a user's labels and a model's, `predictions` keeps the model's too.
    """
    path = Path(path)
    wanted = None if skeleton is None else load_skeleton(skeleton)
    if not path.exists():
        raise AlulaError(f"{path}: no such file or folder")
    if images is not None and not Path(images).is_dir():
        raise AlulaError(f"{images}: not a folder")
    with _blaming(path):
        labels = (_read_folder if path.is_dir() else _read_file)(path, wanted, Path(images) if images else None, split)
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


def load_predictions(path: str | Path, truth: Labels) -> Labels:
    """Predictions in any format, or a COCO list of results or boxes, on `truth`'s images and in its skeleton."""
    from alula.formats.matching import match_images

    path = Path(path)
    with _blaming(path):
        if path.suffix.lower() == ".json" and isinstance(data := read_json(path), list) and not _are_records(data):
            return parse_results(data, path, truth)
    return match_images(load_labels(path, truth.skeleton, predictions=True), truth, path)


def without_predictions(labels: Labels) -> Labels:
    """A user's labels alone, from labels that have a model's among them."""
    if labels.draft is None:
        return labels
    labels = keep_animals(labels, ~labels.draft)
    return replace(labels, confidence=np.full_like(labels.confidence, np.nan), score=UNSET, draft=None)


def _read_folder(folder: Path, skeleton: Skeleton | None, images: Path | None, split: str | None) -> Labels:
    if (folder / "parts" / "part_locs.txt").is_file():
        from alula.formats.cub import load_cub

        return load_cub(folder, images)
    from alula.formats.dlc import is_project, load_project

    if is_project(folder):
        return load_project(folder, [images or folder])
    usual = (
        "poses.csv",
        "poses.parquet",
        "data.yaml",
        "joints.mat",
        "labels.csv",
        "labels.parquet",
    )
    files = [folder / name for name in usual if (folder / name).is_file()][:1]
    files = files or [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in _SUFFIXES]
    if len(files) != 1:
        listed = ", ".join(file.name for file in files[:8])
        raise AlulaError(f"{folder}: " + (f"name one of its files ({listed})" if files else "holds no labels"))
    return _read_file(files[0], skeleton, images, split)


def _read_file(path: Path, skeleton: Skeleton | None, images: Path | None, split: str | None) -> Labels:
    suffix, folders = path.suffix.lower(), [images] if images else usual_folders(path)
    if suffix not in _SUFFIXES:
        raise AlulaError(f"{path}: not a kind of label file that Alula knows ({', '.join(_SUFFIXES)})")
    if suffix in (".xml", ".mat"):
        check_bytes(path.stat().st_size, path)
    if suffix == ".json":
        data = read_json(path)
        if isinstance(data, dict) and "images" in data:
            return parse_coco(data, path, folders, skeleton)
        if isinstance(data, list) and _are_records(data):
            return parse_records(data, path, folders, skeleton)
        if isinstance(data, list):
            return parse_results(data, path, numbered_images(data, path, skeleton))
        raise AlulaError(f"{path}: has no 'images', so it is not a COCO label file")
    if suffix == ".slp":
        from alula.formats.sleap import load_sleap

        return load_sleap(path, folders)
    if suffix == ".xml":
        from alula.formats.cvat import load_cvat

        return load_cvat(path, folders)
    if suffix == ".mat":
        from alula.formats.matlab import load_matlab

        return load_matlab(path, folders)
    if suffix in (".yaml", ".yml"):
        if "kpt_shape" in read_settings(path):
            from alula.formats.yolo import load_yolo

            return load_yolo(path, skeleton, split)
        if not (path.parent / "labeled-data").is_dir():
            raise AlulaError(f"{path}: has neither YOLO-pose's kpt_shape nor DeepLabCut's labeled-data beside it")
        return _read_folder(path.parent, skeleton, images, split)
    return _read_table(path, skeleton, folders)


def _read_table(path: Path, skeleton: Skeleton | None, folders: list[Path]) -> Labels:
    from alula.formats.delimited import is_parquet
    from alula.formats.dlc import find_separator, load_dlc

    if path.suffix.lower() not in _TABLES:
        from alula.formats.sleap import is_analysis, load_analysis

        return (load_analysis if is_analysis(path) else load_dlc)(path, folders)
    if not is_parquet(path) and find_separator(path):
        return load_dlc(path, folders)
    from alula.formats.table import load_table

    return load_table(path, skeleton)


def _are_records(data: list) -> bool:
    return bool(data) and isinstance(data[0], dict) and "image" in data[0]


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
