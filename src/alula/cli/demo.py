from pathlib import Path
from typing import Annotated

from typer import Option

from alula.cli._options import Device
from alula.cli._summary import summarise


def command(
    out: Annotated[Path, Option("--out", "-o", help="The folder to write.")] = Path("alula-demo"),
    device: Device = "auto",
) -> None:
    """Run the whole pipeline on a clip of birds that Alula renders itself."""
    from alula.pipeline.demo import run_demo

    summarise(run_demo(out, device, progress=True), out)
