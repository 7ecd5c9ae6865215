"""`alula convert`."""

from pathlib import Path
from typing import Annotated

import typer

from alula.cli._options import Images, KeypointNames


def command(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A label file, a project or a run's folder.")],
    out: Annotated[Path, typer.Argument(help="A new file or folder.")],
    to: Annotated[
        str,
        typer.Option(
            help="coco, dlc, dlc-h5, sleap, yolo, csv, parquet, coco-results or animal-kingdom; anipose for 3D."
        ),
    ],
    skeleton: KeypointNames = None,
    images: Images = None,
    split: Annotated[str | None, typer.Option(help="Only this part of a data set: train, val or test.")] = None,
    predictions: Annotated[bool, typer.Option("--predictions", help="Keep a SLEAP project's predictions too.")] = False,
    blank_is_hidden: Annotated[bool, typer.Option("--blank-is-hidden", help="Mark blank keypoints as hidden.")] = False,
) -> None:
    """Convert labels or results to another tool's format."""
    from alula.formats.converting import convert_labels

    if to == "anipose":
        from alula.formats.anipose import export_anipose

        typer.echo(f"Wrote {', '.join(map(str, export_anipose(source, out)))}")
        return
    path, labels, notes = convert_labels(source, out, to, skeleton, images, split, predictions, blank_is_hidden)
    for note in notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(f"Wrote {labels.is_one_animal().sum():,} animals on {len(labels.images):,} images to {path}")
