from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    model: Annotated[Path, Argument(help="A model folder. Its card is updated.")],
    labels: Annotated[Path, Argument(help="Labels, or a predict run's folder, to take real crops from.")],
    val: Annotated[Path | None, Option(help="Other labels to measure the cost on.")] = None,
) -> None:
    """Prepare a model to run in int8 on the CPU."""
    from alula.runtime.folder import read_card
    from alula.training.calibration import calibrate

    scores = calibrate(model, labels, val)
    print(f"PCK@0.05 is {scores['f32']:.4f} in f32 and {scores['int8']:.4f} in int8.")
    if read_card(model).int8_default:
        print("int8 is now this model's default.")
    else:
        print("That does not show int8 to be safe as a default. Ask for it with --precision int8.")
