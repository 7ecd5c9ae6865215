import shutil
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
sys.path.insert(0, str(Path(__file__).parents[1] / "pipeline"))

import discs
from driving import MOUSE, SCRIPT

import alula
from alula.app.server import Server


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return discs.write_clip(tmp_path_factory.mktemp("footage") / "<b>cage&.mp4", SCRIPT)


@pytest.fixture(scope="session")
def predicted(clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predicted")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("alula.pipeline.predict.load", lambda *_, **__: discs.disc_model(folder / "bird"))
        return alula.predict_files(clip, folder / "run").folder


@pytest.fixture
def run(predicted, tmp_path):
    """Track 0 moves right along y = 50, and track 1 left along y = 130."""
    return shutil.copytree(predicted, tmp_path / "run")


@pytest.fixture
def disc_assistant(tmp_path, monkeypatch):
    """Whichever model the page uses, it finds discs."""
    monkeypatch.setattr(alula, "load", lambda _: discs.disc_model(tmp_path / "model"))


@pytest.fixture
def study(clip, tmp_path):
    study = alula.open_study(clip, tmp_path / "study")
    study.set_skeleton(MOUSE)
    return study


@pytest.fixture
def serve():
    """Start a study's server on a free port. Its `halt` returns once it has stopped."""
    with ExitStack() as stack:

        def start(study, port=0):
            server = Server(study, port)
            thread = threading.Thread(target=server.serve)
            thread.start()
            server.halt = lambda: (server.stop(), thread.join())
            stack.callback(server.halt)
            return server

        yield start


@pytest.fixture
def open_page(browser):
    """Open tabs of one browser. A script error, or a request to any other place than the server, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.set_default_timeout(20_000)

    def open_(server, place=""):
        page, own = context.new_page(), (server.address, "data:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(server.address + place)
        return page

    yield open_
    context.close()
    assert not faults
