from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    model: Annotated[Path, Argument(help="A model folder of your own. Its card is updated.")],
    labels: Annotated[Path, Argument(help="Labels, or a predict run's folder, to take real crops from.")],
    val: Annotated[Path | None, Option(help="Other labels to measure the cost on.")] = None,
) -> None:
    """Prepare a model to run in int8 on the CPU, and check int8 and bf16 against f32."""
    from alula.metrics.truth import LabelCount
    from alula.runtime.card import read_card
    from alula.training.calibration import SCORES_NAME, calibrate

    scores = calibrate(model, labels, val)
    card = read_card(model)
    count = LabelCount.among(card.scores[SCORES_NAME.format("f32")])
    print(f"PCK@0.05 ({count}): " + ", ".join(f"{score:.4f} in {precision}" for precision, score in scores.items()))
    if card.int8_default:
        print("int8 is now this model's default.")
    else:
        print("That does not show int8 to be safe as a default. Ask for it with --precision int8.")
    if not card.bf16_default:
        print("Half precision costs too much on a CPU, so it is no longer a default there.")
