"""Sharing the cores between the stages of a run."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")


def prefetch(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """`items`, made in another thread and at most `depth` ahead. An error arrives after the items before it."""
    pool = ThreadPoolExecutor(1)
    pending = deque(pool.submit(next, items) for _ in range(depth))
    try:
        while True:
            try:
                item = pending.popleft().result()
            except StopIteration:
                return
            pending.append(pool.submit(next, items))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        if isinstance(items, Generator):
            items.close()


class _OneBlasThread:
    """BLAS has one setting for the whole process, so the first thread in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()
        self._libraries: ThreadpoolController | None = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._libraries = self._libraries or ThreadpoolController()
                self._restore.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restore.close()


one_blas_thread = _OneBlasThread()
"""A context for work on small matrices. More threads gain nothing there, and spin on cores that others need."""
