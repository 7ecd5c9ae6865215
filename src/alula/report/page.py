"""One HTML file that holds its own styles, scripts and data."""

import json
import logging
import re
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from alula import __version__
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.formats.run import Run, load_run
from alula.formats.run.record import ANALYSIS, TABLES
from alula.report.content import describe_analysis, describe_run
from alula.report.results import edits_digest, note_edits_measured

if TYPE_CHECKING:
    from alula.formats.world import World

REPORT = "report.html"
_ASSETS = Path(__file__).parent / "assets"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_DATA_ELEMENT = re.compile(rb'<script id="data" type="application/json">([^<]*)</script>')
# Alula 0.2.0 kept no list of its files. Apart from their data, all its pages have this SHA-256.
_PAGE_OF_0_2_0 = "0413e2af5bc5eb6d8d5eea44d29bd9e483919290f0af0ad75f9f83aef2b2572e"

log = logging.getLogger(__name__)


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
    return _write(run, describe_run(run))


def show_analysis(measured: "Run | World", folder: Path) -> None:
    """Put the analysis that was just written to `folder` into the report, if it is a run's own and the run has one.

    The poses are read again only if they have changed since the page was written. A user's page is left as it is.
    """
    if not isinstance(measured, Run) or folder.resolve() != (measured.folder / ANALYSIS).resolve():
        return
    note_edits_measured(measured)
    if not (path := measured.folder / REPORT).is_file():
        return
    try:
        run = load_run(measured.folder)  # it may have been corrected meanwhile
        require_free_report(run.folder)
        page = path.read_bytes()
        found = _DATA_ELEMENT.search(page) if _digest_without_data(page) == _own_digest() else None
        data = json.loads(found[1]) if found else {}
        _write(run, data if data.get("stamp") == _stamp(run) else describe_run(run))
    except AlulaError as error:
        log.warning(f"The report does not show this analysis: {error}")


def _write(run: Run, data: dict[str, Any]) -> Path:
    data = data | {"stamp": _stamp(run), "results": describe_analysis(run, data)}
    # Without a "<", no file name can close the element that holds the data.
    text = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    OutputFolder(run.folder).write_text(REPORT, _page(text))
    return run.folder / REPORT


def _stamp(run: Run) -> str:
    """It changes with anything that `describe_run` tells."""
    tables = [(stat.st_size, stat.st_mtime_ns) for name in TABLES for stat in map(Path.stat, run.folder.glob(name))]
    facts = __version__, run.folder.resolve(), run.complete, run.sources, tables, edits_digest(run)
    return sha256(ascii(facts).encode()).hexdigest()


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
    return _digest_without_data(path.read_bytes()) in (_PAGE_OF_0_2_0, _own_digest())


def _own_digest() -> str:
    return _digest_without_data(_page("").encode())


def _digest_without_data(page: bytes) -> str:
    return sha256(_DATA_ELEMENT.sub(b"", page).replace(b"\r\n", b"\n")).hexdigest()


def _page(data: str) -> str:
    return fill_page("page.html", "main.js", data)


def fill_page(template: str, module: str, data: str) -> str:
    """A page that stands alone: the template with the style, a module with its imports, and the data."""
    return Template((_ASSETS / template).read_text("utf-8")).substitute(
        style=(_ASSETS / "style.css").read_text("utf-8"), script=_bundle(module, set()), data=data
    )


def _bundle(module: str, included: set[str]) -> str:
    """A module's code after that of its imports, since a browser imports no files into a page opened from disk."""
    if module in included:
        return ""
    included.add(module)
    code = (_ASSETS / module).read_text("utf-8")
    return "".join(_bundle(name, included) for name in _IMPORT.findall(code)) + _IMPORT.sub("", code)
