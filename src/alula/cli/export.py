from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    model: Annotated[str, Argument(help="A bundled model's name, or a model folder.")],
    out: Annotated[Path, Option("--out", "-o", help="NAME.onnx, or NAME.xml for OpenVINO.")],
    int8: Annotated[bool, Option("--int8", help="For OpenVINO, from a calibrated model.")] = False,
) -> None:
    """Write a model as ONNX or OpenVINO, with its preprocessing described beside it."""
    from alula.runtime.export import export

    print(f"Wrote {out}. {export(model, out, int8)} says how to feed it.")
