"""`alula triangulate` as a function: each camera's 2D keypoints in, `world.csv` and a report out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from alula.core.arguments import as_list, as_path
from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder, staged
from alula.core.progress import Progress
from alula.core.skeleton import Skeleton, load_skeleton
from alula.core.threads import one_blas_thread
from alula.core.world import WorldPoses, world_poses
from alula.formats.cameras import Rig, camera_fields, load_cameras, require_camera_count
from alula.formats.dlt import load_dlt
from alula.formats.run import RECORD
from alula.formats.run.outputs import analysis_outputs, remove_analysis
from alula.formats.run.record import ANALYSIS
from alula.formats.world import WORLD, WORLD_RECORD, CameraRecord, World, WorldRecord, load_world, write_world
from alula.multiview.agreement import find_faults
from alula.multiview.identities import Identities
from alula.multiview.matching import match_animals
from alula.multiview.smoothing import smooth_paths
from alula.multiview.triangulation import Triangulation, error_limit, noise_of, triangulate_poses
from alula.multiview.views import View
from alula.pipeline.camera_inputs import CameraInput, InputReader, assign_cameras
from alula.pipeline.camera_survey import Survey, TriangulationSettings, survey, survey_dlt
from alula.report import REPORT
from alula.report.world import world_page

_FRAMES_AT_ONCE = 1024
_COMPARISONS_AT_ONCE = 2_000_000  # of a keypoint in one view with one in another

log = logging.getLogger(__name__)


def triangulate(
    inputs: Sequence[str | Path],
    cameras: str | Path,
    out: str | Path,
    settings: TriangulationSettings | None = None,
    skeleton: str | Path | Skeleton | None = None,
) -> World:
    """Measure keypoints in 3D, in the calibration's unit, from two or more cameras.

    Frames are matched by time, and animals across views. A camera that the others contradict is named and left out.

    Args:
        inputs: For each camera a run or a table of predictions, with the camera's name in its file's or folder's name.
            One run may hold every camera's video. Frames and times are those of the first.
        cameras: Anipose's TOML file, or a table of DLT coefficients.
        out: The folder for `world.csv`, `world.json` and `report.html`. Earlier ones are replaced, unless edited.
        settings: Limits, offsets and the frame rate.
        skeleton: A skeleton's name or file, or a model, for its bones and pairs. By default the first input's.

    Returns:
        The results, from which the poses load.

    Raises:
        AlulaError: If an input cannot be read or has no camera, no two cameras agree, or a user's file is in the way.
    """
    settings, calibration, folder = settings or TriangulationSettings(), as_path(cameras, "cameras"), OutputFolder(out)
    if (folder.path / RECORD).exists():
        raise AlulaError(f"{out}: holds a run of one camera; choose another folder")
    folder.require_free([WORLD, WORLD_RECORD, REPORT])
    is_dlt = calibration.suffix.lower() != ".toml"
    rig = Rig(load_dlt(calibration)) if is_dlt else load_cameras(calibration)
    with staged(folder, last=WORLD_RECORD) as aside, TemporaryDirectory(dir=aside) as scratch, one_blas_thread:
        reader = InputReader(Path(scratch), None if skeleton is None else load_skeleton(skeleton), settings.fps)
        opened = [each for path in as_list(inputs, "inputs") for each in reader.read(Path(path))]
        require_camera_count(len(opened), "the inputs")
        assert reader.skeleton is not None
        chosen = [rig.cameras[place] for place in assign_cameras(opened, [each.name for each in rig.cameras], is_dlt)]
        _check(opened, chosen, settings)
        if is_dlt:
            found = survey_dlt(calibration, chosen, opened, reader.skeleton, settings)
        else:
            found = survey(chosen, [each.view for each in opened], reader.skeleton, settings)
        record = _write_table(aside / WORLD, found, opened, reader.skeleton, settings)
        record.unit = settings.unit or rig.unit
        (aside / WORLD_RECORD).write_text(record.model_dump_json(), encoding="utf-8")
        (aside / REPORT).write_text(world_page(load_world(aside), folder.path.absolute().name), encoding="utf-8")
    remove_analysis(analysis_outputs(folder.path / ANALYSIS))  # it was of the table before
    return load_world(folder.path)


def _check(inputs: Sequence[CameraInput], cameras: Sequence[Camera], settings: TriangulationSettings) -> None:
    if unknown := set(settings.offsets) - {camera.name for camera in cameras}:
        raise AlulaError(f"--offset names {min(unknown)}, but the cameras are {', '.join(c.name for c in cameras)}")
    for each, camera in zip(inputs, cameras, strict=True):
        if each.size and camera.size and each.size != camera.size:
            filmed, calibrated = ("x".join(map(str, size)) for size in (each.size, camera.size))
            raise AlulaError(f"{each.label}: was filmed at {filmed}, but {camera.name} was calibrated at {calibrated}")
    if untimed := [each.label for each in inputs if not each.view.timed]:
        if len(untimed) < len(inputs) or settings.offsets:
            raise AlulaError(f"{untimed[0]}: states no frame rate, and no video beside it does. Give --fps")
        log.warning("The inputs state no frame rate, so all are taken to have the same. `time` is empty without --fps")


def _write_table(
    path: Path, found: Survey, inputs: Sequence[CameraInput], skeleton: Skeleton, settings: TriangulationSettings
) -> WorldRecord:
    faults = find_faults(found.cameras, found.checks, settings.max_error_px)
    for index, error in faults.items():
        gap = f"lie {error:.0f} px from" if np.isfinite(error) else "face away from"
        log.warning(
            f"{found.cameras[index].name} is left out: its keypoints {gap} where the other cameras put them. It has "
            "moved, is wrongly calibrated or shows another recording; calibrate it again"
        )
    kept = [index for index in range(len(inputs)) if index not in faults]
    cameras, offsets = [found.cameras[index] for index in kept], found.offsets - found.offsets[kept[0]]
    limit = settings.max_error_px
    if limit is None:
        loose = max(check.allowed_px for check in found.checks)
        matches = match_animals(cameras, [found.sample[index] for index in kept], skeleton.flip_order, loose)
        limit = error_limit(cameras, matches.pixels.reshape(len(kept), -1, 2))
    tally = _Tally()
    views = [inputs[index].view for index in kept]
    write_world(path, _poses(cameras, views, offsets[kept], skeleton, limit, settings.smooth, tally))
    if not tally.poses:
        raise AlulaError(f"no two cameras agree on any keypoint to within {limit:.3g} px; see --max-error")
    fates = {index: tally.of_camera(place) for place, index in enumerate(kept)}
    fates |= {index: {"left_out": True, "error_px": gap if gap < np.inf else None} for index, gap in faults.items()}
    return WorldRecord(
        skeleton=skeleton,
        cameras=[
            CameraRecord(**camera_fields(camera), input=each.label, offset_s=offsets[index], **fates[index])
            for index, (camera, each) in enumerate(zip(found.cameras, inputs, strict=True))
        ],
        max_error_px=limit,
        poses=tally.poses,
        tracks=tally.tracks,
        placed=tally.placed / (tally.poses * len(skeleton)),
        timed=inputs[0].view.timed,
    )


@dataclass
class _Tally:
    poses: int = 0
    tracks: int = 0
    placed: int = 0
    by_camera: np.ndarray = field(default_factory=lambda: np.zeros((3, 1)))  # keypoints offered, agreed; summed error

    def add(self, poses: WorldPoses, pixels: np.ndarray, result: Triangulation) -> None:
        self.poses += len(poses)
        self.tracks = max(self.tracks, int(poses.track.max()) + 1)
        self.placed += int((poses.views > 0).sum())
        seen = np.isfinite(pixels[..., 0])
        terms = [seen & (seen.sum(0) > 1), np.isfinite(result.errors), result.errors]
        self.by_camera = self.by_camera + np.nansum(terms, axis=(2, 3))

    def of_camera(self, place: int) -> dict[str, Any]:
        offered, agreed, error = self.by_camera[:, place]
        return {"agreed": agreed / max(offered, 1), "error_px": error / agreed if agreed else None}


def _poses(
    cameras: list[Camera],
    views: list[View],
    offsets: np.ndarray,
    skeleton: Skeleton,
    limit: float,
    smooth: bool,
    tally: _Tally,
) -> Iterator[WorldPoses]:
    """Each stage in turn, on a stretch of frames at a time."""
    clock, identities = views[0], Identities()
    crowd = sum(view.most_animals for view in views)
    count = int(np.clip(_COMPARISONS_AT_ONCE // (crowd**2 * len(skeleton)), 16, _FRAMES_AT_ONCE))
    stretches = _stretches(views, offsets, count)
    with Progress() as progress:
        for done, stretch in enumerate(stretches):
            progress.update("Triangulating", done, len(stretches))
            frames = stretch * count + np.arange(count)
            times = clock.times_of(frames)
            sightings = [view.at(times - offset) for view, offset in zip(views, offsets, strict=True)]
            matches = match_animals(cameras, sightings, skeleton.flip_order, limit)
            result = triangulate_poses(cameras, matches.pixels, matches.weights, skeleton.pair_indices, limit)
            if not (placed := result.views.any(1)).any():
                continue
            instant, xyz = matches.instant[placed], result.xyz[placed]
            track = identities.assign(times[instant], xyz, matches.track[:, placed])
            if smooth:
                xyz = smooth_paths(times[instant], track, xyz, noise_of(cameras, result)[placed])
            poses = world_poses(
                skeleton,
                xyz,
                frame=frames[instant],
                time=times[instant] if clock.timed else np.full(len(instant), np.nan),
                track=track,
                error_px=result.error_px[placed],
                views=result.views[placed],
            )
            tally.add(poses, matches.pixels, result)
            yield poses.select(np.lexsort((poses.track, poses.frame)))


def _stretches(views: list[View], offsets: np.ndarray, count: int) -> np.ndarray:
    """The numbers of the runs of `count` frames of the first view in which another one sees an animal."""
    clock = views[0]
    times = np.concatenate([view.times + offset for view, offset in zip(views[1:], offsets[1:], strict=True)])
    beyond = times - times.clip(clock.times[0], clock.times[-1])
    frames = np.interp(times, clock.times, clock.frames) + beyond / clock.interval
    if frames.min() <= -1:
        log.info(
            f"The table starts with the first input, so {-frames.min():,.0f} earlier frames of others are not used"
        )
    stretches = np.union1d(np.floor(frames) // count, np.ceil(frames) // count).astype(int)
    return np.asarray(stretches[stretches >= 0])
