"""`alula cameras`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alula.cli._options import Offsets, parse_offsets
from alula.cli._tables import print_table


def command(
    footage: Annotated[list[Path], Argument(help="A video or a folder of photos of the board, for each camera.")],
    board: Annotated[Path, Option(help="A TOML file that describes the board.")],
    out: Annotated[Path, Option("--out", "-o", help="The TOML file to write.")],
    name: Annotated[list[str] | None, Option(help="Each camera's name in turn; by default from the footage's.")] = None,
    offset: Offsets = None,
) -> None:
    """Calibrate several cameras from a ChArUco board or a checkerboard."""
    from alula.pipeline.cameras import calibrate_cameras

    result = calibrate_cameras(footage, board, out, name or (), parse_offsets(offset))
    rows = [[c.name, str(c.shots), str(c.shared), f"{c.error_px:.2f} px", f"{c.coverage:.0%}"] for c in result.quality]
    print_table([["Camera", "Shots", "Shared", "Error", "Coverage"], *rows])
    for camera in result.quality:
        for fault in camera.faults:
            print(f"Do not trust {camera.name}: {fault}.")
        for advice in camera.advice:
            print(f"To improve {camera.name}: {advice}.")
    for note in result.notes:
        print(f"Note: {note}")
    print(f"Mean error: {result.error_px:.2f} px. Wrote {result.path} and {result.chart}.")
