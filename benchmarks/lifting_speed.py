"""Time for a pose in batches, against the paper's energy under SciPy's solver, and the energies reached."""

import argparse
import time
from pathlib import Path

import numpy as np
from lifting_data import load_cmu, look
from lifting_rigs import pose_rendered
from scipy.optimize import least_squares

from alula.core.skeleton import Skeleton
from alula.lifting import METHODS, lift
from alula.lifting.joints import bone_lengths
from alula.lifting.paper import BONE, DEPTH, PROJECTION, SYMMETRY, Energy

POSES, SCIPY_POSES = 2000, 30


def residuals(flat: np.ndarray, energy: Energy, keypoints: np.ndarray, targets: np.ndarray) -> np.ndarray:
    xyz = flat.reshape(-1, 3)
    reach = np.linalg.norm(xyz[energy.pairs] - xyz[energy.root], axis=-1)
    terms = {
        PROJECTION: (xyz[:, :2] - keypoints).ravel(),
        BONE: bone_lengths(xyz, energy.bones) - targets,
        SYMMETRY: reach[:, 0] - reach[:, 1],
        DEPTH: xyz[:, 2],
    }
    return np.concatenate([weight**0.5 * term for weight, term in terms.items()])


def measure(skeleton: Skeleton, body: np.ndarray, rng: np.random.Generator) -> None:
    keypoints = look(rng.choice(body, POSES), rng, POSES)[..., :2]
    milliseconds = {}
    for method in METHODS:
        lift(keypoints[:1], skeleton, method=method)
        start = time.perf_counter()
        lift(keypoints, skeleton, method=method)
        milliseconds[method] = 1000 * (time.perf_counter() - start) / POSES

    energy = Energy(skeleton, skeleton.edge_indices, bone_lengths(body, skeleton.edge_indices).mean(0))
    few = keypoints[:SCIPY_POSES]
    starts, targets = energy.start(few)
    cases = [(energy, *case) for case in zip(few, targets, strict=True)]
    start = time.perf_counter()
    theirs = [
        least_squares(residuals, x.ravel(), method="lm", args=case).fun for x, case in zip(starts, cases, strict=True)
    ]
    scipy = 1000 * (time.perf_counter() - start) / SCIPY_POSES
    solved = energy.minimise(few, np.ones(few.shape[:2], bool))
    ours = [residuals(xyz, *case) for xyz, case in zip(solved, cases, strict=True)]
    times = " | ".join(f"{value:.2f} ({scipy / value:.0f}x)" for value in milliseconds.values())
    print(f"| {skeleton.name} | {scipy:.0f} | {times} | {np.square(ours).sum() / np.square(theirs).sum():.4f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    rng = np.random.default_rng(0)
    print("| Skeleton | SciPy, ms | anatomical, ms | paper, ms | paper's energy over SciPy's |\n|---|---|---|---|---|")
    for motion in (
        load_cmu(parser.parse_args().data),
        *(pose_rendered(name, 100, rng) for name in ("animal-kingdom", "bird")),
    ):
        measure(motion.skeleton, np.concatenate([clip.xyz for clip in motion.clips]), rng)
