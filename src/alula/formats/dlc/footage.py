"""The video that a table of predictions was made from, its rate, and the part of it that was analysed.

The table states none of these. They come from its name and from the files that DeepLabCut leaves beside it.
"""

import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alula.core.errors import AlulaError
from alula.formats.dlc.config import Config, read_config
from alula.formats.dlc.layout import CONFIG, LABELED, OWN_SCORER
from alula.formats.dlc.table import Table
from alula.formats.pickles import Call, read_pickle
from alula.media.sources import is_video
from alula.media.video import video_info

_SCORER_START = re.compile(r"(?<=.)(?:DLC_|DeepCut_|_superanimal_)")
_LATER_STEPS = re.compile(r"(?:_(?:el|bx|sk|tr|ctd|filtered))+$")  # trackers and the filter add these to a name
_METADATA_ENDINGS = ("_meta.pickle", "includingmetadata.pickle")
_MAX_METADATA_BYTES = 16_000_000
_PROJECT_WITHIN = 5  # folders above the table
_USUAL_SUFFIXES = (".mp4", ".avi", ".mov")  # preferred to a raw stream or a GIF of the same name
_CUT_LENGTH = 60  # of the names that Alula 0.2.0 wrote

log = logging.getLogger(__name__)


class Footage(NamedTuple):
    video: Path
    fps: float | None
    corner: tuple[float, float]  # of the part that was analysed


def find_footage(table: Table, folders: Sequence[Path]) -> Footage:
    """A video that cannot be found is taken to be an MP4 file beside the table."""
    path = Path(os.path.abspath(table.path))
    metadata = _read_metadata(path) if table.scorer != OWN_SCORER else {}
    project = _find_project(path, metadata)
    try:
        config = read_config(project)
    except AlulaError as error:  # the table is whole without it
        log.warning(f"{error}; so it was not used to find the video or its crop")
        config = read_config(None)
    stems = _video_stems(path.stem, table.scorer)
    video = _recorded_video(path, table.scorer) or _find_video(stems, folders, project, config)
    return Footage(video or path.with_name(f"{stems[0]}.mp4"), _rate(video, metadata), _corner(table, metadata, config))


def _video_stems(name: str, scorer: str) -> list[str]:
    """What the video may be called, likeliest first. DeepLabCut puts the scorer after the video's name."""
    cuts = [match.start() for match in _SCORER_START.finditer(name)]
    # The video's own name, or the project's, may hold "DLC_" too.
    if scorer == OWN_SCORER:
        cuts.reverse()
    else:
        cuts.sort(key=lambda cut: not name[cut:].removeprefix("_").startswith(scorer))
    # Anipose and Lightning Pose name the table as the video.
    stems = [*(name[:cut] for cut in cuts), name, _LATER_STEPS.sub("", name)]
    return list(dict.fromkeys([*stems, *(stem.removesuffix("_") for stem in stems)]))


def _find_project(table: Path, metadata: dict[str, Any]) -> Path | None:
    """The project around the table, or else the one that its metadata names."""
    named = [
        _entry(metadata, "DLC-model-config file", "project_path"),
        _entry(metadata, "pytorch-config", "metadata", "project_path"),
    ]
    folders = [*table.parents[:_PROJECT_WITHIN], *(Path(path) for path in named if isinstance(path, str))]
    return next((each for each in folders if os.path.isfile(each / CONFIG) or os.path.isdir(each / LABELED)), None)


def _recorded_video(table: Path, scorer: str) -> Path | None:
    """Alula's own H5 files say where their video is."""
    if scorer != OWN_SCORER or not table.with_suffix(".h5").is_file():
        return None
    from alula.formats.dlc.pandas_hdf import read_video_name

    with suppress(AlulaError):
        if (name := read_video_name(table.with_suffix(".h5"))) and _is_footage(table.parent / name):
            return Path(os.path.abspath(table.parent / name))
    return None


def _find_video(stems: list[str], folders: Sequence[Path], project: Path | None, config: Config) -> Path | None:
    places = [folder / inner for folder in [*folders, *([project] if project else [])] for inner in ("", "videos")]
    listed = [project / name.replace("\\", "/") for name in config.video_sets] if project else []
    starts = tuple(stems)
    files = [file for place in places for file in _files_in(place, starts)] + listed
    for stem in stems:
        if found := next((file for file in files if file.stem == stem and _is_footage(file)), None):
            return Path(os.path.abspath(found))
    longer = {os.path.abspath(file) for file in files if file.stem[:_CUT_LENGTH] == stems[0] and _is_footage(file)}
    return Path(longer.pop()) if len(longer) == 1 else None


def _files_in(folder: Path, starts: tuple[str, ...]) -> Iterator[Path]:
    with suppress(OSError):
        files = (folder / name for name in os.listdir(folder) if name.startswith(starts))
        yield from sorted(files, key=lambda file: (file.suffix.lower() not in _USUAL_SUFFIXES, file.name))


def _is_footage(path: Path) -> bool:
    return os.path.exists(path) and is_video(path)


def _rate(video: Path | None, metadata: dict[str, Any]) -> float | None:
    """The video's own rate counts even if it has none, since DeepLabCut then records one that OpenCV made up."""
    if video is not None:
        with suppress(AlulaError):
            return video_info(video).real_fps
    rate = _number(metadata.get("fps"))
    return rate if 0 < rate < math.inf else None


def _corner(table: Table, metadata: dict[str, Any], config: Config) -> tuple[float, float]:
    if metadata:
        if not metadata.get("cropping"):
            return 0, 0
        edges = metadata.get("cropping_parameters")
        if not (isinstance(edges, list) and len(edges) == 4 and all(math.isfinite(_number(edge)) for edge in edges)):
            raise AlulaError(f"{table.path}: was made on a cropped video, but its metadata does not say where")
        left, _, top, _ = map(_number, edges)
        return left, top
    # The scorer of a project's own model holds the project's task.
    if config.cropping and table.scorer != OWN_SCORER and f"_{config.task}" in f"{table.path.stem} {table.scorer}":
        log.warning(
            f"{table.path}: has no _meta.pickle beside it, so its crop is taken to start at "
            f"({config.x1:g}, {config.y1:g}), as {CONFIG} says now"
        )
        return config.x1, config.y1
    return 0, 0


def _read_metadata(table: Path) -> dict[str, Any]:
    """What DeepLabCut noted about the analysis. The pickle is read as data, and nothing in it is run."""
    stem = _LATER_STEPS.sub("", table.stem)
    for path in (table.with_name(stem + ending) for ending in _METADATA_ENDINGS):
        if not os.path.isfile(path):
            continue
        if path.stat().st_size > _MAX_METADATA_BYTES:
            raise AlulaError(f"{path}: larger than the limit of {_MAX_METADATA_BYTES:,} bytes")
        with suppress(ValueError, IndexError, KeyError, TypeError, MemoryError, OverflowError), path.open("rb") as file:
            if isinstance(data := _entry(read_pickle(file).value, "data"), dict):
                return data
        log.warning(f"{path}: is not DeepLabCut's metadata, so no crop or rate was taken from it")
    return {}


def _entry(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: Any) -> float:
    """A pickled number of Python's or NumPy's, or NaN."""
    match value:
        case int() | float():
            return float(value)
        case Call(arguments=[Call(name="numpy.dtype", arguments=["i4" | "i8" | "f4" | "f8" as kind, *_]), bytes(data)]):
            return float(np.frombuffer(data, f"<{kind}")[0])
    return math.nan
