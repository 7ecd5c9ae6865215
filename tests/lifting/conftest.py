"""A jointed quadruped that no built-in prior knows, and cameras to look at it."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from alula.core.labels import ImageRef
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble
from alula.synthetic.bird import Bird
from alula.synthetic.postures import random_flying, random_perched
from alula.synthetic.species import random_species

_MIDLINE = {"nose": (0, 1.5, 0.5), "neck": (0, 0.7, 0.4), "spine": (0, 0, 0.35), "rump": (0, -0.8, 0.3)}
_MIDLINE |= {"tail_tip": (0, -1.7, 0.1)}
_SIDES = {"ear": (0.22, 1.0, 0.75), "shoulder": (0.3, 0.5, 0), "paw": (0.3, 0.55, -0.8), "hip": (0.3, -0.6, 0)}
_SIDES |= {"foot": (0.3, -0.7, -0.8)}
_REST = _MIDLINE | {
    f"{side}_{name}": (sign * x, y, z)
    for name, (x, y, z) in _SIDES.items()
    for side, sign in (("left", -1), ("right", 1))
}


class Stage:
    """Makes 3D poses with z up, films them, and scores estimates of them."""

    dog = Skeleton(names=list(_REST))

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def dogs(self, count):
        xyz = np.tile(np.array(list(_REST.values())), (count, 1, 1))

        def swing(names, pivot, spreads):
            moved, centre = self.dog.indices(names), xyz[:, self.dog.indices([pivot])]
            turn = Rotation.from_rotvec(self.rng.normal(0, spreads, (count, 3)), degrees=True).as_matrix()
            xyz[:, moved] = centre + (xyz[:, moved] - centre) @ turn

        swing(["nose", "left_ear", "right_ear"], "neck", [15, 5, 25])
        swing(["tail_tip"], "rump", [15, 0, 30])
        for side in ("left", "right"):
            swing([f"{side}_paw"], f"{side}_shoulder", [20, 4, 0])
            swing([f"{side}_foot"], f"{side}_hip", [20, 4, 0])
        swing(["rump", "tail_tip", "left_hip", "right_hip", "left_foot", "right_foot"], "spine", [5, 0, 15])
        return xyz

    def mice(self, count, names, turn):
        """Flat mice on the floor that bend and stretch a lot, heading within `turn` radians of one direction."""
        lengths = np.array([50, 40, 50, 70]) * np.exp(self.rng.normal(0, 0.2, (count, 4)))
        bends = self.rng.normal(0, 0.3, (count, 4)) + self.rng.normal(0, 0.2, (count, 1))
        ways = np.exp(1j * (bends.cumsum(1) + self.rng.uniform(-turn, turn, (count, 1)))).T
        spine = np.cumsum(lengths.T * ways, axis=0)
        parts = dict(zip(["nose", "neck", "spine", "tail_base", "tail_tip"], [0 * spine[0], *spine], strict=True))
        for side, out in (("left", 25j), ("right", -25j)):
            parts |= {f"{side}_ear": spine[0] + out * ways[0], f"{side}_hip": spine[1] + out * ways[2]}
        flat = np.array([parts[name] for name in names]).T
        return np.dstack([flat.real, flat.imag, 0 * flat.real])

    def birds(self, count, skeleton="bird", postures=None):
        """The renderer's birds, perched and flying in turn unless `postures` are given."""
        postures = postures or [(random_perched, random_flying)[index % 2](self.rng) for index in range(count)]
        bird = Bird(random_species(self.rng, "songbird"))
        marks = [bird.pose(posture).landmarks for posture in postures]
        xyz = np.array([[mark[name][0] for name in load_skeleton(skeleton).names] for mark in marks])
        return xyz[..., [1, 0, 2]] * [-1, 1, 1]

    def film(self, xyz, azimuth=(-180, 180), elevation=(-30, 30)):
        """Pixels in the frame of a camera for each pose. An elevation of 90 looks down."""
        angles = [self.rng.uniform(*azimuth, len(xyz)), 90 + self.rng.uniform(*elevation, len(xyz))]
        return (
            100 * xyz @ Rotation.from_euler("zx", np.transpose(angles), degrees=True).as_matrix().swapaxes(1, 2) + 500
        )

    def labels(self, skeleton, xyz, noise=1.0):
        count = len(xyz)
        keypoints = xyz[..., :2] + self.rng.normal(0, noise, xyz[..., :2].shape)
        images = [ImageRef(Path(f"{index}.jpg"), width=1000, height=1000) for index in range(count)]
        visibility = np.full(xyz.shape[:2], Visibility.VISIBLE, np.int8)
        return assemble(skeleton, images, np.arange(count), keypoints, visibility, np.full((count, 4), np.nan))

    @staticmethod
    def error(estimate, truth):
        """Mean distance after centring, over the animal's extent."""
        gap = estimate - truth
        extent = np.linalg.norm(truth[:, :, None] - truth[:, None], axis=-1).max((1, 2))
        return (np.linalg.norm(gap - gap.mean(1, keepdims=True), axis=-1).mean(1) / extent).mean()


@pytest.fixture
def stage():
    return Stage()
