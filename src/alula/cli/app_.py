"""`alula app`. Without its underscore, this module would hide the package's own `app`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    path: Annotated[str, typer.Argument(help="Footage, labels, a run, a study, or a new folder.")] = "alula-study",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="0 picks a free one. By default 8765.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    study: Annotated[Path | None, typer.Option(help="The study to put PATH into. By default, one beside it.")] = None,
) -> None:
    """Label, train, proofread and measure in the browser."""
    from alula.app.server import run_app

    run_app(path, port, browser, study)
