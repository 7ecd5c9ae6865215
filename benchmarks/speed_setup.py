"""What the sections of speed.py share."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from alula.runtime.importing import import_model

Table = Iterator[list[str]]  # a header, then rows


@dataclass
class Setup:
    folder: Path
    data: Path
    mmpose_python: Path
    lab_python: Path | None  # has sleap-nn and DeepLabCut

    def mmpose(self, task: str, *arguments: object) -> Any:
        return self._ask(self.mmpose_python, "speed_mmpose.py", task, *arguments)

    def lab_tool(self, name: str) -> Any:
        return self._ask(self.lab_python, "speed_lab_tools.py", name)

    def _ask(self, python: object, script: str, task: str, *arguments: object) -> Any:
        command = [python, "-W", "ignore", Path(__file__).with_name(script), task, self.folder, *arguments]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        return json.loads((self.folder / "answer.json").read_text())

    @cached_property
    def hrnet(self) -> Path:
        """MMPose's bird HRNet-W32 with random weights, imported. RTMPose's ONNX file lies beside it."""
        self.mmpose("checkpoint")
        return import_model(self.folder / "hrnet.pth", self.folder / "hrnet")


def run_alula(*arguments: object, **environment: str) -> tuple[float, float]:
    """The seconds and peak megabytes of one command, as a process."""
    # A fresh parent measures it: Linux hands a process's own peak memory down to its children.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watcher, sys.executable, "-m", "alula", *map(str, arguments)]
    seconds, peak = map(float, subprocess.check_output(command, env=os.environ | environment).split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def versus(work: str, peer: float, ours: float) -> list[str]:
    """A row for two times in milliseconds."""
    return [work, f"{peer:.3g} ms" if peer < 1000 else f"{peer:.0f} ms", f"{ours:.3g} ms", f"{peer / ours:.1f}x"]
