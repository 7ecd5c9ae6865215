"""Downloads, from a stand-in for the hub that these tests serve themselves."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from alula import AlulaError
from alula.runtime.hub import Pin, fetch

NAME, COMMIT = "someone/detector", "c0ffee" + "0" * 34
FILES = {
    "model.safetensors": save({"weight": np.arange(100, dtype=np.float32)}),
    "config.json": json.dumps({"id2label": {"0": "bird"}}).encode(),
    "preprocessor_config.json": b'{"size": 800}',
}
PIN = Pin(COMMIT, hashlib.sha256(FILES["model.safetensors"]).hexdigest())


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["user-agent"]))
        content = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", len(content or b""))
        self.send_header(
            *("ETag", hashlib.sha256(content).hexdigest()) if content else ("X-Error-Code", "EntryNotFound")
        )
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.requests = dict(FILES), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path / "alula"))
    yield server
    server.shutdown()
    server.server_close()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_model_is_fetched_once_without_telemetry_or_changed_settings(hub):
    del hub.files["preprocessor_config.json"]
    before = constants.HF_HUB_DISABLE_TELEMETRY, dict(os.environ)
    folder = fetch(NAME, "")
    assert contents(folder) == hub.files and folder.name == COMMIT
    assert all("/resolve/" in path and "torch" not in agent and "agent/" not in agent for path, agent in hub.requests)
    assert (constants.HF_HUB_DISABLE_TELEMETRY, dict(os.environ)) == before
    hub.requests.clear()
    assert fetch(NAME, "", with_processing=True) == folder and not hub.requests


def test_a_half_filled_or_damaged_cache_heals(hub, monkeypatch):
    folder = fetch(NAME, "", PIN)
    (folder / "preprocessor_config.json").resolve().unlink()
    with monkeypatch.context() as offline, pytest.raises(AlulaError, match="connect to the internet"):
        offline.setenv("HF_HUB_OFFLINE", "1")
        fetch(NAME, "", PIN, with_processing=True)
    assert contents(fetch(NAME, "", PIN)) == FILES
    (folder / "config.json").write_bytes(b'{"id2')
    (folder / "model.safetensors").write_bytes(FILES["model.safetensors"][:-1] + b"x")
    assert contents(fetch(NAME, "", PIN)) == FILES


def test_weights_other_than_the_pinned_ones_are_refused(hub):
    hub.files["model.safetensors"] = save({"weight": np.zeros(100, np.float32)})
    with pytest.raises(AlulaError, match="not the file that Alula expects"):
        fetch(NAME, "", PIN)


def test_caches_that_cannot_be_written_do_not_stop_a_download(hub, tmp_path):
    for cache in ("hub", "alula"):
        (tmp_path / cache).write_text("a file, where a folder should be")
    assert contents(fetch(NAME, "")) == FILES
