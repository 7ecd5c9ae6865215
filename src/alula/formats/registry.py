"""The table of formats. A format's module is imported only when one of its functions is called."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from importlib import import_module
from pathlib import Path
from typing import Any

from alula.core.labels import Labels
from alula.formats.labelfile import LabelFile

FOLDER = "/"
"""Stands for a folder in a list of suffixes."""

_TEXT_TABLES = (".csv", ".tsv", ".txt")
_HDF5 = (".h5", ".hdf5")
_YAML = (".yaml", ".yml")


class Holds(Flag):
    """What a format can store besides keypoints."""

    NOTHING = 0
    HIDDEN = auto()  # a hidden keypoint, as distinct from an unlabelled one
    CONFIDENCE = auto()  # without it, a model's guess would pass for a label
    DRAFTS = auto()  # a model's poses among a person's, still marked as a model's
    OUTSIDE = auto()  # a keypoint beyond the edge of its image
    CROWDS = auto()  # a region with many animals, marked as such
    LANDMARKS = auto()  # points of the arena, marked as no animal's


@dataclass(frozen=True)
class Writer:
    """How a format is written.

    Attributes:
        write: Writes labels to a path.
        suffixes: Of the paths that it takes, the usual one first.
        holds: What survives.
        companions: The other files that it always writes beside a path.
    """

    write: Callable[[Labels, Path], None]
    suffixes: tuple[str, ...]
    holds: Holds
    companions: Callable[[Path], list[Path]] = lambda path: []


@dataclass(frozen=True)
class Format:
    """A row of the table.

    Attributes:
        name: As `--to` takes it.
        suffixes: Of the paths that may be in this format.
        read: Reads such a path.
        recognises: Whether such a path really is.
        usual_names: Files that stand for the folder in which they lie.
        writer: None if the format is only read.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[LabelFile], Labels]
    recognises: Callable[[LabelFile], bool] = lambda file: True
    usual_names: tuple[str, ...] = ()
    writer: Writer | None = None


def _lazy(name: str) -> Callable[..., Any]:
    """The function "module.function" of this package."""
    module, _, function = name.rpartition(".")
    return lambda *arguments: getattr(import_module(f"alula.formats.{module}"), function)(*arguments)


def _long_table(name: str, suffixes: tuple[str, ...]) -> Format:
    return Format(
        name,
        suffixes,
        read=lambda file: _lazy("table.load_table")(file.path, file.skeleton),
        usual_names=(f"poses.{name}", f"labels.{name}"),
        writer=Writer(
            _lazy("table.save_table"),
            suffixes[:1],
            Holds.HIDDEN | Holds.CONFIDENCE | Holds.DRAFTS | Holds.OUTSIDE,
            companions=lambda path: [_lazy("table.frames_beside")(path)],
        ),
    )


TABLE = (
    Format(
        "megadetector",
        (".json",),
        _lazy("megadetector.load_megadetector"),
        recognises=lambda file: file.json_has("detection_categories"),
    ),
    Format(
        "coco",
        (".json",),
        _lazy("coco.reading.load_coco"),
        recognises=lambda file: file.json_has("images"),
        writer=Writer(
            _lazy("coco.writing.save_coco"), (".json",), Holds.HIDDEN | Holds.CONFIDENCE | Holds.OUTSIDE | Holds.CROWDS
        ),
    ),
    Format(
        "cub",
        (FOLDER,),
        _lazy("cub.load_cub"),
        recognises=lambda file: (file.path / "parts" / "part_locs.txt").is_file(),
    ),
    Format("sleap-analysis", _HDF5, _lazy("sleap.analysis.load_analysis"), _lazy("sleap.analysis.is_analysis")),
    Format(
        "dlc",
        (*_HDF5, *_TEXT_TABLES),
        lambda file: _lazy("dlc.load_dlc")(file.path, file.folders),
        recognises=lambda file: file.path.suffix.lower() in _HDF5 or bool(_lazy("dlc.find_separator")(file.path)),
        writer=Writer(
            _lazy("dlc.save_dlc"), (FOLDER, ".csv", ".h5"), Holds.CONFIDENCE | Holds.OUTSIDE | Holds.LANDMARKS
        ),
    ),
    Format(
        "sleap",
        (".slp",),
        _lazy("sleap.reading.load_sleap"),
        writer=Writer(
            _lazy("sleap.writing.save_sleap"), (".slp",), Holds.HIDDEN | Holds.CONFIDENCE | Holds.DRAFTS | Holds.OUTSIDE
        ),
    ),
    Format(
        "yolo",
        _YAML,
        _lazy("yolo.reading.load_yolo"),
        _lazy("yolo.reading.is_yolo"),
        usual_names=("data.yaml",),
        writer=Writer(_lazy("yolo.writing.save_yolo"), (FOLDER,), Holds.NOTHING),
    ),
    Format(
        "dlc-project",
        (FOLDER, *_YAML),
        lambda file: _lazy("dlc.load_project")(file.home, [file.images or file.home]),
        recognises=lambda file: _lazy("dlc.is_project")(file.home),
    ),
    Format("yolo-predictions", (FOLDER,), _lazy("yolo.predictions.load_saved"), _lazy("yolo.predictions.is_saved")),
    Format(
        "sleap-csv",
        _TEXT_TABLES,
        _lazy("sleap.analysis_csv.load_analysis_csv"),
        _lazy("sleap.analysis_csv.is_analysis_csv"),
    ),
    _long_table("csv", _TEXT_TABLES),
    _long_table("parquet", (".parquet", ".pq")),
    Format("label-studio", (".json",), _lazy("label_studio.load_label_studio"), _lazy("label_studio.is_label_studio")),
    Format(
        "coco-results",
        (".json",),
        _lazy("coco.results.load_results"),
        recognises=lambda file: file.json == [] or "image_id" in file.first_record,
        writer=Writer(_lazy("coco.results.save_results"), (".json",), Holds.CONFIDENCE | Holds.OUTSIDE),
    ),
    Format(
        "animal-kingdom",  # and MPII's JSON, whose layout it copies
        (".json",),
        _lazy("mpii.load_records"),
        recognises=lambda file: "image" in file.first_record,
        writer=Writer(_lazy("mpii.save_animal_kingdom"), (".json",), Holds.HIDDEN | Holds.OUTSIDE),
    ),
    Format(
        "dlc-h5",  # read as "dlc"
        (),
        lambda file: _lazy("dlc.load_dlc")(file.path, file.folders),
        writer=Writer(_lazy("dlc.save_dlc_h5"), (FOLDER, ".h5"), Holds.CONFIDENCE | Holds.OUTSIDE | Holds.LANDMARKS),
    ),
    Format("cvat", (".xml",), _lazy("cvat.load_cvat")),
    Format("matlab", (".mat",), _lazy("matlab.load_matlab"), usual_names=("joints.mat",)),
)
"""A path is read as the first format that has its suffix and recognises it."""

SUFFIXES = tuple(dict.fromkeys(suffix for row in TABLE for suffix in row.suffixes if suffix != FOLDER))
WRITERS = {row.name: row.writer for row in TABLE if row.writer is not None}

FORMATS = tuple(WRITERS)
"""The names of the formats that `save_labels` and `alula convert --to` write."""
