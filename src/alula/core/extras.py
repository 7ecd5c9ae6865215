"""What an install without the `train` extra cannot do, and how to get it."""

from importlib.util import find_spec

from alula.core.errors import AlulaError

INSTALL_TRAIN = 'run `pip install ".[train]"` in Alula\'s source folder'


class MissingExtraError(AlulaError, ImportError):
    """Also an ImportError, so that `try: import alula.nn` works as it does for any optional package."""


def is_installed(package: str) -> bool:
    """Whether the package could be imported. It is not."""
    return find_spec(package) is not None


def require_train_extra(purpose: str, *packages: str, then: str = "") -> None:
    """Raise unless PyTorch, and any further `packages` of the extra, are installed.

    `purpose` opens the message, and `then` closes it.
    """
    if missing := [package for package in ("torch", *packages) if not is_installed(package)]:
        message = f"{purpose} needs Alula's train extra (missing: {', '.join(missing)}). To install it, {INSTALL_TRAIN}"
        raise MissingExtraError(f"{message}. {then}" if then else message)
