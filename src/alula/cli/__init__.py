"""The `alula` command. Each subcommand is a module here with a `command` function that imports its work lazily."""

import logging
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from alula import __version__
from alula.core.errors import AlulaError

app = typer.Typer(
    help="2D keypoints, tracks and 3D skeletons from photos and video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _module in iter_modules(__path__):
    if not _module.name.startswith("_"):
        app.command(_module.name.rstrip("_"))(import_module(f"{__name__}.{_module.name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"alula {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # This handler looks up stderr at each message, so progress bars that redirect it stay whole.
    for reporter in (logging.getLogger("alula"), logging.lastResort):
        if reporter:
            reporter.setLevel(logging.INFO)
    try:
        app()
    except (AlulaError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
