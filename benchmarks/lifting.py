"""3D error of flat, `paper` and `anatomical` on motion capture and posed birds. Prints the tables of docs/3d.md."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lifting_data import (
    PROXIES,
    Clip,
    Motion,
    as_labels,
    errors,
    extents,
    load_cmu,
    load_hawk,
    load_ostrich,
    look,
    print_table,
    proxy_metrics,
)
from lifting_rigs import pose_rendered, pose_rig

from alula.core.skeleton import Skeleton
from alula.lifting import lift
from alula.lifting.joints import bone_lengths, find_bones
from alula.lifting.learning import fit_prior
from alula.lifting.paper import Energy, guess_missing

NOISE, MISSING = 0.01, 0.15  # a share of the animal's extent, and of its keypoints
POSES, TRACKS, FRAMES = 1000, 60, 100


def learned(motion: Motion, rng: np.random.Generator) -> Iterator[Motion]:
    """Each third of the clips, with a prior learned from 2D views of the other two."""
    for fold in range(3):
        others = np.concatenate([clip.xyz for index, clip in enumerate(motion.clips) if index % 3 != fold])
        views = look(rng.choice(others, 2000), rng, 2000)
        prior = fit_prior(as_labels(motion.skeleton, views[..., :2]))
        yield Motion(motion.skeleton.model_copy(update={"prior": prior}), motion.clips[fold::3])


def sets(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, list[Motion], float]]:
    """Each set's name, its folds, and how far its cameras are off level."""
    yield "Hawk", [*learned(load_hawk(data), rng)], 30
    yield "Ostrich", [*learned(load_ostrich(data), rng)], 30
    yield "CMU, `lsp` prior", [load_cmu(data)], 30
    yield "CMU, other two clips", [*learned(load_cmu(data), rng)], 30
    yield "Perched rig", [pose_rig(data, False, 100, rng)], 30
    yield "Flying rig", [pose_rig(data, True, 100, rng)], 30
    yield "Rendered birds", [pose_rendered("bird", 500, rng)], 30
    yield "Rendered, `animal-kingdom`", [pose_rendered("animal-kingdom", 500, rng)], 30
    yield "Rendered songbirds, 14 points", [pose_rendered("bird", 500, rng, songbirds=True)], 75


def degrade(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    keypoints = truth[..., :2] + rng.normal(size=truth[..., :2].shape) * NOISE * extents(truth)[:, None, None]
    missing = rng.random(truth.shape[:2]) < MISSING
    return np.where(missing[..., None], np.nan, keypoints)


def lift_three_ways(skeleton: Skeleton, keypoints: np.ndarray, body: np.ndarray) -> tuple[Energy, list[np.ndarray]]:
    """Flat, `paper` and `anatomical`, over the keypoints that `body` has. The first two get its true proportions."""
    known = np.isfinite(body[0, :, 0])
    anatomical = lift(keypoints, skeleton)[:, known]
    part = skeleton.part(known)
    body, keypoints = body[:, known], keypoints[:, known]
    bones = find_bones(part, np.linalg.norm(body[:, :, None] - body[:, None], axis=-1).mean(0))
    energy = Energy(part, bones, bone_lengths(body, bones).mean(0))
    shape = body[np.argsort(extents(body))[len(body) // 2]]
    start = guess_missing((shape - shape.mean(0)) / shape.std(0).max(), keypoints)
    flat = np.pad(start, [(0, 0), (0, 0), (0, 1)])
    return energy, [flat, energy.minimise(start, np.isfinite(keypoints[..., 0])), anatomical]


def score_poses(folds: list[Motion], elevation: float, rng: np.random.Generator) -> tuple[list[float], list[float]]:
    """The errors of flat, paper and anatomical, and the last over the second: on exact points, then on degraded ones.

    Also the proxy metrics of the three on exact points.
    """
    found, proxies = defaultdict(list), []
    total = sum(len(clip.xyz) for motion in folds for clip in motion.clips)
    for motion in folds:
        body = np.concatenate([clip.xyz for clip in motion.clips])
        body = rng.choice(body, POSES * len(body) // total)
        truth = look(body, rng, len(body), elevation)
        for column, keypoints in enumerate([truth[..., :2], degrade(truth, rng)]):
            energy, estimates = lift_three_ways(motion.skeleton, keypoints, body)
            known = truth[:, np.isfinite(truth[0, :, 0])]
            found[column].append(np.stack([errors(estimate, known) for estimate in estimates]))
            if column == 0:
                size = np.full(len(known), extents(known).mean())
                proxies.append(
                    [
                        proxy_metrics(xyz, known[..., :2], size, energy.bones, energy.pairs, energy.root)
                        for xyz in estimates
                    ]
                )
    means = [np.nanmean(np.concatenate(parts, axis=1), axis=1) for parts in found.values()]
    return [value for mean in means for value in (*mean, mean[2] / mean[1])], np.mean(
        proxies, axis=0
    ).T.ravel().tolist()


def score_tracks(folds: list[Motion], rng: np.random.Generator) -> list[float]:
    """Single frames, then whole tracks, from one still camera for each: on exact points, then on degraded ones."""
    clips: list[tuple[Skeleton, Clip]] = [(motion.skeleton, clip) for motion in folds for clip in motion.clips]
    found = []
    for index in np.resize(rng.permutation(len(clips)), TRACKS):
        skeleton, clip = clips[index]
        start = rng.integers(max(len(clip.xyz) - FRAMES, 0) + 1)
        truth, times = look(clip.xyz[start : start + FRAMES], rng, 1), clip.times[start : start + FRAMES]
        inputs = truth[..., :2], degrade(truth, rng)
        found.append([errors(lift(points, skeleton, times=t), truth) for points in inputs for t in (None, times)])
    return np.nanmean(np.concatenate(found, axis=1), axis=1).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    rng = np.random.default_rng(7)
    poses, proxies, tracks = {}, {}, {}
    for name, folds, elevation in sets(parser.parse_args().data, rng):
        poses[name], proxies[name] = score_poses(folds, elevation, rng)
        if len(folds[0].clips[0].xyz) > 1:
            tracks[name] = score_tracks(folds, rng)
    methods = ["flat", "paper", "anatomical", "ratio"]
    print_table(["Set", *methods, *(f"{method}, degraded" for method in methods)], poses)
    print_table(["Set", "frames", "track", "frames, degraded", "track, degraded"], tracks, digits=4)
    print_table(["Set", *(f"{metric}, {method}" for metric in PROXIES for method in methods[:3])], proxies)
