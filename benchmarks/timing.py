"""Clocks shared by the speed benchmarks, in Alula's environment and in its peers'."""

import statistics
import time
from collections.abc import Callable


def milliseconds(call: Callable[[], object], seconds: float = 3.0) -> float:
    """The median time of a call, after two to warm up."""
    times: list[float] = []
    while len(times) < 5 or sum(times[2:]) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])
