"""Serving a study's page on this computer."""

import os
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.responses import Response
from starlette.routing import Mount, Route, Router

from alula import report
from alula.app.assistant import Assistant
from alula.app.guard import Guard
from alula.app.label_api import LabelApi
from alula.app.measure_api import MeasureApi
from alula.app.opening import DEFAULT_STUDY, open_study
from alula.app.proofread_api import ProofreadApi
from alula.app.study import Study
from alula.app.study_api import StudyApi
from alula.core.errors import AlulaError

HOST = "127.0.0.1"
USUAL_PORT = 8765

_ASSETS = Path(__file__).parent / "assets"
_VIEWER = Path(report.__file__).parent / "assets"
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' own list can be wrong


class Server:
    """A study's server, listening from the moment it is made.

    Attributes:
        address: Of the page, with the token that lets a browser in.
    """

    def __init__(self, study: Study, port: int | None = None) -> None:
        self._socket, token, assistant = _listen(port), secrets.token_urlsafe(24), Assistant(study)
        port = self._socket.getsockname()[1]
        self.address = f"http://{HOST}:{port}/{token}/"
        self._proofreading = ProofreadApi(study, assistant)
        api = [*StudyApi(study).routes(), *LabelApi(study, assistant).routes(), *self._proofreading.routes()]
        routes = [
            Mount("/api", routes=api + MeasureApi(study).routes()),
            Route("/", Response((_ASSETS / "index.html").read_bytes(), media_type="text/html")),
            *_file_routes("/app/assets", _ASSETS),  # laid out as on disk, so that imports hold in both
            *_file_routes("/report/assets", _VIEWER),
        ]
        app = Guard(Router([Mount(f"/{token}", routes=routes)]), token, port)
        options = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False, server_header=False
        )
        self._uvicorn = uvicorn.Server(options)

    def serve(self) -> None:
        """Answer until `stop` is called or the user interrupts."""
        try:
            with self._socket, suppress(KeyboardInterrupt):
                self._uvicorn.run([self._socket])
        finally:
            self._proofreading.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def run_app(
    path: str | Path = DEFAULT_STUDY, port: int | None = None, browser: bool = True, folder: str | Path | None = None
) -> None:
    """Serve the app for labelling, training, proofreading and measuring, and print its address. Ends on Ctrl+C.

    Args:
        path: A study, a new folder for one, footage, labels or a run, as for `open_study`.
        port: 0 picks a free one. By default 8765, or a free one if that is taken.
        browser: Open the page.
        folder: The study to put footage, labels or a run into, in place of one beside them.

    Raises:
        AlulaError: If `path` cannot be opened, or the port is taken.
    """
    study = open_study(path, folder)
    server = Server(study, port)
    print(f"Study: {study.folder}\nOpen {server.address}\nPress Ctrl+C to stop.", flush=True)
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
    server.serve()


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise AlulaError(f"port {port}: {cause}. Choose another, or 0 for any free one") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
    return listener


def _file_routes(prefix: str, folder: Path) -> list[Route]:
    """A route for each of the page's own files, so that no request names a path on the disk."""
    files = (file for file in folder.iterdir() if file.suffix in _TYPES)
    return [
        Route(f"{prefix}/{file.name}", Response(file.read_bytes(), media_type=_TYPES[file.suffix])) for file in files
    ]
