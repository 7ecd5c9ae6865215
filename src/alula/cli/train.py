from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from alula.cli._options import Device


def command(
    labels: Annotated[list[Path], Argument(help="Label files or projects, in any format that Alula reads.")],
    out: Annotated[Path, Option("--out", "-o", help="The model folder to write. The same command resumes it.")],
    val: Annotated[list[Path] | None, Option(help="Labels to score on. By default a tenth is held out.")] = None,
    start: Annotated[str | None, Option("--from", help="A model to go on from; matching keypoints are kept.")] = None,
    arch: Annotated[str | None, Option(help="An architecture's name.")] = None,
    recipe: Annotated[str | None, Option(help="A built-in recipe's name, or a YAML file.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the labels.")] = None,
    minutes: Annotated[float | None, Option(help="Time to train for. 10 unless a recipe sets epochs.")] = None,
    skeleton: Annotated[str | None, Option(help="A skeleton's name or file, in place of the labels' own.")] = None,
    changes: Annotated[list[str] | None, Option("--set", help="Change the recipe: options.gate=false")] = None,
    device: Device = "auto",
) -> None:
    """Train a pose model on your labels."""
    if start and arch:
        raise BadParameter("--from already fixes the architecture: leave out --arch")
    from alula.metrics.truth import LabelCount
    from alula.training.api import train
    from alula.training.detector import train_detector
    from alula.training.memory import reusing_memory
    from alula.training.recipe import load_recipe, parse_overrides

    flags = {"start": start, "architecture": arch, "epochs": epochs, "minutes": minutes, "skeleton": skeleton}
    overrides = {name: value for name, value in flags.items() if value is not None} | parse_overrides(changes or [])
    with reusing_memory():
        if recipe and load_recipe(recipe).task == "detector":
            if val:
                raise BadParameter("a detector is scored by `alula eval --detect --detector DIR`: leave out --val")
            train_detector(labels, out, recipe, overrides, device)
            print(f"Wrote {out}. Use it with: alula predict VIDEO --detector {out} -o DIR")
            return
        card = train(labels, out, val or [], recipe, overrides, device)
    for name, scores in card.scores.items():
        measures = [f"{measure} {value:g}" for measure, value in scores.items() if measure not in LabelCount._fields]
        print(f"{name} ({LabelCount.among(scores)}): {', '.join(measures)}")
    pictures = "curves.png and worst.jpg" if card.scores else "curves.png"
    print(f"Wrote {out}. Look at its {pictures}, then: alula predict VIDEO --model {out} -o DIR")
