"""`alula shape` as a function: triangulated poses in, a skeleton with its 3D prior out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alula.core.arguments import as_list, as_path
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.core.skeleton import Skeleton
from alula.core.statistics import mean_of_known, spread_evenly
from alula.core.threads import one_blas_thread
from alula.formats.world import WORLD_RECORD, World, load_world
from alula.lifting import lift
from alula.lifting.arrays import has_points, normalise
from alula.lifting.learning import LEAST_POINTS, MOST_POINTS
from alula.lifting.measured import camera_views, largest_distances, prior_from_3d, shape_errors
from alula.multiview.triangulation import error_shown

LEAST_POSES, MOST_POSES = 50, 6000
HELD_OUT = 0.2
"""The share at the end of each recording. Frames from in between would be much like their neighbours."""

_SCORED_VIEWS = 1000


@dataclass(frozen=True)
class LearnedShape:
    """What `learn_shape` found. Errors are mean 3D distances, as shares of the animal's largest extent.

    Attributes:
        path: The skeleton's file, for `lift`.
        skeleton: The same, loaded.
        poses: How many it was learned from.
        held_out: How many of them were kept back for the errors, and only afterwards learned from.
        error: Of one camera with this prior.
        flat_error: Of one camera with every depth at zero.
        extent: The animal's mean extent in the calibration's unit, by which an error becomes a length.
        unit: That unit's name, or "".
    """

    path: Path
    skeleton: Skeleton
    poses: int
    held_out: int
    error: float
    flat_error: float
    extent: float
    unit: str


@dataclass(frozen=True)
class _Poses:
    """Each as one of the cameras saw it."""

    xyz: np.ndarray  # (N, K, 3) in that camera's axes, looking at the animal
    noise: np.ndarray  # (N,) of its 2D keypoints along each axis, in radians
    held_out: np.ndarray  # (N,)


def learn_shape(worlds: str | Path | Sequence[str | Path], out: str | Path, seed: int = 0) -> LearnedShape:
    """Learn an animal's 3D shape from several cameras, and measure how far one camera can be trusted on it.

    The error holds for such poses, from such directions, with each keypoint in sight that was triangulated.

    Args:
        worlds: One or more folders that `alula triangulate` wrote, of the same kind of animal.
        out: The skeleton's `.json` file. An earlier one is replaced, unless edited.
        seed: For the fit's random choices.

    Raises:
        AlulaError: If the poses are fewer than 50, or the skeleton has no left/right pair.
    """
    path, rng = as_path(out, "out"), np.random.default_rng(seed)
    if path.suffix.lower() != ".json":
        raise AlulaError(f"{path}: the skeleton's name must end in .json")
    folder, opened = OutputFolder(path.parent), [load_world(each) for each in as_list(worlds, "worlds")]
    folder.require_free([path.name])
    if not opened:
        raise AlulaError("give at least one folder that `alula triangulate` wrote")
    skeleton, source = opened[0].record.skeleton, opened[0].path
    parts = [_read(world, skeleton, MOST_POSES // len(opened), rng) for world in opened]
    xyz, noise, held_out = (np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0]))
    # Nothing can be learned about a keypoint that is never measured, and a pair stays or goes as one.
    measured = np.isfinite(xyz[~held_out, :, 0]).any(0)
    measured &= measured[skeleton.flip_order]
    part, xyz = skeleton.part(measured) if measured.any() else skeleton, xyz[:, measured]
    usable = has_points(xyz, max(LEAST_POINTS, len(part) // 2)) if measured.any() else np.zeros(len(xyz), bool)
    xyz, noise, held_out = xyz[usable], noise[usable], held_out[usable]
    if len(xyz) < LEAST_POSES or not held_out.any() or not np.isfinite(xyz[~held_out]).any(0).all():
        raise AlulaError(
            f"{source}: it takes {LEAST_POSES} poses with half of the keypoints and at least {LEAST_POINTS}, from all "
            f"through the recording; there are {len(xyz)}"
        )
    if not part.pairs or len(part) > MOST_POINTS:
        raise AlulaError(f"{source}: it takes a measured left/right pair, and at most {MOST_POINTS} keypoints")

    jitter = float(np.median(noise * mean_of_known(xyz[..., 2]) / normalise(xyz)[2].ravel()))

    def learn(shapes: np.ndarray) -> dict[str, object]:
        with one_blas_thread:
            return {"prior": prior_from_3d(part, shapes, jitter, rng).to_dict()}

    scored = spread_evenly(np.flatnonzero(held_out), _SCORED_VIEWS)
    error, flat_error = _score(part.model_copy(update=learn(xyz[~held_out])), xyz[scored], noise[scored], rng)
    skeleton = skeleton.model_copy(update=learn(xyz))
    folder.write_text(path.name, skeleton.model_dump_json())
    extent = float(largest_distances(xyz[scored]).mean())
    return LearnedShape(path, skeleton, len(xyz), int(held_out.sum()), error, flat_error, extent, opened[0].record.unit)


def _read(world: World, skeleton: Skeleton, most: int, rng: np.random.Generator) -> _Poses:
    cameras = world.cameras
    if not cameras:
        raise AlulaError(f"{world.path}: needs the {WORLD_RECORD} that was written beside it, for the cameras")
    if (world.record.skeleton.indices(skeleton.names) < 0).all():
        raise AlulaError(f"{world.path}: has none of the keypoints {', '.join(skeleton.names[:8])}")
    poses, _ = world.sample(most)
    chosen, xyz = rng.integers(len(cameras), size=len(poses)), poses.renamed(skeleton).xyz
    mean_error = np.nan_to_num(mean_of_known((poses.error_px / error_shown(poses.views)).ravel()))
    noise_px = mean_error / np.sqrt(np.pi / 2)  # the standard deviation along each axis
    noise = noise_px / np.array([camera.focal_length for camera in cameras])[chosen]
    held_out = poses.frame > np.quantile(poses.frame, 1 - HELD_OUT)
    return _Poses(camera_views(xyz, cameras)[chosen, np.arange(len(poses))], noise, held_out)


def _score(skeleton: Skeleton, xyz: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The errors of the lifted and of the flat poses, from pictures with perspective and with the measured noise."""
    picture = xyz[..., :2] / xyz[..., 2:] + noise[:, None, None] * rng.normal(size=xyz[..., :2].shape)
    keypoints = picture * mean_of_known(xyz[..., 2])[:, None, None]
    estimates = lift(keypoints, skeleton), np.pad(keypoints, [(0, 0), (0, 0), (0, 1)])
    error, flat_error = (float(mean_of_known(shape_errors(estimate, xyz))) for estimate in estimates)
    return error, flat_error
