"""Several cameras against aniposelib, and the shape that they teach one. Prints the tables of docs/cameras.md.

aniposelib asks for another build of OpenCV, so install it without its requirements:

    pip install --no-deps aniposelib && pip install numba toml tqdm jax
"""

import argparse
import contextlib
import io
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from lifting import degrade, lift_three_ways
from lifting_data import Motion, as_labels, errors, load_cmu, load_hawk, load_ostrich, look, print_table

from alula.core.camera import Camera
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats.cameras import cameras_as_toml, load_board
from alula.formats.run import POSES, Source, rows, save_run
from alula.lifting import lift
from alula.lifting.arrays import normalise
from alula.lifting.learning import fit_prior
from alula.lifting.measured import prior_from_3d
from alula.media.images import read_image
from alula.multiview.calibration import fit_cameras
from alula.multiview.triangulation import triangulate_points
from alula.pipeline.board_footage import camera_names, group_footage
from alula.pipeline.cameras import corner_array, find_boards
from alula.synthetic.rigs import ring_of_cameras

NOISE_PX, GROSS, GROSS_PX = 1.0, 0.05, (20, 200)
RANSAC_POINTS = 150  # of each clip; aniposelib's RANSAC is too slow for all
SMOOTHING = (1, 4, 10)  # its `scale_smooth`; 4 is the default


def film(xyz: np.ndarray, cameras: list[Camera], rng: np.random.Generator) -> np.ndarray:
    """(C, N, K, 2) pixels with noise and gross errors, by OpenCV's projection."""
    pixels = np.stack(
        [
            cv2.projectPoints(xyz.reshape(-1, 3), cv2.Rodrigues(c.rotation)[0], c.translation, c.matrix, c.distortions)[
                0
            ]
            for c in cameras
        ]
    ).reshape(len(cameras), *xyz.shape[:2], 2)
    shape = pixels.shape[:-1]
    jumps = (rng.random(shape) < GROSS) * rng.uniform(*GROSS_PX, shape) * np.exp(2j * np.pi * rng.random(shape))
    return pixels + rng.normal(0, NOISE_PX, pixels.shape) + np.stack([jumps.real, jumps.imag], axis=-1)


def cameras_around(xyz: np.ndarray) -> list[Camera]:
    """Four, at a distance from which the animal stays well inside each picture."""
    centre = xyz.mean((0, 1))
    return ring_of_cameras(4, 3 * np.linalg.norm(xyz - centre, axis=-1).max(), centre)


def as_peer(cameras: list[Camera]):
    from aniposelib.cameras import CameraGroup

    with TemporaryDirectory() as folder:
        (path := Path(folder) / "cameras.toml").write_text(cameras_as_toml(cameras), encoding="utf-8")
        return CameraGroup.load(path)


def timed(call: Callable[..., np.ndarray], *arguments: object, **options: object) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def peer_modes(group, pixels: np.ndarray, bones: np.ndarray) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each mode's name, points and seconds. RANSAC stops early, and leaves the rest NaN."""
    flat, shape = pixels.reshape(len(pixels), -1, 2), (*pixels.shape[1:3], 3)
    group.triangulate(flat)  # compiles
    linear, linear_s = timed(group.triangulate, flat)
    median, median_s = timed(group.triangulate, flat, fast=True)
    yield "linear", linear.reshape(shape), linear_s
    yield "median of pairs", median.reshape(shape), median_s
    group.triangulate_ransac(flat[:, :2])
    (some, *_), seconds = timed(group.triangulate_ransac, flat[:, :RANSAC_POINTS])
    ransac = np.vstack([some, np.full((len(linear) - len(some), 3), np.nan)])
    yield "RANSAC", ransac.reshape(shape), seconds * len(linear) / len(some)
    group.optim_points(pixels[:, :10], median.reshape(shape)[:10], constraints=bones.tolist())  # compiles
    for name, options in peer_optimisers(bones).items():
        points, seconds = timed(group.optim_points, pixels, median.reshape(shape), **options)
        yield name, points, seconds + median_s


def peer_optimisers(bones: np.ndarray) -> dict[str, dict]:
    modes = {"optimised, defaults": {}}
    for scale in SMOOTHING:
        tuned = {"scale_smooth": scale, "reproj_error_threshold": 2, "n_deriv_smooth": 2}
        modes[f"optimised, smoothing {scale}"] = tuned
        modes[f"optimised, smoothing {scale}, bones"] = tuned | {"constraints": bones.tolist()}
    return modes


