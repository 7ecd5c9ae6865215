"""`alula check`."""

from pathlib import Path
from typing import Annotated

import typer

from alula.cli._options import Images, KeypointNames


def command(
    source: Annotated[Path, typer.Argument(metavar="LABELS", help="A label file or a project.")],
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="A new .jpg or .png, or a folder, for a preview.")
    ] = None,
    skeleton: KeypointNames = None,
    images: Images = None,
) -> None:
    """Look for faults in labels before training. Exits with 1 if training could not go ahead."""
    from alula.formats import load_labels
    from alula.training.checks import check_labels, preview_labels

    labels = load_labels(source, skeleton, images)
    pairs = ", ".join("/".join(pair) for pair in labels.skeleton.pairs) or "none"
    typer.echo(f"{labels.is_one_animal().sum():,} animals on {len(labels.images):,} images")
    typer.echo(f"Keypoints: {', '.join(labels.skeleton.names)}\nLeft/right pairs: {pairs}")
    problems = check_labels(labels)
    for problem in problems:
        typer.echo(f"{'Error' if problem.fatal else 'Warning'}: {problem.message}")
    if not problems:
        typer.echo("No problems found.")
    if out is None:
        typer.echo("Add -o preview.jpg to see the labels on their images.")
    elif sheet := preview_labels(labels, problems, out):
        typer.echo(f"Preview: {sheet}")
    raise typer.Exit(any(problem.fatal for problem in problems))
