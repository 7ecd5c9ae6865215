from pathlib import Path
from typing import Annotated

import typer


def command(
    checkpoint: Annotated[str, typer.Argument(help="An MMPose or ViTPose .pth, or a Hugging Face folder or id.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The model folder to write.")],
    arch: Annotated[str | None, typer.Option(help="Refuse any other architecture. It is recognised unaided.")] = None,
    skeleton: Annotated[str | None, typer.Option(help="A name or file, if the keypoints are not named.")] = None,
    config: Annotated[Path | None, typer.Option(help="Its MMPose config, if it holds none. Read, never run.")] = None,
) -> None:
    """Turn an MMPose, ViTPose or Hugging Face model into one of Alula's."""
    from alula.runtime.card import read_card
    from alula.runtime.importing import import_model

    card = read_card(import_model(checkpoint, out, arch, skeleton, config))
    size, skeleton_name = f"{card.preprocessing.height}x{card.preprocessing.width}", card.skeleton.name
    print(card.description)
    print(
        f"{card.architecture}, {size} input, {len(card.skeleton)} keypoints ({skeleton_name}), {card.decoder} decoder"
    )
    print(f"Use it with: alula predict PHOTO -o DIR --model {out}")
