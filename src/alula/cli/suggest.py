"""`alula suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from alula.cli._options import Device


def command(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Videos, photos or folders.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="A new folder for the project.")],
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many frames to pick.")] = 20,
    to: Annotated[str, typer.Option(help="The tool to correct them in: dlc or sleap.")] = "dlc",
    model: Annotated[str, typer.Option(help="The model that starts the labels.")] = "bird",
    skeleton: Annotated[str | None, typer.Option(help="The keypoints to label, if not the model's.")] = None,
    device: Device = "auto",
) -> None:
    """Pick the frames most worth labelling, and write them as a pre-labelled DeepLabCut or SLEAP project."""
    from alula.pipeline.suggest import suggest_frames

    path, labels, skipped = suggest_frames(inputs, out, count, model, to, skeleton, device)
    for reason in skipped:
        typer.echo(f"Skipped: {reason}", err=True)
    typer.echo(f"Wrote {len(labels.images):,} frames with {len(labels):,} model-labelled animals to {path}")
    if not len(labels) and skeleton is None:
        typer.echo(f"The model {model} found no animal. For another animal, name its keypoints with --skeleton.")
    typer.echo("Correct the labels, then give the project to `alula train`.")
    raise typer.Exit(bool(skipped))
