"""`alula lift` as a function: any file of 2D keypoints in, a run's folder with 3D out."""

import logging
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.camera_motion import CameraMotion
from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.ownership import OutputFolder
from alula.core.poses import ASSUMED_FPS, NO_TRACK, Visibility
from alula.core.skeleton import Skeleton
from alula.core.threads import prefetch
from alula.formats import load_labels
from alula.formats.output import new_folder, require_new
from alula.formats.paths import relative_name
from alula.formats.run import POSES, RECORD, Run, Source, load_run, save_run
from alula.formats.run.camera_table import save_camera_motion
from alula.formats.table import save_table
from alula.lifting import can_lift
from alula.lifting.learning import fit_prior
from alula.lifting.poses import lift_tracks
from alula.lifting.prior import with_prior
from alula.media.sequences import frame_times
from alula.media.sources import is_frame, is_video, matching
from alula.media.video import read_frames
from alula.pipeline.options import Options
from alula.pipeline.stages import warn_of_unknown_motion
from alula.report import write_report
from alula.tracking.background import Background

_FRAMES_AHEAD = 4

log = logging.getLogger(__name__)


def lift_file(
    keypoints: str | Path,
    out: str | Path,
    skeleton: str | Path | Skeleton | None = None,
    method: str = "anatomical",
    fps: float | None = None,
    fixed_camera: bool = False,
) -> Run:
    """Lift the labels or predictions in a file to 3D, and write tables and a report.

    A skeleton without a 3D prior learns one from the file itself. Where that cannot be done, 3D is left empty.
    The camera's motion is measured in each video that is found. Without its video, a camera is assumed to be fixed.

    Args:
        keypoints: A run, or a file or project in any format that Alula reads. A run's corrections are applied.
        out: A new or empty folder.
        skeleton: A skeleton's name or file, or a model, for its 3D prior. Keypoints match by name.
        method: "anatomical", or the Gated-HRNet paper's method, "paper".
        fps: The rate of frames that have no times. It also makes each folder of numbered frames one video.
        fixed_camera: The camera never moves, so no video is read.

    Returns:
        The new run, which `analyze` takes.

    Raises:
        AlulaError: If the file cannot be read or has no keypoints, or `out` already holds something.
    """
    path, folder = Path(keypoints), Path(out)
    fps = Options(fps=fps).fps
    require_new(folder)
    labels = load_labels(path, skeleton, predictions=True)
    if not labels.placed.any():
        raise AlulaError(f"{path}: has no keypoints to lift")
    if fps is not None:
        labels = _timed(_as_videos(labels, fps), fps)
    elif any(image.time is None and is_frame(image) for image in labels.images):
        log.warning(f"{path}: states no frame rate, and no video beside it does. `time` is empty without --fps")
    labels.skeleton = with_prior(labels.skeleton)
    if method == "anatomical" and labels.skeleton.prior is None:
        labels.skeleton = labels.skeleton.model_copy(update={"prior": fit_prior(labels)})
    if can_lift(labels.skeleton, method):
        labels = lift_tracks(labels, method)
        inferred = (labels.visibility == Visibility.UNLABELLED) & np.isfinite(labels.xyz).all(-1)
        labels.visibility[inferred] = Visibility.HIDDEN
    else:
        log.warning(f"{path}: these keypoints cannot give depth, so 3D is left empty")
        labels.xyz = np.full_like(labels.xyz, np.nan)
    beside = path if path.is_dir() else path.parent
    earlier = load_run(beside) if (beside / RECORD).is_file() else None
    sources = _sources(labels, beside, earlier)
    with new_folder(folder):
        save_table(labels, folder / POSES, [sources[image.path].name for image in labels.images])
        _save_cameras(labels, sources, earlier, fixed_camera, OutputFolder(folder))
        settings = {"keypoints": path.name, "method": method, "fps": fps, "fixed_camera": fixed_camera}
        save_run(folder, labels.skeleton, settings, list(sources.values()))
        write_report(folder)
    return load_run(folder)


def _as_videos(labels: Labels, fps: float) -> Labels:
    """The labels with each photo that is a numbered frame as a frame of its folder."""
    folders = {image.path.parent for image in labels.images if not is_frame(image)}
    frames = {
        file: ImageRef(folder, frame, video=folder.name, time=time)
        for folder in folders
        for frame, (file, time) in enumerate(frame_times(folder, fps).items())
    }
    is_numbered = np.array([image.path in frames for image in labels.images], bool)[labels.image_index]
    if not is_numbered.any():
        return labels
    images = [
        replace(frames[image.path], width=image.width, height=image.height) if image.path in frames else image
        for image in labels.images
    ]
    order = sorted(range(len(images)), key=lambda place: (images[place].path, images[place].frame or 0))
    labels = labels.on_images([images[place] for place in order], np.argsort(order)[labels.image_index])
    if not any(labels.track_name):  # numbers within single photos are no identities, unless there is only one animal
        alone = np.bincount(labels.image_index[is_numbered]).max() == 1
        labels.track = np.where(is_numbered, 0 if alone else NO_TRACK, labels.track)
    return labels


