"""One HTML file that holds its own styles, scripts and data."""

import json
import re
from hashlib import sha256
from pathlib import Path
from string import Template

from alula.core.ownership import OutputFolder
from alula.formats.run import load_run
from alula.report.content import describe_run

REPORT = "report.html"
_ASSETS = Path(__file__).parent / "assets"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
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
    data = json.dumps(describe_run(run), separators=(",", ":")).replace("<", r"\u003c")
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
