"""What the page can ask about a run's zones, ruler and analysis."""

import threading
from typing import Any

from starlette.routing import Route

from alula.app.endpoints import routes
from alula.app.marks import DrawnRuler, DrawnZone, Marks, earlier_analysis
from alula.app.study import Study
from alula.app.tasks import run_folder
from alula.core.errors import AlulaError
from alula.formats.run import load_run
from alula.media.discovery import printable
from alula.report.results import describe_results


class MeasureApi:
    def __init__(self, study: Study) -> None:
        self._study, self._saving = study, threading.Lock()

    def routes(self) -> list[Route]:
        return routes("measure", [self.marks, self.results], [self.save_marks])

    def marks(self, run: str, source: str) -> dict[str, Any]:
        """The zones and rulers that bear on a source, or only a `fault` if their file cannot be read."""
        try:
            marks = Marks(run_folder(self._study, run))
        except AlulaError as error:
            return {"fault": str(error), "zones": [], "rulers": [], "changed": []}
        return marks.describe(source) | {"revision": marks.revision, "changed": marks.changed}

    def save_marks(
        self, run: str, source: str, revision: str, zones: list[DrawnZone], rulers: list[DrawnRuler]
    ) -> dict[str, Any]:
        """Returns them as saved, with the `copies` that were made of files written by hand."""
        with self._saving:
            copies = Marks(run_folder(self._study, run)).save(source, revision, zones, rulers)
            return self.marks(run, source) | {"copies": list(map(printable, copies))}

    def results(self, run: str, source: str) -> dict[str, Any]:
        """One source's part of the last analysis, and those of its options that the page shows."""
        folder = run_folder(self._study, run)
        options = earlier.options if (earlier := earlier_analysis(folder)) else {}
        return {
            "results": describe_results(load_run(folder), source),
            "boris": options.get("boris", []),
            "fixedCamera": options.get("fixed_camera", False),
            "zoneKeypoint": earlier and options["settings"].zone_keypoint,
            "hasScale": bool(earlier and (options["scale"].length or options["scale"].pixel_size)),
        }