def _timed(labels: Labels, fps: float) -> Labels:
    images = [
        replace(image, time=image.frame / fps) if image.time is None and image.frame is not None else image
        for image in labels.images
    ]
    return labels.on_images(images, labels.image_index)


def _save_cameras(
    labels: Labels, sources: dict[Path, Source], earlier: Run | None, fixed_camera: bool, outputs: OutputFolder
) -> None:
    """Store each video's camera motion: as stated, as an earlier run knows it, or from the video."""
    boxes, animals = labels.filled_boxes(), defaultdict[Path, dict[int, np.ndarray]](dict)
    for image, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        if image.frame is not None:
            animals[image.path][image.frame] = rows
    assumed = []
    for path, rows_by_frame in animals.items():
        source = sources[path]
        if fixed_camera:
            camera = CameraMotion.fixed("stated")
        elif earlier and source.camera_basis != "assumed":
            camera = earlier.camera_motion(source.name)
        elif source.kind == "video" and path.exists() and is_video(path):
            first = min(rows_by_frame) if earlier else 0  # a run may have begun later than its video
            camera = _measure_camera(path, source, first, rows_by_frame, boxes)
        else:
            camera = CameraMotion.fixed("assumed")
        save_camera_motion(camera, source, outputs)
        warn_of_unknown_motion(camera, source)
        if camera.basis == "assumed" and source.kind == "video":
            assumed.append(source.name)
    if assumed:
        more = f" and {len(assumed) - 1:,} more" if len(assumed) > 1 else ""
        log.info(f"{assumed[0]}{more}: without the video, the camera is assumed to be fixed")


def _measure_camera(
    video: Path, source: Source, first: int, rows_by_frame: dict[int, np.ndarray], boxes: np.ndarray
) -> CameraMotion:
    """From frame `first` to the last one with poses. A video that does not fit them says nothing of the camera."""
    background, last, animals = Background(source.fps or ASSUMED_FPS), max(rows_by_frame), boxes[:0]
    stated = ImageRef(video, width=source.width, height=source.height)
    log.info(f"{source.name}: measuring the camera's motion. --fixed-camera skips this")
    try:
        with closing(prefetch(read_frames(video, first=first), _FRAMES_AHEAD)) as frames:
            for frame in frames:
                background.step(frame.index, matching(stated, frame.image), animals)
                if frame.index >= last:
                    return background.motion()
                animals = boxes[rows_by_frame[frame.index]] if frame.index in rows_by_frame else animals
        raise AlulaError(f"{video}: ends before frame {last}, which has poses")
    except AlulaError as error:
        log.warning(f"{error}. So the camera's motion is not measured")
        return CameraMotion.fixed("assumed")


def _sources(labels: Labels, folder: Path, run: Run | None) -> dict[Path, Source]:
    """A source for each file. Those of a run keep their names and dates."""
    earlier = {Path(source.path): source for source in run.sources} if run else {}
    images: dict[Path, list[ImageRef]] = defaultdict(list)
    tracks: dict[Path, set[int]] = defaultdict(set)
    has_tracks = labels.has_tracks
    for image, rows in zip(labels.images, labels.rows_by_image(), strict=True):
        images[image.path].append(image)
        tracks[image.path].update(labels.track[rows].tolist() if has_tracks else range(len(rows)))
    sources = {}
    for path, (first, *_) in images.items():
        source = earlier.get(path) or Source(
            name=relative_name(path, folder.absolute()),
            path=str(path.absolute()),
            kind="photo" if first.frame is None else "video",
            width=first.width,
            height=first.height,
        )
        news = {"frames": len(images[path]), "tracks": len(tracks[path]), "fps": source.fps or _rate(images[path])}
        sources[path] = source.model_copy(update=news | {"overlay": None, "overlay_outdated": False})
    return sources


def _rate(frames: list[ImageRef]) -> float | None:
    timed = sorted((image.frame or 0, image.time) for image in frames if image.time is not None)
    if len(timed) < 2 or timed[-1][1] <= timed[0][1]:
        return None
    (first_frame, start), (last_frame, end) = timed[0], timed[-1]
    return (last_frame - first_frame) / (end - start)
