"""One HTML file that holds its own styles, scripts and data."""

import json
import os
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import numpy as np

from alula import __version__
from alula.core.files import write_text
from alula.drawing.colours import SIDES, TRACKS, edge_sides, keypoint_sides
from alula.formats.run import Run, Source, load_run
from alula.report.coverage import read_coverage
from alula.report.digest import MISSING, Digest

REPORT = "report.html"
_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("data", "canvas", "scene", "timeline", "player", "lists", "main")  # joined into one module, in this order


def write_report(folder: str | Path) -> Path:
    """Write `report.html` into the folder of a run, and return its path. It needs no network and no server."""
    run = load_run(folder)
    page = Template((_ASSETS / "page.html").read_text("utf-8")).substitute(
        style=(_ASSETS / "style.css").read_text("utf-8"),
        script="\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        # Without a "<", no file name can close the element that holds the data.
        data=json.dumps(_describe(run), separators=(",", ":")).replace("<", r"\u003c"),
    )
    write_text(run.folder / REPORT, page)
    return run.folder / REPORT


def _describe(run: Run) -> dict[str, Any]:
    coverage = read_coverage(run)
    digest = Digest(coverage, run.skeleton)
    for animals in run.iter_animals():
        digest.add(animals)
    doubtful, (heads, points, marks) = digest.least_certain(), digest.samples()
    return {
        "title": run.folder.resolve().name,
        "version": __version__,
        "complete": run.complete,
        "settings": {name: _setting(value) for name, value in run.settings.items()},
        "names": run.skeleton.names,
        "edges": run.skeleton.edge_indices.tolist(),
        "sides": keypoint_sides(run.skeleton).tolist(),
        "edgeSides": edge_sides(run.skeleton).tolist(),
        "sideColours": SIDES,
        "trackColours": TRACKS,
        "has3d": bool((points[..., 2:] != MISSING).any()),
        "hasConfidence": digest.has_confidence,
        "stride": digest.video_stride,
        "sources": [_source(source, run.folder) for source in coverage.sources],
        "spans": _packed(np.c_[coverage.first, coverage.last, coverage.frames, coverage.occupied, coverage.animals]),
        "empty": _packed(coverage.empty),
        "bins": _packed(digest.bins()),
        "tracks": _packed(digest.tracks()),
        "doubtful": _packed(np.c_[coverage.places(doubtful.source), doubtful.frame, doubtful.track]),
        "heads": _packed(heads),
        "points": _packed(points, "<i2"),
        "marks": _packed(marks, "u1"),
    }


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _source(source: Source, folder: Path) -> dict[str, Any]:
    """Without an overlay, the page draws over the original file."""
    link = source.overlay
    if not link and source.path:
        with suppress(ValueError):  # on another drive
            link = Path(os.path.relpath(source.path, folder.resolve())).as_posix()
    fields = source.model_dump(exclude={"path", "overlay", "frames", "tracks"}, exclude_defaults=True)
    return fields | {"url": link and "./" + quote(os.fsencode(link)), "drawn": bool(source.overlay)}


def _packed(array: np.ndarray, dtype: str = "<f8") -> str:
    return b64encode(array.astype(dtype).tobytes()).decode()