def triangulation(data: Path, rng: np.random.Generator) -> None:
    for motion, clips, frames in ((load_hawk(data), 3, 120), (load_ostrich(data), 3, 40)):
        distances, seconds = defaultdict(list), defaultdict(float)
        long = [clip for clip in motion.clips if len(clip.xyz) >= frames]
        for index in rng.choice(len(long), clips, replace=False):
            truth = long[index].xyz[:frames]
            cameras = cameras_around(truth)
            pixels = film(truth, cameras, rng)
            modes = []
            for mode, times in (("Alula", long[index].times[:frames]), ("Alula, not smoothed", None)):
                result, spent = timed(triangulate_points, cameras, pixels, times=times)
                modes.append((mode, result.xyz, spent))
            for mode, xyz, spent in [*modes, *peer_modes(as_peer(cameras), pixels, motion.skeleton.edge_indices)]:
                distances[mode].append(1000 * np.linalg.norm(xyz - truth, axis=-1).ravel())
                seconds[mode] += spent
        found = {mode: np.concatenate(parts) for mode, parts in distances.items()}
        table = {
            mode: [
                np.nanmean(mm),
                *np.nanpercentile(mm, [50, 99]),
                100 * np.isfinite(mm).mean(),
                seconds[mode] / seconds["Alula"],
            ]
            for mode, mm in found.items()
        }
        print_table(
            [motion.skeleton.name, "mean, mm", "median", "99th percentile", "% given", "time over Alula's"], table, 2
        )


def calibration(data: Path, rng: np.random.Generator) -> None:
    """Each tool finds its own corners and calibrates. Both are then scored on each tool's corners, in the same way."""
    from aniposelib.boards import CharucoBoard
    from aniposelib.cameras import CameraGroup

    footage, board = group_footage([data / "cameras/mouse"]), load_board(data / "cameras/mouse/board.toml")
    names = camera_names(footage)
    pictures = [[read_image(photo) for photo in each.photos] for each in footage]
    peer_board = CharucoBoard(board.board_x, board.board_y, board.square_length, board.marker_length, 4, 1000)
    sightings = [find_boards(name, enumerate(own), board) for name, own in zip(names, pictures, strict=True)]
    ours, sizes = corner_array(sightings, board), [each.size for each in sightings]
    detections = [[peer_board.detect_image(picture) for picture in own] for own in pictures]
    theirs = np.array([[peer_board.fill_points(*found)[:, 0] for found in own] for own in detections])

    def calibrate_peer(shots: np.ndarray):
        group = CameraGroup.from_names(names)
        for camera, size in zip(group.cameras, sizes, strict=True):
            camera.set_size(size)
        found = [
            [
                {"framenum": s, "corners": own[s][0].reshape(-1, 1, 2), "ids": own[s][1].reshape(-1, 1)}
                for s in shots
                if len(own[s][0])
            ]
            for own in detections
        ]
        np.random.seed(rng.integers(1000))
        with contextlib.redirect_stdout(io.StringIO()):
            group.calibrate_rows([peer_board.fill_points_rows(own) for own in found], peer_board, verbose=False)
        return group

    def score(group, corners: np.ndarray) -> list[float]:
        flat = corners.reshape(len(corners), -1, 2)
        xyz = group.triangulate(flat)
        grid = xyz.reshape(-1, board.board_y - 1, board.board_x - 1, 3)
        length = np.linalg.norm(grid[:, -1] - grid[:, 0], axis=-1) - (board.board_y - 2) * board.square_length
        return [np.nanmean(np.linalg.norm(group.reprojection_error(xyz, flat), axis=-1)), np.nanmean(np.abs(length))]

    every, table = np.arange(ours.shape[1]), {}
    for label, fitted, scored in (("all shots", every, every), ("held-out shots", every[::2], every[1::2])):
        fit, own_s = timed(fit_cameras, names, sizes, board, ours[:, fitted])
        group, peer_s = timed(calibrate_peer, fitted)
        for tool, cameras, spent in (("Alula", as_peer(fit.cameras), own_s), ("aniposelib", group, peer_s)):
            table[f"{tool}, {label}"] = [
                *score(cameras, ours[:, scored]),
                *score(cameras, theirs[:, scored]),
                spent / own_s,
            ]
    columns = [f"{measure}, {tool}'s corners" for tool in ("Alula", "aniposelib") for measure in ("px", "mm")]
    print_table(["Mouse's boards", *columns, "time over Alula's"], table)


