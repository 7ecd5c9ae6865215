"""The 3D shape prior: a mixture of Gaussians over an animal's keypoints, with limits on its joint angles.

Shapes lie in the body's frame (x to its right, y forward, z up) and have a radius of about one.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton, builtin_skeletons, load_skeleton

JITTER = 0.05  # error of a sure keypoint, as a share of the animal's radius


@dataclass(eq=False)
class Prior:
    """C postures of K keypoints with M modes each. The mirror image of each posture is implied."""

    names: np.ndarray  # (K,)
    flip: np.ndarray  # (K,) the keypoint that each one becomes in a mirror
    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, K, 3)
    modes: np.ndarray  # (C, M, K, 3), each one standard deviation long, largest first
    noise: np.ndarray  # (C, K) standard deviation of what the modes leave over
    up: np.ndarray  # (C, 3) where the top of the picture tends to be; longer is surer
    bones: np.ndarray  # (E, 2) keypoints
    joints: np.ndarray  # (J, 3) keypoints, the vertex in the middle
    limits: np.ndarray  # (J, 2) least and greatest angle at each joint, in radians
    jitter: np.ndarray = field(default_factory=lambda: np.array(JITTER))  # () less where cameras have measured it

    def to_dict(self) -> dict[str, Any]:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: (a.astype(float).round(3) if a.dtype.kind == "f" else a).tolist() for name, a in arrays.items()}

    @classmethod
    def from_dict(cls, data: dict[str, Any], source: str) -> "Prior":
        try:
            prior = cls(**{name: np.array(value) for name, value in data.items()})
            prior._check()
        except (TypeError, ValueError, IndexError) as error:
            raise AlulaError(f"skeleton {source}: its 3D prior is damaged: {error}") from error
        return prior

    def _check(self) -> None:
        count, modes, points, _ = self.modes.shape
        sizes = {
            "names": (points,),
            "flip": (points,),
            "weights": (count,),
            "means": (count, points, 3),
            "modes": (count, modes, points, 3),
            "noise": (count, points),
            "up": (count, 3),
            "bones": (len(self.bones), 2),
            "joints": (len(self.joints), 3),
            "limits": (len(self.joints), 2),
            "jitter": (),
        }
        for name, size in sizes.items():
            array = getattr(self, name)
            if array.shape != size or (name != "names" and not np.isfinite(array).all()):
                raise ValueError(f"'{name}' must hold {size} finite values")
        if min(self.weights.min(), self.noise.min()) <= 0:
            raise ValueError("'weights' and 'noise' must be positive")
        for indices in (self.flip, self.bones, self.joints):
            self.names[indices]  # raises on anything but a keypoint's position

    def positions(self, skeleton: Skeleton) -> np.ndarray:
        """Where each of the skeleton's keypoints stands in the prior, by name, or -1."""
        return Skeleton(names=self.names.tolist(), pairs=[]).indices(skeleton.names)

    @cached_property
    def lengths(self) -> np.ndarray:
        """(K, K) typical distances between keypoints, the same on both sides."""
        between = np.linalg.norm(self.means[:, :, None] - self.means[:, None], axis=-1)
        spread = ((self.modes[:, :, :, None] - self.modes[:, :, None]) ** 2).sum((1, -1))
        lengths = np.average(np.sqrt(between**2 + spread), axis=0, weights=self.weights)
        return (lengths + lengths[self.flip][:, self.flip]) / 2


def mirror(shapes: np.ndarray, flip: np.ndarray) -> np.ndarray:
    """(..., K, 3) shapes reflected in the body's plane, with left and right swapped."""
    return shapes[..., flip, :] * np.array([-1, 1, 1], dtype=shapes.dtype)


def with_prior(skeleton: Skeleton) -> Skeleton:
    """The skeleton. One without a prior that is the greater part of a built-in one borrows what it lacks from that."""
    if skeleton.prior is None:
        for builtin in sorted(map(load_skeleton, builtin_skeletons()), key=len):
            order = builtin.indices(skeleton.names)
            if 2 * len(skeleton) > len(builtin) and (order >= 0).all():
                own = {builtin.names[index]: name for index, name in zip(order, skeleton.names, strict=True)}
                root, edges = skeleton.root or own.get(builtin.root or ""), skeleton.edges or _edges_among(builtin, own)
                return skeleton.model_copy(update={"prior": builtin.prior, "root": root, "edges": edges})
    return skeleton


def _edges_among(skeleton: Skeleton, own: dict[str, str]) -> list[tuple[str, str]]:
    """The edges under the `own` names of some keypoints. Each is led past the keypoints that are left out."""
    parents = {child: parent for parent, child in reversed(skeleton.edges)}
    edges = []
    for parent, child in skeleton.edges:
        while parent not in own and parent in parents:
            parent = parents[parent]
        if parent in own and child in own:
            edges.append((own[parent], own[child]))
    return edges
