"""Overlapping the stages of a run."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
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
