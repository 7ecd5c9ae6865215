"""One task at a time in a process of its own, which outlives the page and the server. They talk through files."""

import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from alula.app.study import Study
from alula.app.tasks import Task
from alula.core.errors import AlulaError
from alula.core.files import write_text

_STARTING = "starting"  # until the worker holds its lock
_STARTS_WITHIN_S = 60


class JobStatus(BaseModel):
    number: int
    kind: str
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    stage: str = _STARTING
    share: float | None = None  # of the stage
    seconds_left: float | None = None
    message: str = ""


class JobFiles:
    def __init__(self, study_folder: Path) -> None:
        self.folder = study_folder / "job"
        self.task, self.status, self.cancel, self.log, self.lock = (
            self.folder / name for name in ("task.json", "status.json", "cancel", "log.txt", "lock")
        )

    def read_status(self) -> JobStatus | None:
        try:
            return JobStatus.model_validate_json(self.status.read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut can leave it empty
            return None

    def write_status(self, status: JobStatus) -> None:
        write_text(self.status, status.model_dump_json())


class Jobs:
    def __init__(self, study: Study) -> None:
        self._study, self._files = study, JobFiles(study.folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.RLock()

    def status(self) -> JobStatus | None:
        """That of the running job, or else of the last one."""
        with self._turn:
            is_running, status = self._is_running(), self._files.read_status()
        if status and status.state == "running" and not is_running:
            status.state = "cancelled" if self._files.cancel.exists() else "failed"
            status.message = f"It stopped without a word, as when memory or the disk is full. See {self._files.log}"
        return status

    def start(self, task: Task) -> None:
        task.check(self._study)
        with self._turn:
            last = self.status()
            if last and last.state == "running":
                raise AlulaError(f"Wait for the job that is running ({last.kind}), or cancel it")
            write_text(self._files.task, task.model_dump_json())
            self._files.cancel.unlink(missing_ok=True)
            self._files.write_status(JobStatus(number=last.number + 1 if last else 1, kind=task.kind))
            with self._files.log.open("wb") as log:
                # -P keeps a user's own files in the working folder from being imported.
                command = [sys.executable, "-P", "-m", "alula.app.worker", str(self._study.folder)]
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )

    def cancel(self) -> None:
        if self._is_running():
            self._files.cancel.touch()

    def _is_running(self) -> bool:
        if self._process and self._process.poll() is None:
            return True
        if (status := self._files.read_status()) is None:
            return False
        is_young = time.time() - self._files.status.stat().st_mtime < _STARTS_WITHIN_S
        if self._process is None and status.state == "running" and status.stage == _STARTING and is_young:
            return True
        try:
            with FileLock(self._files.lock, timeout=0):  # the worker of an earlier server would hold it
                return False
        except Timeout:
            return True
