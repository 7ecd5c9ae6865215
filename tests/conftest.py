import shutil
from pathlib import Path

import pytest

import alula
from alula.synthetic.stills import render_stills

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def shared_data():
    """Third-party samples, which are not part of the repository."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the third-party samples in ../shared/data")
    return path


@pytest.fixture(scope="session")
def stills(tmp_path_factory):
    """A COCO file of 24 rendered birds."""
    folder = tmp_path_factory.mktemp("stills")
    alula.save_labels(render_stills(folder, 24, seed=77, side=160), folder / "labels.json", "coco")
    return folder / "labels.json"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)
