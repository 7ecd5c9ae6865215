"""`alula predict` as a function: photos and videos in, a run's folder out."""

import errno
import logging
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from alula.core.errors import AlulaError
from alula.core.skeleton import CARD
from alula.formats.run import FRAMES, POSES, Record, Run, load_run
from alula.formats.run.rows import FRAME_COLUMNS, POSE_COLUMNS, csv_to_parquet
from alula.lifting import can_lift
from alula.pipeline.given import GivenBoxes, load_boxes
from alula.pipeline.inputs import find_inputs, printable
from alula.pipeline.ledger import PARQUET, Ledger, open_ledger
from alula.pipeline.model import Model, load
from alula.pipeline.options import Options
from alula.pipeline.progress import RunProgress
from alula.pipeline.worker import Job, Worker
from alula.report import write_report
from alula.runtime.cache import fingerprint

log = logging.getLogger(__name__)


def predict_files(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    options: Options | None = None,
    *,
    device: str = "auto",
    compile: bool = False,
    parquet: bool = False,
    overwrite: bool = False,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Run on photos, videos and folders, and write the tables, overlays and report into `out`.

    If `out` holds a run with the same options, it is resumed, and new files are added. Files that cannot be read do
    not raise: they are in the result's `failed`.

    Args:
        parquet: Also write both tables as Parquet.
        overwrite: Discard the run that `out` holds.
        ray: The address of a Ray cluster to spread the files over.
        progress: Show progress on the terminal.
    """
    options, folder = options or Options(), Path(out).absolute()
    files = find_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    model = load(options.model, "cpu" if ray else device, options.detector, options.precision, compile=compile)
    boxes = load_boxes(options.boxes, files) if options.boxes else None
    if boxes is None and not options.whole_image:
        model.detector()  # a failed download should stop the run before it has touched anything
    if boxes is not None and len(boxes) < len(files):
        log.warning(f"{options.boxes} has no boxes for {len(files) - len(boxes)} of the files, so they get no poses")
    if options.lift and not can_lift(model.skeleton, options.method):
        log.warning(f"3D is left empty: this model's skeleton lacks what the {options.method} method needs")
    record = Record(settings=_settings(options, model), skeleton=model.skeleton)
    parquet = parquet or (folder / PARQUET[0]).exists()
    try:
        with open_ledger(folder, record, overwrite) as ledger:
            todo = ledger.remaining(files)
            if len(todo) < len(files):
                log.info(f"{len(files) - len(todo)} of {len(files)} files are already in {out}")
            jobs = [(item, None if boxes is None else boxes.get(item.path, GivenBoxes())) for item in todo]
            if jobs:
                ledger.begin()
                with RunProgress(len(jobs), progress) as display:
                    _work(jobs, model, options, ledger, display, ray, device, compile)
            ledger.finish()
            if parquet:
                for name, copy, columns in zip((POSES, FRAMES), PARQUET, (POSE_COLUMNS, FRAME_COLUMNS), strict=True):
                    csv_to_parquet(folder / name, folder / copy, columns)
            write_report(folder)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise AlulaError(f"{out}: {error.strerror}. Make room and run the same command to resume") from error
    return load_run(folder)


def _work(
    jobs: list[Job],
    model: Model,
    options: Options,
    ledger: Ledger,
    display: RunProgress,
    ray: str | None,
    device: str,
    compile: bool,
) -> None:
    if ray:
        from alula.pipeline.cluster import process_on_ray

        remote = options.model_copy(update={"model": model.estimator.folder.absolute()})
        sources = process_on_ray(ray, jobs, remote, ledger.folder, ledger.tables, device, compile)
    else:
        log.info(f"Running on {model.estimator.description}")
        sources = Worker(model, options, ledger.folder, ledger.tables, display.on_frame).process(jobs)
    with closing(sources):
        for (item, _), source in zip(jobs, sources, strict=True):
            ledger.commit(item, source)
            display.on_source(source)


def _settings(options: Options, model: Model) -> dict[str, Any]:
    """The options, with digests of the files that they name, since those can be replaced under the same name."""
    folder = model.estimator.folder.resolve()
    settings = options.model_dump(mode="json") | {"model": printable(folder.name)}
    settings["model_digest"] = fingerprint(folder / CARD, *sorted(folder.glob("*.safetensors")))[:16]
    if options.boxes:
        files = [options.boxes] if options.boxes.is_file() else sorted(filter(_is_label, options.boxes.rglob("*")))
        settings |= {"boxes": printable(options.boxes.resolve().name), "boxes_digest": fingerprint(*files)[:16]}
    return settings


def _is_label(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".h5", ".json", ".txt", ".xml", ".yaml")
