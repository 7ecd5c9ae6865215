"""Checking what a caller passes to a public function."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alula.core.errors import AlulaError


def as_path(value: Any, name: str) -> Path:
    """`value`, which is the argument called `name`, as a path."""
    if not isinstance(value, str | PathLike):
        raise AlulaError(f"`{name}` must be a path, not {type(value).__name__}")
    return Path(value)


def as_list(values: Any, name: str, *kinds: type) -> list[Any]:
    """None, one value or several as a list. Each must be a path, or of one of the `kinds`."""
    allowed = (str, PathLike, *kinds)
    if values is None:
        return []
    listed = [values] if isinstance(values, allowed) or not isinstance(values, Iterable) else list(values)
    for value in listed:
        if not isinstance(value, allowed):
            wanted = " or ".join(["paths", *(f"{kind.__name__} objects" for kind in kinds)])
            raise AlulaError(f"`{name}` takes {wanted}, not {type(value).__name__}")
    return listed


def as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as an array of floats."""
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise AlulaError(f"{name} must be numbers, in rows of equal length") from None
