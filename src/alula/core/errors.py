"""The error that users see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike


class AlulaError(ValueError):
    """Bad input or a missing requirement. The message names the file and the cause."""


def as_numbers(values: "ArrayLike", name: str) -> "np.ndarray":
    """A caller's argument as an array of floats, or an error that names it."""
    import numpy as np  # the command line starts without it

    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise AlulaError(f"{name} must be numbers, in rows of equal length") from None
