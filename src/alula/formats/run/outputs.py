"""The files that are made from a run's tables: overlays, Parquet copies and the analysis."""

import json
import re
from contextlib import suppress
from pathlib import Path

from alula.core.ownership import MANIFEST, OutputFolder
from alula.formats.run.journal import Entry
from alula.formats.run.record import OVERLAYS, PARQUET
from alula.formats.run.rows import FRAME_COLUMNS_OF_0_2, POSE_COLUMNS, schema
from alula.media.discovery import MEDIA_SUFFIXES, Input

ANALYSIS_OPTIONS = "analysis.json"
_FILES_OF_0_2 = re.compile(r"(posture|motion|wingbeats|tracks)\.csv|analysis(\.json|-summary\.png|-\d{2,}\.png)")
ANALYSIS_FILES = re.compile(
    rf"{_FILES_OF_0_2.pattern}|methods\.md|events\.boris|(scene|timeline)-\d{{2,}}\.png"
    r"|(summary|events|zones|track_zones|occupancy|trajectories|boris_events|dictionary)\.csv"
)
_SEQUENCE = ".frames"


def overlay_name(item: Input, is_video: bool) -> str:
    """Where an input's overlay goes in the run's folder. `a.png` gives `a.png.jpg`, which no other name does."""
    suffix = ".mp4" if is_video else ".jpg"
    if item.path.is_dir():
        return f"{OVERLAYS}/{item.name}{_SEQUENCE}{suffix}"
    inner_suffix = Path(Path(item.name).stem).suffix.lower()
    plain = item.name.endswith(suffix) and inner_suffix not in MEDIA_SUFFIXES | {_SEQUENCE}
    return f"{OVERLAYS}/{item.name}{'' if plain else suffix}"


def run_outputs(folder: Path, entries: list[Entry]) -> OutputFolder:
    """The run's folder, knowing also the files of releases that kept no list of them."""
    outputs = OutputFolder(folder)
    listed = set(outputs.names)
    earlier = [entry for entry in entries if entry.digest is None]
    overlays = {entry.overlay for entry in earlier if entry.overlay and entry.overlay.startswith(f"{OVERLAYS}/")}
    outputs.adopt(sorted(overlays - listed))
    for name, columns in zip(PARQUET, (POSE_COLUMNS, FRAME_COLUMNS_OF_0_2), strict=True):
        if earlier and name not in listed and (folder / name).is_file():
            import pyarrow.parquet as pq

            with suppress(ValueError, OSError):
                if pq.read_schema(folder / name).equals(schema(columns), check_metadata=True):
                    outputs.adopt([name])
    return outputs


def analysis_outputs(folder: Path) -> OutputFolder:
    """A folder for an analysis, knowing also one without a list of its files, as release 0.2.0 wrote them."""
    outputs, options = OutputFolder(folder), folder / ANALYSIS_OPTIONS
    with suppress(OSError, ValueError, TypeError):
        keys = set() if (folder / MANIFEST).exists() else set(json.loads(options.read_bytes()))
        if {"pixel_size", "between", "angles"} <= keys:
            names = ANALYSIS_FILES if "alula_version" in keys else _FILES_OF_0_2
            # The tables were written just before the options, so a later one has been edited.
            written = options.stat().st_mtime + 2
            files = (path for path in folder.iterdir() if names.fullmatch(path.name))
            outputs.adopt(path.name for path in files if path.suffix == ".png" or path.stat().st_mtime <= written)
    return outputs


def remove_analysis(outputs: OutputFolder) -> None:
    outputs.remove(name for name in outputs.names if ANALYSIS_FILES.fullmatch(name))
