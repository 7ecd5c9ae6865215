"""One HTML file that holds its own styles, scripts and data."""

import json
import os
import re
from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import numpy as np

from alula import __version__
from alula.core.ownership import OutputFolder
from alula.drawing.colours import SIDES, TRACKS, edge_sides, keypoint_sides
from alula.formats.run import Run, Source, load_run
from alula.report.coverage import read_coverage
from alula.report.digest import MISSING, Digest

REPORT = "report.html"
_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("data", "canvas", "scene", "timeline", "player", "lists", "main")  # joined into one module, in this order
_DATA_ELEMENT = re.compile(rb'<script id="data" type="application/json">[^<]*</script>')
# Alula 0.2.0 kept no list of its files. Apart from their data, all its pages have this SHA-256.
_PAGE_OF_0_2_0 = "0413e2af5bc5eb6d8d5eea44d29bd9e483919290f0af0ad75f9f83aef2b2572e"


def write_report(folder: str | Path) -> Path:
    """Write `report.html` into the folder of a run. The page needs no network and no server.

    Args:
        folder: What `alula predict` or `alula lift` wrote.

    Returns:
        The page's path.

    Raises:
        AlulaError: If the folder holds no run, or a `report.html` that is not as Alula wrote it.
    """
    run = load_run(folder)
    require_free_report(run.folder)
    # Without a "<", no file name can close the element that holds the data.
    data = json.dumps(_describe(run), separators=(",", ":")).replace("<", r"\u003c")
    OutputFolder(run.folder).write_text(REPORT, _page(data))
    return run.folder / REPORT


def require_free_report(folder: str | Path) -> None:
    """Raise if writing the report would replace a user's file. Call it before long work; the folder need not exist.

    An unedited page that is not on the folder's list of Alula's files is added to it.
    """
    output = OutputFolder(folder)
    if not output.owns(REPORT) and _is_unedited_page(output.path / REPORT):
        output.adopt([REPORT])
    output.require_free([REPORT])


def _is_unedited_page(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    return _digest_without_data(path.read_bytes()) in (_PAGE_OF_0_2_0, _digest_without_data(_page("").encode()))


def _digest_without_data(page: bytes) -> str:
    return sha256(_DATA_ELEMENT.sub(b"", page).replace(b"\r\n", b"\n")).hexdigest()


def _page(data: str) -> str:
    return Template((_ASSETS / "page.html").read_text("utf-8")).substitute(
        style=(_ASSETS / "style.css").read_text("utf-8"),
        script="\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        data=data,
    )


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
