"""Keeping freed memory for the next training step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# The settings of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc returns each large tensor to the system, and a step on the CPU pays to fault it in again.

    This tunes the whole process and cannot be fully undone, so the command uses it, and `alula.train` does not.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # Any setting stops glibc from tuning itself, so these are the values at which its tuning ends.
        for setting, value in ((_MMAP_MAX, 65_536), (_MMAP_THRESHOLD, 32 << 20), (_TRIM_THRESHOLD, 64 << 20)):
            libc.mallopt(setting, value)
        libc.malloc_trim(0)
