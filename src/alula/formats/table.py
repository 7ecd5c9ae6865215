"""The long table as a label format. Boxes and images without animals are in a frames table beside it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.core.labels import ImageRef, Labels
from alula.core.poses import NO_TRACK, PlacedBy, Poses
from alula.core.skeleton import Skeleton, skeleton_for
from alula.formats.assemble import assemble
from alula.formats.delimited import is_parquet
from alula.formats.paths import locate, relative_name, usual_folders
from alula.formats.run import RECORD, Run, Source, load_run, rows
from alula.formats.run.reading import gather, read_table, read_whole
from alula.formats.run.record import is_run_output
from alula.formats.run.rows import ANIMAL_COLUMNS, FRAME_COLUMNS, POSE_COLUMNS, REVIEW_COLUMNS
from alula.media.anamorphic import on_shown_pixels
from alula.media.sources import IMAGE_SUFFIXES, is_video


def frames_beside(path: Path) -> Path:
    """`frames.csv` for `poses.csv`, and `NAME.frames.csv` for any other name."""
    return path.with_stem("frames" if path.stem == "poses" else f"{path.stem}.frames")


def load_table(path: str | Path, skeleton: Skeleton | None = None) -> Labels:
    """The poses of a table, on its images. The rows may be in any order.

    The table of a run comes with that run's corrections.
    """
    path = Path(path)
    run = _run_around(path)
    is_runs_own = run is not None and path.stem == "poses"
    animals = _read_poses(path, run.skeleton if run else None, skeleton)
    found = pd.DataFrame({name: getattr(animals, name) for name in rows.KEY_COLUMNS})
    frames = found.assign(**dict.fromkeys(ANIMAL_COLUMNS, np.nan))
    if frames_beside(path).is_file():
        frames = read_table(frames_beside(path), FRAME_COLUMNS).fillna({"frame": 0, "track": -1})
    shots = pd.concat([frames, found])[["source", "frame", "time"]].drop_duplicates(["source", "frame"])
    sources = {source.name: source for source in run.sources} if run else {}
    images = _images(shots, sources, path)
    key = ["source", "frame", "track", "repeat"]
    found, frames = (table.assign(repeat=table.groupby(key[:3]).cumcount()) for table in (found, frames))
    values = found.merge(frames, "left", key)[list(ANIMAL_COLUMNS)].to_numpy(float, copy=True)
    animals = replace(animals, **rows.animal_fields(values))
    corrections = run.corrections if is_runs_own and run else None
    added = corrections.added(animals.skeleton) if corrections else Poses.empty(animals.skeleton)
    animals = Poses.concatenate([animals, added])
    shown_in = pd.MultiIndex.from_arrays([animals.source, animals.frame])
    index = pd.MultiIndex.from_frame(shots[["source", "frame"]]).get_indexer(shown_in)
    labels = assemble(animals.skeleton, images, index, **animals.columns())
    if len(added):
        labels = labels.select(np.argsort(index, kind="stable"))
    if corrections:
        labels = corrections.apply(labels)
    return on_shown_pixels(labels, unsized_are_stored=False)


def save_table(labels: Labels, path: str | Path, names: Sequence[str] | None = None) -> None:
    """Write CSV or, by the suffix, Parquet. `names` has each image's source; by default, its path from the table.

    A table in a run's folder names that run's sources as its other tables do, so that they can be joined.
    """
    path = Path(path)
    if names is None:
        run = _run_around(path)
        known = {Path(source.path): source.name for source in (run.sources if run else ())}
        names = [known.get(image.path) or relative_name(image.path, path.absolute().parent) for image in labels.images]
    source = np.array(names, dtype=object)
    frame = np.array([image.frame or 0 for image in labels.images], dtype=int)
    time = np.array([image.time for image in labels.images], dtype=float)
    index, track = labels.image_index, labels.track
    if not labels.has_tracks:  # animals in a photo are numbered; in a video, numbers would claim identities
        still = np.array([image.frame is None for image in labels.images], dtype=bool)[index]
        track = np.where(still, pd.Series(index).groupby(index).cumcount(), NO_TRACK)
    poses = replace(labels, source=source[index], frame=frame[index], time=time[index], track=track)
    # The usual columns cannot tell a person's point from a model's once both have a confidence.
    reviewed = any(labels.track_name) or ((labels.placed_by == PlacedBy.PERSON) & (labels.confidence >= 0)).any()

    def write_poses(file: TextIO) -> None:
        order = np.argsort(index, kind="stable")
        for piece in np.array_split(order, len(order) // 1000 + 1):
            rows.write_poses(file, poses.select(piece), reviewed)

    def write_frames(file: TextIO) -> None:
        empty = np.setdiff1d(np.arange(len(labels.images)), index)
        image = np.concatenate([index, empty])
        order = np.argsort(image, kind="stable")
        tracks = np.concatenate([track, np.full(len(empty), NO_TRACK)])
        boxes, certainty = (
            np.vstack([values, np.full((len(empty), values.shape[1]), np.nan)])[order]
            for values in (labels.boxes, rows.certainties(labels))
        )
        image = image[order]
        rows.write_frames(file, source[image], frame[image], time[image], tracks[order], boxes, certainty)

    _save(frames_beside(path), FRAME_COLUMNS, write_frames)
    _save(path, POSE_COLUMNS + REVIEW_COLUMNS if reviewed else POSE_COLUMNS, write_poses)


def _run_around(table: Path) -> Run | None:
    return load_run(table.parent) if is_run_output(table.with_name(RECORD)) else None


def _read_poses(path: Path, own: Skeleton | None, wanted: Skeleton | None) -> Poses:
    batch = read_whole(path, POSE_COLUMNS + REVIEW_COLUMNS)
    keys = pd.DataFrame(rows.numbers(batch.select(["frame", "track"])), columns=["frame", "track"]).fillna(-1)
    keys["source"] = rows.texts(batch["source"])
    keys["keypoint"] = pd.Series(rows.texts(batch["keypoint"], not is_parquet(path)), dtype=str).str.strip()
    if (keys[["source", "keypoint"]] == "").any(axis=None):
        raise AlulaError(f"{path}: has a row without a source or a keypoint")
    codes, names = pd.factorize(keys["keypoint"])
    if not len(names) and own is None and wanted is None:
        raise AlulaError(f"{path}: has no rows below its header")
    matches = (s for s in (own, wanted) if s is not None and (s.indices(names) >= 0).all())
    skeleton = next(matches, None) or skeleton_for(list(names), path)
    keys["repeat"] = keys.groupby(list(keys.columns), sort=False).cumcount()
    if len(twice := keys[(keys["repeat"] > 0) & (keys["track"] >= 0)]):
        row = twice.iloc[0]
        raise AlulaError(f"{path}: {row.source}, frame {row.frame:g}, track {row.track:g} has {row.keypoint} twice")
    animal = keys.groupby(["source", "frame", "track", "repeat"], sort=False).ngroup().to_numpy()
    alike = names[names.str.normalize("NFKC").str.casefold().duplicated(keep=False)]
    if len(alike) and len(keys) < (animal.max() + 1) * len(names):
        raise AlulaError(f"{path}: spells one keypoint in several ways: {', '.join(map(ascii, alike))}")
    return gather(batch, animal, skeleton.indices(names)[codes], skeleton, path)


def _images(shots: pd.DataFrame, sources: dict[str, Source], path: Path) -> list[ImageRef]:
    names = list(shots["source"].unique())
    known = [sources.get(name) or Source(name=name) for name in names]
    paths = locate([source.path or source.name for source in known], usual_folders(path))
    files = dict(zip(names, zip(known, paths, strict=True), strict=True))
    images = []
    for name, frame, time in shots.itertuples(index=False):
        source, file = files[name]
        is_photo = not frame and source.kind == "photo" and file.suffix.lower() in IMAGE_SUFFIXES and not is_video(file)
        number = None if is_photo else int(frame)
        video = None if number is None else name
        time = None if np.isnan(time) else time
        images.append(ImageRef(file, number, source.width, source.height, video=video, time=time))
    return images


def _save(path: Path, columns: Sequence[str], write: Callable[[TextIO], None]) -> None:
    with atomic_write(path) as temporary:
        with temporary.open("w", encoding="utf-8", newline="") as file:
            rows.write_header(file, columns)
            write(file)
        if is_parquet(path):
            text = temporary.rename(temporary.with_suffix(".csv"))
            try:
                rows.csv_to_parquet(text, temporary, columns)
            finally:
                text.unlink()
