"""`alula predict` as a function: photos and videos in, a run's folder out."""

import errno
import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alula.core.arguments import as_list, as_path
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.core.progress import Progress
from alula.core.skeleton import CARD
from alula.detection.given_boxes import GivenBoxes, load_boxes
from alula.formats.run import Run, load_run
from alula.formats.run.outputs import overlay_name
from alula.formats.run.record import CORRECTIONS, PARQUET, POSES, RECORD, Record, Source, is_run_output
from alula.formats.run.rows import Tables
from alula.formats.run.writer import RunWriter, locked
from alula.lifting import can_lift
from alula.media.discovery import Input, describe_files, find_footage, printable
from alula.media.sources import is_video
from alula.pipeline.model import Model, load
from alula.pipeline.options import Options
from alula.pipeline.stages import Job, OnFrame, Stages
from alula.report import require_free_report, write_report
from alula.runtime.cache import fingerprint

_LABEL_SUFFIXES = (".csv", ".h5", ".json", ".txt", ".xml", ".yaml")
_MAX_PASSED_OVER = 1000  # names kept in the run's record

_Sources = Generator[Source, None, None]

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
    """Find keypoints, tracks and 3D in photos and videos, and write the tables, overlays and report.

    If `out` holds a run with the same options, it goes on: new files are added, and changed ones are read again.

    Args:
        inputs: Photos, videos, and folders of them at any depth.
        out: The folder to write.
        options: The model, and everything else that affects the results.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        compile: On a GPU, spend a minute or two on faster kernels.
        parquet: Also write both tables as Parquet.
        overwrite: Discard the run that `out` holds. Anything that a person edited is set aside instead.
        ray: The address of a Ray cluster to spread the files over.
        progress: Show how far it is.

    Returns:
        The run. Files that could not be read to their end are in its `failed`.

    Raises:
        AlulaError: If there is no input, or if `out` holds another run or a user's file that would be replaced.
    """
    if not isinstance(options := Options() if options is None else options, Options):
        raise AlulaError(f"options must be an alula.Options, not {type(options).__name__}")
    folder = as_path(out, "out").absolute()
    footage = find_footage(as_list(inputs, "inputs"), sequences=options.fps is not None, ignore=is_run_output)
    model = load(options.model, "cpu" if ray else device, options.detector, options.precision, compile=compile)
    files = [item.path for item in footage.inputs]
    boxes = load_boxes(options.boxes, files, model.skeleton) if options.boxes else None
    record = _record(options, model, footage.passed_over)  # fetches the detector, before anything is touched
    _warn_of_gaps(options, model, footage.inputs, footage.passed_over, boxes)
    require_free_report(folder)
    if not (folder / RECORD).exists():
        _require_free(OutputFolder(folder), footage.inputs, options, parquet)

    def process(jobs: list[Job], tables: Tables, outputs: OutputFolder, on_frame: OnFrame) -> _Sources:
        if ray:
            from alula.pipeline.cluster import process_on_ray

            remote = options.model_copy(update={"model": model.estimator.folder.absolute()})
            return process_on_ray(ray, jobs, remote, tables, outputs, device, compile)
        log.info(f"Running on {model.estimator.description}")
        return Stages(model, options, folder, tables, outputs, on_frame).process(jobs)

    with _resumable_after_a_full_disk(out):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            writer = RunWriter(folder, record, Options().model_dump(mode="json"), overwrite)
            parquet = parquet or writer.outputs.owns(PARQUET[0])
            todo = writer.plan(footage.inputs)
            if len(todo) < len(footage.inputs):
                log.info(f"{len(footage.inputs) - len(todo)} of {len(footage.inputs)} files are already in {out}")
            _require_free(writer.outputs, todo, options, parquet)
            changed = _run(todo, boxes, writer, process, progress)
            if changed:  # such as copies that finished meanwhile
                _run(writer.plan(changed), boxes, writer, process, progress)
            writer.finish(parquet)
            write_report(folder)
    return load_run(folder)