def splits(motion: Motion, by_clip: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Poses to learn from and to score: each third of the clips in turn, or the last fifth of every clip."""
    clips = [clip.xyz for clip in motion.clips]
    if by_clip:
        for fold in range(3):
            yield np.concatenate([xyz for i, xyz in enumerate(clips) if i % 3 != fold]), np.concatenate(clips[fold::3])
    else:
        early, late = zip(*(np.split(xyz, [len(xyz) * 4 // 5]) for xyz in clips), strict=True)
        yield np.concatenate(early), np.concatenate(late)


def shape(data: Path, rng: np.random.Generator) -> None:
    """As in lifting.py, with one prior from 2D views and one from triangulating the same poses."""
    hawk, ostrich, cmu = load_hawk(data), load_ostrich(data), load_cmu(data)
    sets = {
        "Hawk": (hawk, True),
        "Ostrich": (ostrich, True),
        "CMU, other clips": (cmu, True),
        "CMU, later frames": (cmu, False),
    }
    table = {}
    for name, (motion, by_clip) in sets.items():
        found = []
        for known, unseen in splits(motion, by_clip):
            known = known - known.mean(1, keepdims=True)
            in_2d = fit_prior(as_labels(motion.skeleton, look(rng.choice(known, 2000), rng, 2000)[..., :2]))
            known, cameras = rng.permutation(known)[:4000], cameras_around(known)
            measured = look(triangulate_points(cameras, film(known, cameras, rng)).xyz, rng, len(known))
            jitter = NOISE_PX / np.median(normalise(cameras[0].project(known))[2])
            in_3d = prior_from_3d(motion.skeleton, measured, jitter, rng).to_dict()
            body = rng.choice(unseen, 333 if by_clip else 1000)
            truth, columns = look(body, rng, len(body)), []
            for keypoints in (truth[..., :2], degrade(truth, rng)):
                _, (flat, paper, from_2d) = lift_three_ways(
                    motion.skeleton.model_copy(update={"prior": in_2d}), keypoints, body
                )
                from_3d = lift(keypoints, motion.skeleton.model_copy(update={"prior": in_3d}))
                columns.append([np.nanmean(errors(xyz, truth)) for xyz in (flat, paper, from_2d, from_3d)])
            found.append(columns)
        means = np.mean(found, axis=0)
        table[name] = [v for flat, paper, two, three in means for v in (flat, two, three, three / two, three / paper)]
    columns = ["flat", "from 2D", "from 3D", "3D over 2D", "3D over paper"]
    print_table(["Set", *columns, *(f"degraded: {column}" for column in columns)], table)


def write_run(folder: Path, skeleton: Skeleton, pieces: Iterator[np.ndarray], fps: float) -> None:
    folder.mkdir()
    with (folder / POSES).open("w", encoding="utf-8", newline="") as file:
        rows.write_header(file, rows.POSE_COLUMNS)
        start = 0
        for pixels in pieces:
            count, frame = len(pixels), start + np.arange(len(pixels))
            poses = Poses(
                pixels.round(2), np.ones(pixels.shape[:2]), np.full((count, 4), np.nan), skeleton, frame=frame
            )
            source = np.full(count, "video.mp4", object)
            rows.write_poses(file, replace(poses, source=source, time=frame / fps, track=np.zeros(count, int)))
            start += count
    save_run(folder, skeleton, {}, [Source(name="video.mp4", kind="video")])


def memory(data: Path, rng: np.random.Generator) -> None:
    """The whole command in a process of its own, on the hawk's flights one after another at 100 frames a second."""
    hawk, table = load_hawk(data), {}
    flights = np.concatenate([clip.xyz for clip in hawk.clips])
    cameras = cameras_around(flights)
    for minutes in (6, 60):
        with TemporaryDirectory() as name:
            folder, order = Path(name), rng.integers(len(flights) - 6000, size=minutes)
            (folder / "cameras.toml").write_text(cameras_as_toml(cameras), encoding="utf-8")
            for camera in cameras:
                pieces = (film(flights[start : start + 6000], [camera], rng)[0] for start in order)
                write_run(folder / camera.name, hawk.skeleton, pieces, 100)
            code = "import alula, sys; alula.triangulate(sys.argv[1:], 'cameras.toml', 'out'); "
            code += "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
            command = [sys.executable, "-c", code, *(camera.name for camera in cameras)]
            peak, seconds = timed(subprocess.check_output, command, cwd=folder)
            table[f"{minutes} minutes"] = [int(peak) / 1000, seconds]
    print_table(["Four cameras", "peak MB", "seconds"], table, 0)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calibration, triangulation, shape, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all but the last")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seed", type=int, default=7)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # aniposelib's compiler has many
    for part in arguments.parts or list(parts)[:-1]:
        parts[part](arguments.data, np.random.default_rng(arguments.seed))
