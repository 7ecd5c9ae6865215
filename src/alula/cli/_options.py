"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

RUNNING = "Running"

Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=RUNNING)]
Precision = Annotated[str, Option(help="auto, f32, half or int8.", rich_help_panel=RUNNING)]
Fps = Annotated[
    float | None, Option(help="Frames a second, for numbered frames, stacks and tables that state no rate.")
]
Images = Annotated[Path | None, Option(help="Where the images are, if not in a usual place.")]
KeypointNames = Annotated[str | None, Option(help="Reorder the keypoints by name, or name unnamed ones.")]
Offsets = Annotated[
    list[str] | None,
    Option(metavar="NAME=SECONDS", help="How much later than the first a camera started, if you know; repeatable."),
]


def parse_offsets(pairs: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(seconds) for name, seconds in (pair.rsplit("=", 1) for pair in pairs or [])}
    except ValueError:
        raise BadParameter("expected NAME=SECONDS, such as side=1.25", param_hint="--offset") from None
