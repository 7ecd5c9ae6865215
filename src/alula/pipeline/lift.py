"""`alula lift` as a function: any file of 2D keypoints in, a run's folder with 3D out."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.poses import State, Visibility
from alula.core.skeleton import Skeleton
from alula.formats import load_labels
from alula.formats.output import require_new
from alula.formats.paths import relative_name
from alula.formats.run import POSES, RECORD, Run, Source, load_run, save_run
from alula.formats.table import save_table
from alula.lifting import can_lift, lift
from alula.lifting.learning import fit_prior
from alula.lifting.prior import with_prior
from alula.report import write_report

ASSUMED_FPS = 30.0  # orders and spaces the frames of files without times; it is not written
_TRUST = np.array([np.nan, 0.7, 1.0, 0.0])  # by `Visibility`
_FILLED_TRUST = 0.5

log = logging.getLogger(__name__)


def lift_file(
    keypoints: str | Path,
    out: str | Path,
    skeleton: str | Path | Skeleton | None = None,
    method: str = "anatomical",
) -> Run:
    """Lift the labels or predictions in a file or project folder, and write tables and a report into a new folder.

    A skeleton without a 3D prior learns one from the file itself. Where that cannot be done, 3D is left empty.
    """
    path, folder = Path(keypoints), Path(out)
    require_new(folder)
    labels = load_labels(path, skeleton, predictions=True)
    if not np.isfinite(labels.keypoints).any():
        raise AlulaError(f"{path}: has no keypoints to lift")
    labels.skeleton = with_prior(labels.skeleton)
    if method == "anatomical" and labels.skeleton.prior is None:
        labels.skeleton = labels.skeleton.model_copy(update={"prior": fit_prior(labels)})
    if can_lift(labels.skeleton, method):
        xyz = lift_labels(labels, method)
    else:
        log.warning(f"{path}: these keypoints cannot give depth, so 3D is left empty")
        xyz = np.full((*labels.visibility.shape, 3), np.nan)
    sources = _sources(labels, path if path.is_dir() else path.parent)
    labels.xyz = xyz
    labels.visibility[(labels.visibility == Visibility.UNLABELLED) & np.isfinite(xyz).all(-1)] = Visibility.HIDDEN
    save_table(labels, folder / POSES, [sources[image.path].name for image in labels.images])
    save_run(folder, labels.skeleton, {"keypoints": path.name, "method": method}, list(sources.values()))
    write_report(folder)
    return load_run(folder)


def lift_labels(labels: Labels, method: str = "anatomical") -> np.ndarray:
    """(N, K, 3) for the N animals. Those that form a track in a video are fitted jointly."""
    confidence = _confidence(labels)
    xyz, single = np.empty((*confidence.shape, 3)), np.ones(len(labels), bool)
    for rows, times in _tracks(labels) if method == "anatomical" else ():
        xyz[rows], single[rows] = lift(labels.keypoints[rows], labels.skeleton, confidence[rows], method, times), False
    xyz[single] = lift(labels.keypoints[single], labels.skeleton, confidence[single], method)
    return xyz


def _confidence(labels: Labels) -> np.ndarray:
    """A model's own confidence, or else what each label's visibility amounts to."""
    confidence = _TRUST[labels.visibility]
    scored = np.isfinite(labels.confidence) & (labels.visibility != Visibility.UNLABELLED)
    confidence = np.where(scored, labels.confidence, confidence)
    return np.where(labels.state == State.FILLED, _FILLED_TRUST, confidence)


def _tracks(labels: Labels) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and times of each track. Animals without an identity form one if no two of them share a frame."""
    groups = defaultdict(list)
    for row, track in enumerate(labels.track):
        image = labels.images[labels.image_index[row]]
        if image.frame is not None:
            groups[image.path, track].append((row, image.frame / ASSUMED_FPS if image.time is None else image.time))
    tracks = [np.array(group).T for group in groups.values()]
    return [(rows.astype(int), times) for rows, times in tracks if 1 < len(times) == len(np.unique(times))]


def _sources(labels: Labels, folder: Path) -> dict[Path, Source]:
    """A source for each file. Those of a run keep their names and dates."""
    earlier = {Path(source.path): source for source in load_run(folder).sources} if (folder / RECORD).is_file() else {}
    sources: dict[Path, Source] = {}
    tracks: dict[Path, set[int]] = defaultdict(set)
    has_tracks = labels.has_tracks
    for image, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        if image.path not in sources:
            kind: Literal["photo", "video"] = "photo" if image.frame is None else "video"
            name, path = relative_name(image.path, folder.absolute()), str(image.path.absolute())
            source = earlier.get(image.path) or Source(
                name=name, path=path, kind=kind, width=image.width, height=image.height
            )
            sources[image.path] = source.model_copy(update={"frames": 0, "overlay": None})
        tracks[image.path].update(labels.track[rows] if has_tracks else range(len(rows)))
        sources[image.path].frames += 1
        sources[image.path].tracks = len(tracks[image.path])
    return sources
