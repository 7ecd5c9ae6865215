"""`alula lift`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alula.cli._options import Fps


def command(
    keypoints: Annotated[Path, Argument(help="A run's poses.csv, or any labels or predictions that Alula reads.")],
    out: Annotated[Path, Option("--out", "-o", help="A new folder to write.")],
    skeleton: Annotated[str | None, Option(help="A skeleton's name or file, or a model, for its 3D prior.")] = None,
    method: Annotated[str, Option(help="anatomical, or the Gated-HRNet paper's: paper.")] = "anatomical",
    fps: Fps = None,
    fixed_camera: Annotated[bool, Option("--fixed-camera", help="The camera never moves: do not measure it.")] = False,
) -> None:
    """Lift 2D keypoints to 3D."""
    import numpy as np

    from alula.pipeline.lift import lift_file

    run = lift_file(keypoints, out, skeleton, method, fps, fixed_camera)
    lifted = np.concatenate([np.isfinite(animals.xyz).any((1, 2)) for animals in run.iter_animals()])
    print(f"Lifted {lifted.sum():,} of {len(lifted):,} poses.")
    print(f"Wrote {out / 'poses.csv'}. Open {out / 'report.html'} to look at it.")
