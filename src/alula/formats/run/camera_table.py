"""A video's camera motion as a table in the run's folder. A fixed camera needs none."""

import csv
import hashlib
from pathlib import Path

import numpy as np

from alula.core.camera_motion import CameraMotion, Step
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.formats.delimited import read_columns
from alula.formats.output import safe_name
from alula.formats.run.record import CAMERA_MOTION, Source
from alula.formats.run.rows import numbers, texts

_TRANSFORM = ("xx", "xy", "x0", "yx", "yy", "y0")
_COLUMNS = ("frame", "step", "shot", *_TRANSFORM)
_STEP_NAMES = [step.name.lower() for step in Step]


def save_camera_motion(motion: CameraMotion, source: Source, outputs: OutputFolder) -> None:
    """Write the table if one is needed, and note it in `source`."""
    source.camera_basis, source.camera_table = motion.basis, None
    if motion.is_fixed:
        return
    digest = hashlib.sha256(source.name.encode(errors="replace")).hexdigest()[:8]  # names repeat in other folders
    source.camera_table = f"{CAMERA_MOTION}/{safe_name(Path(source.name).name)}-{digest}.csv"
    with outputs.write(source.camera_table) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS)
        transforms = motion.transforms.reshape(-1, 6).round(6)
        for frame, step, shot, transform in zip(motion.frames, motion.steps, motion.shots, transforms, strict=True):
            table.writerow([frame, _STEP_NAMES[step], shot, *transform.tolist()])


def load_camera_motion(folder: Path, source: Source) -> CameraMotion:
    import pyarrow as pa

    if source.camera_table is None:
        return CameraMotion.fixed(source.camera_basis)
    path = folder / CAMERA_MOTION / Path(source.camera_table).name
    if not path.is_file():
        raise AlulaError(f"{path}: is missing, and held the camera's motion in {source.name}")
    layout = pa.schema([(name, pa.string() if name == "step" else pa.float64()) for name in _COLUMNS])
    table = pa.Table.from_batches(read_columns(path, layout, _COLUMNS), layout).combine_chunks()
    if not len(table):
        raise AlulaError(f"{path}: has no rows")
    [batch] = table.to_batches()
    values = numbers(batch.select(["frame", "shot", *_TRANSFORM]))
    names = [name.strip().lower() for name in texts(batch["step"])]
    if unknown := set(names) - set(_STEP_NAMES):
        raise AlulaError(f"{path}: the step {min(unknown)!r} is not one of {', '.join(_STEP_NAMES)}")
    if not (np.isfinite(values).all() and (np.diff(values[:, 0]) > 0).all()):
        raise AlulaError(f"{path}: must have a number in every cell, and its frames in order")
    frames, shots = values[:, :2].astype(int).T
    steps = np.array([_STEP_NAMES.index(name) for name in names], np.int8)
    return CameraMotion(frames, values[:, 2:].reshape(-1, 2, 3), steps, shots)
