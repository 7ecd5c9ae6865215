"""The process that does a study's job: `python -m alula.app.worker STUDY`."""

import _thread
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from alula.app.jobs import JobFiles, JobStatus
from alula.app.study import Study
from alula.app.tasks import TASK
from alula.core import progress
from alula.core.errors import AlulaError

_REPORT_EVERY_S = 0.5
_GRACE_S = 10  # to wind up after a cancel
_STAGES = {"finder": "Learning to find the animals", "keypoints": "Learning the keypoints"}


class _Reporter:
    """Turns the progress of tasks into the job's status."""

    def __init__(self, files: JobFiles, status: JobStatus) -> None:
        self._files, self._status = files, status
        self._starts: dict[str, tuple[float, float]] = {}  # when each task was first heard of, and how far it was
        self._written = 0.0

    def __call__(self, name: str, done: float, total: float | None) -> None:
        now = time.monotonic()
        began, done_at_start = self._starts.setdefault(name, (now, done))
        if now - self._written < _REPORT_EVERY_S:
            return
        self._written, self._status.stage = now, _STAGES.get(name, name)
        self._status.share = min(done / total, 1) if total else None
        self._status.seconds_left = progress.seconds_left(now - began, done_at_start, done, total)
        with suppress(OSError):  # the work matters more than news of it
            self._files.write_status(self._status)


def _stop_when_cancelled(files: JobFiles) -> None:
    while not files.cancel.exists():
        time.sleep(0.2)
    _thread.interrupt_main()
    time.sleep(_GRACE_S)
    os._exit(1)


def main(folder: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("alula").setLevel(logging.INFO)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a server in the background hands it down as ignored
    files = JobFiles(folder)
    with FileLock(files.lock):
        task = TASK.validate_json(files.task.read_bytes())
        status = files.read_status() or JobStatus(number=1, kind=task.kind)
        status.stage = "under way"
        files.write_status(status)
        progress.watchers.append(_Reporter(files, status))
        try:
            threading.Thread(target=_stop_when_cancelled, args=[files], daemon=True).start()
            status.message, status.state = task.run(Study(folder)), "done"
        except KeyboardInterrupt:
            status.state = "cancelled"
        except (AlulaError, OSError) as error:
            status.message, status.state = str(error), "failed"
        except Exception as error:
            logging.exception("The job failed")
            status.message, status.state = f"{type(error).__name__}: {error}. See {files.log}", "failed"
        files.write_status(status)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
