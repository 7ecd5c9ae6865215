"""Spreading files over a Ray cluster whose machines see the inputs, the model and the output at the same paths."""

import logging
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.formats.run.record import TABLES, Source
from alula.formats.run.rows import Tables
from alula.formats.run.writer import WORK
from alula.pipeline.model import load
from alula.pipeline.options import Options
from alula.pipeline.stages import Job, Stages

_CORES = 8  # for one file, at most
_IN_FLIGHT = 1000  # files
_load_once = cache(load)


def process_on_ray(
    address: str, jobs: list[Job], options: Options, tables: Tables, outputs: OutputFolder, device: str, compile: bool
) -> Generator[Source, None, None]:
    """As `Stages.process`, with the same order of rows. A file whose worker dies is resumed on another."""
    if address == "local":  # the cluster that Ray would start asks cloud metadata services where it runs
        raise AlulaError("--ray takes the address of a running cluster; without it, Alula uses this whole machine")
    try:
        import ray
    except ImportError:
        raise AlulaError("--ray needs the ray extra: pip install ray") from None
    joined_before = ray.is_initialized()
    try:
        with _without_usage_reports():
            ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise AlulaError(f"{address}: cannot join a Ray cluster there: {error}") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cores = min([_CORES, *(node["CPU"] for node in nodes if node.get("CPU"))])
        gpus = int(device != "cpu" and any(node.get("GPU") for node in nodes))
        # Without `max_calls=0`, Ray would start a new GPU worker, which loads the model again, for each file.
        task = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=5, max_calls=0)(_process)
        submitted = (task.remote(job, options, outputs.path, device, compile) for job in jobs)
        pending = deque(islice(submitted, _IN_FLIGHT))
        for item, _ in jobs:
            try:
                source, part = ray.get(pending.popleft())
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None) or error
                raise AlulaError(f"{item.path}: failed on the cluster: {cause}. The same command resumes") from error
            pending.extend(islice(submitted, 1))
            for name, table in zip(TABLES, tables.files, strict=True):
                with (part / name).open(encoding="utf-8", newline="") as rows:
                    shutil.copyfileobj(rows, table)
            tables.flush(to_disk=source.kind == "video")
            for name in source.files:
                with outputs.write(name) as temporary:
                    (part / name).replace(temporary)
            shutil.rmtree(part)
            yield source
    finally:
        if not joined_before:
            ray.shutdown()


@contextmanager
def _without_usage_reports() -> Iterator[None]:
    """Ray takes this setting only from the environment, which belongs to the caller."""
    name = "RAY_USAGE_STATS_ENABLED"
    before, os.environ[name] = os.environ.get(name), "0"
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def _process(job: Job, options: Options, folder: Path, device: str, compile: bool) -> tuple[Source, Path]:
    """Runs on a worker. Each attempt writes apart, so that a dead one's rows never reach the tables."""
    if not (folder / WORK).is_dir():
        raise AlulaError(f"{folder}: a worker cannot see this folder; put inputs and output on shared storage")
    model = _load_once(options.model, device, options.detector, options.precision, compile=compile)
    part = Path(tempfile.mkdtemp(dir=folder / WORK))
    with Tables(part) as tables:
        [source] = Stages(model, options, folder, tables, OutputFolder(part)).process([job])
    return source, part
