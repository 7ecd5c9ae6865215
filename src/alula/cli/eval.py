"""`alula eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from alula.cli._options import Device, Images, Precision
from alula.core.errors import AlulaError


def command(
    labels: Annotated[Path, Argument(help="The truth: a label file or project, in any format that Alula reads.")],
    model: Annotated[list[str] | None, Option(help="A model's name or folder. Repeat it to compare several.")] = None,
    predictions: Annotated[
        list[Path] | None, Option(help="Keypoints in any format, a run's folder or a COCO result list. Repeatable.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")] = False,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A folder for the worst cases, heatmaps and COCO result lists.")
    ] = None,
    detect: Annotated[bool, Option("--detect", help="Find the animals, rather than use the labelled boxes.")] = False,
    detector: Annotated[str | None, Option(help="For --detect: a detector's folder or hub id.")] = None,
    boxes: Annotated[Path | None, Option(help="A detector's boxes, such as a COCO result list.")] = None,
    flip_test: Annotated[
        bool | None, Option(help="Average with the mirror image. By default the model's card decides.")
    ] = None,
    six_scales: Annotated[bool, Option("--six-scales", help="Average six sizes of each box, as on MPII.")] = False,
    split: Annotated[str | None, Option(help="train, val or test, in a data set that has them.")] = None,
    skeleton: Annotated[str | None, Option(help="Score only this skeleton's keypoints, or name unnamed ones.")] = None,
    images: Images = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Score models, or files of predictions, against labels."""
    from alula.formats import load_labels
    from alula.pipeline.evaluate import entry_names, evaluate, summarise
    from alula.pipeline.model import load

    truth = load_labels(labels, skeleton, images, split)
    models = [load(name, device, detector, precision, flip_test) for name in model or []]
    if out is not None:
        from alula.pipeline.evaluate_files import open_output, save_evaluations

        open_output(out, entry_names(models, predictions or []))
    for name, loaded in zip(model or [], models, strict=True):
        echo(f"{name}: {loaded.estimator.description}", err=True)
    results = evaluate(truth, models, predictions or [], detect or detector is not None, boxes, six_scales)
    if not results[0].scores and not (out and len(results[0].poses)):
        raise AlulaError(f"{labels}: has no labelled keypoints to score. For a test set, give --boxes and -o")
    if as_json:
        echo(json.dumps(summarise(results), indent=1))
    elif results[0].scores:
        _print_tables({result.name: result.summary() for result in results})
    if out is not None:
        save_evaluations(results, out)
        echo(f"Wrote {out}", err=True)


def _print_tables(summaries: dict[str, dict[str, Any]]) -> None:
    first = next(iter(summaries.values()))
    measures = {key: None for each in summaries.values() for key, value in each.items() if type(value) in (int, float)}
    _print(["", *summaries], [[key, *(each.get(key) for each in summaries.values())] for key in measures])

    # One entry has room for several measures a keypoint; several are compared on one.
    strict, loose = ("pckh@0.1", "pckh@0.5") if "pckh@0.5" in first else ("pck@0.05", "pck@0.1")
    if len(summaries) == 1:
        columns = {key: (first, key) for key in (strict, loose, "median_error_px")}
    else:
        key = loose if "pckh@0.5" in first else strict
        columns = {f"{name}\n{key}": (each, key) for name, each in summaries.items()}
    rows = [
        [name, scores["labelled"], *(each["keypoints"][name].get(key) for each, key in columns.values())]
        for name, scores in first["keypoints"].items()
    ]
    _print(["keypoint", "labelled", *columns], rows)
    if first["unscored_keypoints"]:
        echo(f"Labelled but missing from a model, so not scored: {', '.join(first['unscored_keypoints'])}")


def _print(header: list[str], rows: list[list[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (
        Column(title, justify="right" if place else "left", overflow="fold") for place, title in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(
            *(f"{cell:.4f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in row)
        )
    Console(markup=False, emoji=False).print(table)
