"""Telling a user how long work is going: bars on a terminal, and a line now and then in a log file."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

LOG_EVERY_S = 15.0

log = logging.getLogger(__name__)

watchers: list[Callable[[str, float, float | None], None]] = []
"""Each is told a task's name, how much is done and its total, at every update in this process."""


@dataclass
class _Task:
    bar: bars.TaskID
    total: float | None
    unit: str
    began: float
    done_at_start: float
    logged: float


class Progress:
    """The tasks under way, by name. Use it in a `with` block. With `show` off, it says nothing."""

    def __init__(self, show: bool = True) -> None:
        console = Console(stderr=True)
        self._logs = show and not console.is_terminal
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[amount]}", markup=False),
            bars.TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not (show and console.is_terminal),
        )
        self._tasks: dict[str, _Task] = {}

    def update(self, name: str, done: float, total: float | None, unit: str = "") -> None:
        """Say how far a task is, which starts it if it is new. Without a `unit`, it is shown as a percentage."""
        for watcher in watchers:
            watcher(name, done, total)
        now = time.monotonic()
        if name not in self._tasks:
            bar = self._bars.add_task(name, total=total, completed=int(done), amount="")
            self._tasks[name] = _Task(bar, total, unit, began=now, done_at_start=done, logged=now)
        task = self._tasks[name]
        self._bars.update(task.bar, completed=done, amount=_amount(task, done))
        if self._logs and now - task.logged >= LOG_EVERY_S:
            task.logged = now
            log.info("%s: %s%s", name, _amount(task, done), _time_left(task, done, now))

    def finish(self, name: str) -> None:
        """Take a task off the display."""
        if task := self._tasks.pop(name, None):
            self._bars.remove_task(task.bar)

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()


def _amount(task: _Task, done: float) -> str:
    if not task.total or done > task.total:  # a video's header can understate its length
        return f"{done:,.0f} {task.unit}"
    return f"{done:,.0f} of {task.total:,.0f} {task.unit}" if task.unit else f"{done / task.total:.0%}"


def seconds_left(elapsed: float, done_at_start: float, done: float, total: float | None) -> float | None:
    """At the pace so far, if there is one."""
    if not total or not done_at_start < done <= total:
        return None
    return elapsed * (total - done) / (done - done_at_start)


def _time_left(task: _Task, done: float, now: float) -> str:
    seconds = seconds_left(now - task.began, task.done_at_start, done, task.total)
    return "" if seconds is None else f", about {timedelta(seconds=round(seconds))} left"
