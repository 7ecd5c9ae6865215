"""`alula analyze`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from alula.cli._options import Fps
from alula.core.errors import AlulaError

if TYPE_CHECKING:
    from alula.pipeline.analyze import Analysis

_SHOWN = 20
_UNITS, _EVENTS = "Real units", "Events"


def command(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="What `alula predict`, `lift` or `triangulate` wrote, or a file of poses."),
    ],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Where to write; by default DIR/analysis.")] = None,
    zones: Annotated[
        Path | None, typer.Option(help="Polygons in YAML; by default DIR/zones.yaml.", rich_help_panel=_EVENTS)
    ] = None,
    zone_keypoint: Annotated[
        str | None, typer.Option(help="The keypoint that must be in a zone, not the body.", rich_help_panel=_EVENTS)
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", help="Change a threshold, such as max_loss_s=5; repeatable.", rich_help_panel=_EVENTS),
    ] = None,
    boris: Annotated[
        list[Path] | None,
        typer.Option(help="A BORIS project or export, to show beside Alula's events.", rich_help_panel=_EVENTS),
    ] = None,
    ruler: Annotated[
        Path | None,
        typer.Option(help="Two points and their distance in YAML; by default DIR/ruler.yaml.", rich_help_panel=_UNITS),
    ] = None,
    length: Annotated[float | None, typer.Option(help="Or the animal's real length.", rich_help_panel=_UNITS)] = None,
    between: Annotated[
        tuple[str, str] | None, typer.Option(help="The two keypoints that length lies between.", rich_help_panel=_UNITS)
    ] = None,
    pixel_size: Annotated[float | None, typer.Option(help="Or a pixel's real size.", rich_help_panel=_UNITS)] = None,
    unit: Annotated[str, typer.Option(help="The unit of --length or --pixel-size.", rich_help_panel=_UNITS)] = "m",
    angle: Annotated[
        list[str] | None, typer.Option(metavar="A,B,C", help="Measure the angle at B; repeatable.")
    ] = None,
    plots: Annotated[int, typer.Option(min=0, help="How many of the longest tracks and videos get charts.")] = 12,
    fps: Fps = None,
    fixed_camera: Annotated[bool, typer.Option("--fixed-camera", help="The camera never moved.")] = False,
) -> None:
    """Measure speed, wingbeat, posture, events and visits, with a summary of each video."""
    from alula.analysis.settings import EventSettings
    from alula.pipeline.analyze import Scale, analyze

    given: dict[str, Any] = {"zone_keypoint": zone_keypoint}
    for name, equals, value in (change.partition("=") for change in changes or []):
        if not equals or (name := name.strip().removeprefix("events.")) not in EventSettings.model_fields:
            raise AlulaError(f"--set {name}: expected NAME=VALUE with one of {', '.join(EventSettings.model_fields)}")
        given[name] = value.strip()
    angles = [[name.strip() for name in triple.split(",")] for triple in angle or []]
    scale, settings = Scale(length, between, pixel_size, unit), EventSettings(**given)
    marked: dict[str, Any] = {"zones": zones, "ruler": ruler, "boris": boris or ()}
    _print(analyze(folder, out, scale, angles, plots, fps, settings=settings, fixed_camera=fixed_camera, **marked))


def _print(analysis: "Analysis") -> None:
    from alula.drawing.analysis import describe_wingbeat

    bouts, tracks, summary = (analysis.table(name) for name in ("wingbeats", "tracks", "summary"))
    for bout in bouts.head(_SHOWN).to_dict("records"):
        found = describe_wingbeat(bout) + (f" ({bout['note']})" if bout["note"] else "")
        if math.isfinite(amplitude := bout.get("amplitude_deg", math.nan)):
            found += f", through {amplitude:.0f}°"
        where = f"{bout['source']}, track {bout['track']}, {bout['start']:.2f} to {bout['end']:.2f} s"
        typer.echo(f"{where}, at {bout['frame_rate']:.4g} frames a second: {found}")
    for zone in analysis.table("zones").head(_SHOWN).itertuples():
        found = "not measurable" if math.isnan(zone.visits) else f"visits: {zone.visits:.0f}, for {zone.seconds:.2f} s"
        partly = f" (judged for {zone.coverage:.0%} of the time in view)" if 0 < zone.coverage < 0.95 else ""
        typer.echo(f"{zone.source}, {zone.zone}: {found}{partly}")
    for source in summary[summary["note"] != ""].head(_SHOWN).itertuples():
        typer.echo(f"Note: {source.source}: {source.note}", err=True)
    if tracks.empty and (summary["most_animals"] > 0).any():
        note = "events and speed need tracks with times. For numbered frames, give `alula predict` the --fps"
        typer.echo(f"Note: {note}", err=True)
    if not analysis.complete:
        typer.echo("Note: the run was interrupted or skipped some files, and so the analysis is partial", err=True)
    counts = f"Tracks: {len(tracks):,}. Bouts of flapping: {len(bouts):,}. Events: {len(analysis.table('events')):,}."
    typer.echo(f"{counts} summary.csv, the other tables and the charts are in {analysis.folder}")
