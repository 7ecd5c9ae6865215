from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alula.cli._options import RUNNING, Device, Precision
from alula.cli._summary import summarise
from alula.core.errors import AlulaError

_FIND, _VIDEO = "Finding animals", "Video"


def command(
    inputs: Annotated[list[Path], Argument(help="Photos, videos, and folders of them at any depth.")],
    out: Annotated[Path, Option("--out", "-o", help="The folder to write. The same command resumes it.")],
    model: Annotated[str, Option(help="A bundled model's name, a model folder or a hub id.")] = "bird",
    render: Annotated[bool, Option(help="Draw overlay images and videos.")] = True,
    lift: Annotated[bool, Option("--3d/--no-3d", help="Lift the poses to 3D.")] = True,
    method: Annotated[str, Option(help="How to lift: anatomical or paper.")] = "anatomical",
    parquet: Annotated[bool, Option("--parquet", help="Also write the tables as Parquet.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Discard the run that the folder holds.")] = False,
    boxes: Annotated[
        Path | None, Option(help="Labels whose boxes replace the detector.", rich_help_panel=_FIND)
    ] = None,
    whole_image: Annotated[
        bool, Option("--whole-image", help="Take each image as one animal's box.", rich_help_panel=_FIND)
    ] = False,
    detector: Annotated[
        str | None, Option(help="A detector's folder or hub id, or the faster bird-detector.", rich_help_panel=_FIND)
    ] = None,
    max_animals: Annotated[int | None, Option(help="The most animals in a file.", rich_help_panel=_FIND)] = None,
    min_size: Annotated[
        float | None, Option(help="Pixels across the smallest animal: 60 at 1080p.", rich_help_panel=_FIND)
    ] = None,
    region: Annotated[
        tuple[int, int, int, int] | None,
        Option(metavar="X1 Y1 X2 Y2", help="Look only here, in pixels.", rich_help_panel=_FIND),
    ] = None,
    start: Annotated[float | None, Option(help="Seconds into each video to begin.", rich_help_panel=_VIDEO)] = None,
    end: Annotated[float | None, Option(help="Seconds into each video to stop.", rich_help_panel=_VIDEO)] = None,
    fps: Annotated[
        float | None,
        Option(help="The rate of numbered frames, and of footage that states none.", rich_help_panel=_VIDEO),
    ] = None,
    capture_fps: Annotated[
        float | None, Option(help="The rate at which slow motion was filmed.", rich_help_panel=_VIDEO)
    ] = None,
    fixed_camera: Annotated[
        bool, Option("--fixed-camera", help="The camera never moves: do not measure it.", rich_help_panel=_VIDEO)
    ] = False,
    smooth: Annotated[
        bool, Option("--smooth", help="Remove jitter and fill short gaps.", rich_help_panel=_VIDEO)
    ] = False,
    changes: Annotated[
        list[str] | None,
        Option("--set", help="Change a setting, such as tracking.forget_after_s=5", rich_help_panel=_FIND),
    ] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    compile: Annotated[
        bool, Option("--compile", help="On a GPU, spend a minute on faster kernels.", rich_help_panel=RUNNING)
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread files over a Ray cluster.", rich_help_panel=RUNNING)
    ] = None,
) -> None:
    """Find keypoints, tracks and 3D skeletons in photos and videos."""
    arguments = dict(locals())
    from alula.core.settings import validate
    from alula.pipeline.options import Options
    from alula.pipeline.predict import predict_files

    given = {name: arguments[name] for name in Options.model_fields if name in arguments}
    options = validate(Options, given | _settings(changes or []), "options")
    run = predict_files(
        inputs,
        out,
        options,
        device=device,
        compile=compile,
        parquet=parquet,
        overwrite=overwrite,
        ray=ray,
        progress=True,
    )
    summarise(run, out)


def _settings(changes: list[str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {"detection": {}, "tracking": {}}
    for change in changes:
        path, equals, value = change.partition("=")
        group, _, name = path.strip().partition(".")
        if not equals or group not in groups:
            raise AlulaError(f"--set {change}: expected detection.NAME=VALUE or tracking.NAME=VALUE")
        groups[group][name] = value
    return groups
