"""`alula triangulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alula.cli._options import Fps, Offsets, parse_offsets
from alula.cli._tables import print_table


def command(
    inputs: Annotated[list[Path], Argument(help="A run or a table of predictions for each camera.")],
    cameras: Annotated[Path, Option(help="The TOML file of `alula cameras` or Anipose, or DLT coefficients.")],
    out: Annotated[Path, Option("--out", "-o", help="The folder to write.")],
    skeleton: Annotated[str | None, Option(help="A skeleton's name or file, or a model, for its bones.")] = None,
    unit: Annotated[str | None, Option(help="The calibration's unit, if its file states none.")] = None,
    max_error: Annotated[float | None, Option(help="Pixels by which a view may differ from the others.")] = None,
    max_offset: Annotated[float, Option(help="Seconds within which the cameras started; 0 trusts their times.")] = 30,
    offset: Offsets = None,
    smooth: Annotated[bool, Option(help="Take the cameras' noise out of each keypoint's path.")] = True,
    dlt_origin: Annotated[str | None, Option(help="Where DLT coefficients count y from: top or bottom.")] = None,
    image_height: Annotated[int | None, Option(help="In pixels, for DLT coefficients without the videos.")] = None,
    fps: Fps = None,
) -> None:
    """Measure keypoints in 3D from several calibrated cameras."""
    from alula.pipeline.triangulate import TriangulationSettings, triangulate
    from alula.report.world import camera_table

    settings = TriangulationSettings(
        max_error_px=max_error,
        max_offset_s=max_offset,
        offsets=parse_offsets(offset),
        smooth=smooth,
        fps=fps,
        unit=unit,
        dlt_origin=dlt_origin,  # type: ignore[arg-type]  # the settings check it
        image_height=image_height,
    )
    world = triangulate(inputs, cameras, out, settings, skeleton)
    record = world.record
    print_table(camera_table(record))
    print(
        f"Poses: {record.poses:,}. Tracks: {record.tracks:,}. The views agree on {record.placed:.0%} of their "
        f"keypoints, to within {record.max_error_px:.1f} px."
    )
    print(f"Wrote {world.path}. Open {out / 'report.html'} to look at it.")