def _run(
    inputs: list[Input],
    boxes: dict[Path, GivenBoxes] | None,
    writer: RunWriter,
    process: Callable[[list[Job], Tables, OutputFolder, OnFrame], _Sources],
    show_progress: bool,
) -> list[Input]:
    """Add each input to the run. Returns those that have changed since they were opened."""
    if not inputs:
        return []
    jobs = [Job(item, None if boxes is None else boxes.get(item.path, GivenBoxes())) for item in inputs]
    stamps = []
    # Bytes tell the time left better than a count does, where photos and videos are mixed.
    bytes_done, bytes_in_all = 0, sum(item.stamp().size for item in inputs) or 1

    def on_frame(name: str, done: int, expected: int | None) -> None:
        progress.update(name, done, expected, "frames")

    with (
        Progress(show_progress) as progress,
        Tables(writer.folder) as tables,
        closing(process(jobs, tables, writer.outputs, on_frame)) as sources,
    ):
        progress.update("All files", 0, bytes_in_all)
        for item, source in zip(inputs, sources, strict=True):
            if source.kind == "video" and not source.error and source.stamp != item.stamp():
                source.error = f"{source.path}: was still being written. Run the same command once it is whole"
            writer.commit(source)
            stamps.append(source.stamp)
            progress.finish(source.name)
            bytes_done += source.stamp[0]
            progress.update("All files", min(bytes_done, bytes_in_all), bytes_in_all)
            if source.fps:
                log.info(f"{source.name}: {source.frames} frames at {source.fps:.5g} a second. Tracks: {source.tracks}")
    return [item for item, stamp in zip(inputs, stamps, strict=True) if item.stamp() != stamp]


def _record(options: Options, model: Model, passed_over: list[str]) -> Record:
    """What runs, with digests of the files that the options name, since those can be replaced under the same name."""
    folder = model.estimator.folder.resolve()
    settings = options.model_dump(mode="json") | {
        "model": printable(folder.name),
        "model_digest": fingerprint(folder / CARD, *sorted(folder.glob("*.safetensors")))[:16],
        "device": model.estimator.device,
        "precision": model.estimator.precision,
    }
    if options.needs_detector:
        detector = dict(model.detector().provenance)
        settings["detector"] = detector.pop("name")
        settings |= {f"detector_{name}": value for name, value in detector.items()}
    if options.boxes:
        settings |= {"boxes": printable(options.boxes.resolve().name), "boxes_digest": _labels_digest(options.boxes)}
    requested = {"precision": options.precision, "detector": options.detector}
    return Record(
        settings=settings, requested=requested, passed_over=passed_over[:_MAX_PASSED_OVER], skeleton=model.skeleton
    )


def _labels_digest(path: Path) -> str:
    files = [path] if path.is_file() else sorted(f for f in path.rglob("*") if f.suffix.lower() in _LABEL_SUFFIXES)
    corrections = [file.with_name(CORRECTIONS) for file in files if file.name == POSES]
    return fingerprint(*files, *filter(Path.is_file, corrections))[:16]


def _warn_of_gaps(
    options: Options, model: Model, inputs: list[Input], passed_over: list[str], boxes: dict[Path, GivenBoxes] | None
) -> None:
    if passed_over:
        log.warning(f"Besides the photos and videos, Alula passed over {describe_files(passed_over)}")
    if boxes is not None and (unboxed := [item.name for item in inputs if item.path not in boxes]):
        log.warning(f"{options.boxes} has no boxes for {len(unboxed):,} files, such as {unboxed[0]}. They get no poses")
    if options.lift and not can_lift(model.skeleton, options.method):
        log.warning(f"3D is left empty: this model's skeleton lacks what the {options.method} method needs")


def _require_free(outputs: OutputFolder, inputs: list[Input], options: Options, parquet: bool) -> None:
    """Refuse before the work, rather than at the file that is in the way."""
    outputs.require_free(PARQUET if parquet else ())
    outputs.require_free(overlay_name(item, is_video(item.path)) for item in inputs if options.render)


@contextmanager
def _resumable_after_a_full_disk(out: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise AlulaError(f"{out}: {error.strerror}. Make room and run the same command to resume") from error
