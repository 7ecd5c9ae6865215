"""`alula shape`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alula.cli._tables import print_table


def command(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="What `alula triangulate` wrote.")],
    out: Annotated[Path, Option("--out", "-o", help="The skeleton's .json file to write.")],
) -> None:
    """Learn an animal's 3D shape from several cameras, for 3D from one."""
    from alula.pipeline.shape import learn_shape

    shape = learn_shape(folders, out)
    errors = {"With this shape": shape.error, "Flat, without depth": shape.flat_error}
    rows = [[name, f"{error:.1%}", f"{error * shape.extent:.3g}"] for name, error in errors.items()]
    print(f"Learned from {shape.poses:,} poses. Before it had seen the last {shape.held_out:,}, its error on them was:")
    print_table([["One camera", "Of the animal's extent", f"In {shape.unit or 'the unit of the cameras'}"], *rows])
    print(f"Wrote {shape.path}. Use it with: alula lift KEYPOINTS -o DIR --skeleton {shape.path}")
