"""The lifter of the Gated-HRNet paper (its Eq. 5 to 9): four terms, minimised by Levenberg-Marquardt."""

import re
from dataclasses import dataclass

import numpy as np

from alula.core.skeleton import Skeleton, load_skeleton
from alula.lifting.arrays import batches
from alula.lifting.joints import bone_lengths, bone_vectors, find_bones
from alula.lifting.prior import Prior

PROJECTION, BONE, SYMMETRY, DEPTH = 20.0, 2.0, 5.0, 0.5
_WINGTIPS = re.compile("wrist|wing.?tip", re.IGNORECASE)
_LEAST_DAMPING = 1e-3  # starting here, like MINPACK, leads to the same one of the many local minima
_STEPS = 150
_TOLERANCE = 1e-6

# The authors' ratios, by the start of the name at each bone's far end.
_ANIMAL_KINGDOM = {
    "Head": 0.8,
    "Tail_Top": 1.0,
    "Tail": 0.5,
    "Shoulder": 0.3,
    "Elbow": 0.7,
    "Wrist": 0.8,
    "Hip": 0.25,
    "Knee": 0.5,
    "Ankle": 0.4,
    "Eye": 0.15,
    "Mouth_Front_Top": 0.25,
    "Mouth": 0.1,
}


@dataclass
class Energy:
    """The paper's energy for one skeleton."""

    skeleton: Skeleton
    bones: np.ndarray  # (E, 2) keypoints
    ratios: np.ndarray  # (E,) their lengths, in any one unit

    def __post_init__(self) -> None:
        self.pairs, root = self.skeleton.pair_indices, self.skeleton.root
        self.root = self.skeleton.names.index(root) if root else np.bincount(self.bones.ravel()).argmax()
        # Bones, then the root to each left point, then the root to each right point.
        sides = self.pairs.T.ravel()
        self.spans = np.concatenate([self.bones, np.stack([np.full_like(sides, self.root), sides], -1)])

    def start(self, keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (N, K, 3) points to start from, and the (N, E) lengths that the bones aim at."""
        lengths = bone_lengths(keypoints, self.bones)
        at_root = (self.bones == self.root).any(1)
        # The authors' base length is the longer of the two long bones at the root, as they appear in the picture.
        longest = self.ratios[at_root].max()
        base = np.fmax.reduce(lengths[:, at_root & (self.ratios >= 0.75 * longest)], axis=1, initial=0) / longest
        overall = np.nansum(lengths, axis=1) / np.maximum(np.isfinite(lengths) @ self.ratios, 1e-9)
        targets = np.where(base > 0, base, overall)[:, None] * self.ratios

        # The energy is even in z, so only this offset decides which side is near.
        tips = [bool(_WINGTIPS.search(self.skeleton.names[left])) for left, _ in self.pairs]
        offsets = np.zeros(len(self.skeleton))
        offsets[self.pairs[tips] if any(tips) else self.pairs if len(self.pairs) else self.bones[-1]] = 0.1, -0.1
        size = (np.nanmax(keypoints, axis=1) - np.nanmin(keypoints, axis=1)).max(1, keepdims=True)
        return np.dstack([keypoints, size * offsets]), targets

    def minimise(self, keypoints: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """(N, K, 3) from (N, K, 2). Points that are not `seen` only start there, and NaN ones leave the energy."""
        return np.concatenate([self._minimise(keypoints[rows], seen[rows]) for rows in batches(len(seen), 128)])

    def _minimise(self, keypoints: np.ndarray, seen: np.ndarray) -> np.ndarray:
        xyz, targets = self.start(keypoints)
        absent = np.isnan(keypoints[..., 0])
        strength = np.hstack(
            [
                BONE**0.5 * ~absent[:, self.bones].any(-1),
                SYMMETRY**0.5 * ~(absent[:, self.pairs].any(-1) | absent[:, [self.root]]),
            ]
        )
        xyz = np.nan_to_num(xyz)
        anchor, pull = xyz * [1, 1, 0], np.dstack([PROJECTION * seen, PROJECTION * seen, np.full(seen.shape, DEPTH)])

        def energy(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            bones, left, right = self._split(bone_lengths(points, self.spans))
            residuals = strength[rows] * np.hstack([bones - targets[rows], left - right])
            return (residuals**2).sum(1) + (pull[rows] * (points - anchor[rows]) ** 2).sum((1, 2)), residuals

        rows, damping = np.arange(len(xyz)), np.full(len(xyz), _LEAST_DAMPING)
        value, residuals = energy(xyz, rows)
        for _ in range(_STEPS):
            gradient = pull[rows] * (xyz[rows] - anchor[rows])
            diagonal = pull[rows] + damping[rows, None, None]
            trial = xyz[rows] - self._step(xyz[rows], residuals[rows], strength[rows], gradient, diagonal)
            new_value, new_residuals = energy(trial, rows)
            gain = value[rows] - new_value
            better = rows[gain > 0]
            xyz[better], value[better], residuals[better] = (
                trial[gain > 0],
                new_value[gain > 0],
                new_residuals[gain > 0],
            )
            damping[rows] = np.maximum(damping[rows] * np.where(gain > 0, 0.5, 10), _LEAST_DAMPING)
            rows = rows[np.abs(gain) > _TOLERANCE * value[rows] + 1e-12]
            if not len(rows):
                break
        xyz[absent] = np.nan
        return xyz

    def _step(
        self, xyz: np.ndarray, residuals: np.ndarray, strength: np.ndarray, gradient: np.ndarray, diagonal: np.ndarray
    ) -> np.ndarray:
        """One damped Gauss-Newton step. The projection and depth terms are diagonal, so by Woodbury's identity the
        system to solve has a row for each bone and pair, not three for each keypoint."""
        vectors = bone_vectors(xyz, self.spans)
        bones, left, right = self._split(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))
        count, terms = residuals.shape
        bone_rows, pair_rows = np.split(np.arange(terms), [len(self.bones)])
        jacobian = np.zeros((count, terms, *xyz.shape[1:]), np.float32)
        jacobian[:, bone_rows, self.bones[:, 1]], jacobian[:, bone_rows, self.bones[:, 0]] = bones, -bones
        jacobian[:, pair_rows, self.pairs[:, 0]], jacobian[:, pair_rows, self.pairs[:, 1]] = left, -right
        jacobian[:, pair_rows, self.root] += right - left
        jacobian = jacobian.reshape(count, terms, -1) * strength[..., None].astype(np.float32)
        scaled = jacobian / diagonal.reshape(count, 1, -1).astype(np.float32)
        gradient = gradient.reshape(count, -1, 1).astype(np.float32)
        system = scaled @ jacobian.swapaxes(1, 2) + np.eye(terms, dtype=np.float32)
        forces = np.linalg.solve(system, residuals[..., None].astype(np.float32) - scaled @ gradient)
        return (gradient + jacobian.swapaxes(1, 2) @ forces).reshape(xyz.shape) / diagonal

    def _split(self, spans: np.ndarray) -> list[np.ndarray]:
        return np.split(spans, [len(self.bones), len(self.bones) + len(self.pairs)], axis=1)


def lift_paper(skeleton: Skeleton, prior: Prior | None, points: np.ndarray) -> np.ndarray:
    """(N, K, 3) from (N, K, 2) normalised points. Without a prior, missing points stay missing."""
    if prior is None:
        start, lengths = points, _longer_distances(points)
    else:
        order = prior.positions(skeleton)
        start, lengths = (
            guess_missing(prior.means[prior.weights.argmax(), order], points),
            prior.lengths[np.ix_(order, order)],
        )
    bones = find_bones(skeleton, lengths)
    ratios = lengths[bones[:, 0], bones[:, 1]]
    if skeleton.edges == load_skeleton("animal-kingdom").edges:
        ratios = np.array(
            [next(r for name, r in _ANIMAL_KINGDOM.items() if end.startswith(name)) for _, end in skeleton.edges]
        )
    return Energy(skeleton, bones, ratios).minimise(start, ~np.isnan(points[..., 0]))


def _longer_distances(points: np.ndarray) -> np.ndarray:
    """(K, K) distances between keypoints in the poses that foreshorten them little."""
    points = points[:: len(points) // 100 + 1]
    distances = np.quantile(np.nan_to_num(np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)), 0.9, axis=0)
    return np.where(distances > 0, distances, 1)


def guess_missing(shape: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, K, 2) points with each NaN replaced from the affine view of a (K, 3) shape that fits the others best."""
    seen = ~np.isnan(points[..., :1])
    design = np.c_[shape, np.ones(len(shape))]
    used = (design * seen).swapaxes(1, 2)
    view = np.linalg.solve(used @ design + np.diag([0.1, 0.1, 0.1, 0]), used @ np.nan_to_num(points))
    return np.where(seen, points, design @ view)
