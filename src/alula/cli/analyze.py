"""`alula analyze`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from alula.cli._options import Fps

_SHOWN = 20


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `alula predict`, `lift` or `triangulate` wrote.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Where to write; by default DIR/analysis.")] = None,
    length: Annotated[float | None, typer.Option(help="The animal's real length, for speed in real units.")] = None,
    between: Annotated[tuple[str, str] | None, typer.Option(help="The two keypoints that length lies between.")] = None,
    pixel_size: Annotated[float | None, typer.Option(help="Or the real size of a pixel, from a ruler in view.")] = None,
    unit: Annotated[str, typer.Option(help="The unit of --length or --pixel-size.")] = "m",
    angle: Annotated[
        list[str] | None, typer.Option(metavar="A,B,C", help="Measure the angle at B; repeatable.")
    ] = None,
    plots: Annotated[int, typer.Option(min=0, help="How many of the longest tracks get a chart.")] = 12,
    fps: Fps = None,
) -> None:
    """Measure wingbeat, joint angles, head direction and speed."""
    from alula.pipeline.analyze import Scale, analyze

    angles = [[name.strip() for name in triple.split(",")] for triple in angle or []]
    analysis = analyze(folder, out, Scale(length, between, pixel_size, unit), angles, plots, fps)
    bouts, tracks = analysis.table("wingbeats"), analysis.table("tracks")
    for bout in bouts.head(_SHOWN).itertuples():
        found = bout.note or f"{bout.frequency_hz:.3f} ± {bout.uncertainty_hz:.3f} Hz"
        if math.isfinite(amplitude := getattr(bout, "amplitude_deg", math.nan)):
            found += f", through {amplitude:.0f}°"
        where = f"{bout.source}, track {bout.track}, {bout.start:.2f} to {bout.end:.2f} s"
        typer.echo(f"{where}, at {bout.frame_rate:.4g} frames a second: {found}")
    if tracks.empty:
        note = "wingbeat and speed need tracks with times. For numbered frames, give `alula predict` the --fps"
        typer.echo(f"Note: {note}", err=True)
    if not analysis.complete:
        typer.echo("Note: the run was interrupted or skipped some files, and so the analysis is partial", err=True)
    count = len(tracks.drop_duplicates(["source", "track"]))
    typer.echo(f"Tracks: {count:,}. Bouts of flapping: {len(bouts):,}. Tables and plots are in {analysis.folder}")
