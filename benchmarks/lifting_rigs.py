"""Birds posed for measuring: the two Aves rigs, and the birds of Alula's renderer."""

import json
from pathlib import Path

import numpy as np
from lifting_data import Clip, Motion
from scipy.spatial.transform import Rotation

from alula.core.skeleton import load_skeleton
from alula.synthetic.bird import Bird
from alula.synthetic.postures import random_flying, random_perched
from alula.synthetic.species import random_species

PERCHED = "left_eye right_eye forehead crown nape back throat breast bill_base bill_tip left_foot left_shin right_foot"
PERCHED += " right_shin tail_base tail_tip left_wingtip right_wingtip"
FLYING = "bill_tip left_eye right_eye throat nape left_wingtip right_wingtip left_foot right_foot tail_tip"
FLYING += " left_wing right_wing"
SONGBIRD = "bill_tip crown nape back tail_base tail_tip left_eye right_eye left_wing right_wing left_shin right_shin"
SONGBIRD += " left_foot right_foot"

# By joint of the rigs, how far it swings about x (right), y (forward) and z (up), in degrees.
_SWINGS = {0: (25, 5, 0), 2: (20, 0, 12), 13: (15, 0, 15), 14: (20, 10, 35), 15: (15, 10, 35)}
_SWINGS |= {6: (20, 8, 0), 22: (20, 8, 0), 7: (20, 0, 0), 23: (20, 0, 0)}
_LEFT_WING, _RIGHT_WING = [10, 12], [18, 20]
FRAMES, FPS = 30, 30


def pose_rig(data: Path, flying: bool, clips: int, rng: np.random.Generator) -> Motion:
    """Clips in which every joint sways at its own pace. Keypoints that the rig lacks are NaN."""
    rig = json.loads((data / "3d/bird_model" / ("bird_fly_eccv.json" if flying else "bird_template.json")).read_text())
    vertices, joints, skin, marks = (np.array(rig[name]) for name in ("V", "J", "weights", "vert2kpt"))
    skeleton, times = load_skeleton("bird"), np.arange(FRAMES) / FPS
    # Skinning is linear, so each keypoint is a sum over joints of one weighted vertex.
    weighted = np.einsum("kv,vj,vd->jkd", marks, skin, np.c_[vertices, np.ones(len(vertices))], optimize=True)
    swings = np.array([_SWINGS.get(joint, (0, 0, 0)) for joint in range(len(joints))])
    posed = []
    for _ in range(clips):
        pace, phase = rng.uniform(0, 1, (2, *swings.shape))
        angles = swings * np.sin(2 * np.pi * (pace * times[:, None, None] + phase))
        if flying:
            beat = 2 * np.pi * (rng.uniform(2, 5) * times + rng.random())
            strokes = np.stack([10 + 45 * np.cos(beat), 25 * np.sin(beat) - 10], axis=-1)
            angles[:, _LEFT_WING, 1], angles[:, _RIGHT_WING, 1] = strokes, -strokes
        else:
            angles[:, 0, 0] += 20  # the rig lies level, and perched birds sit up
        frames = {-1: np.eye(4)}
        for joint, parent in enumerate(rig["kintree_table"][0]):
            local = np.tile(np.eye(4), (FRAMES, 1, 1))
            local[:, :3, :3] = Rotation.from_rotvec(angles[:, joint], degrees=True).as_matrix()
            local[:, :3, 3] = joints[joint] - local[:, :3, :3] @ joints[joint]
            frames[joint] = frames[parent] @ local
        xyz = np.full((FRAMES, len(skeleton), 3), np.nan)
        points = sum(weighted[joint] @ frames[joint].swapaxes(1, 2) for joint in range(len(joints)))
        xyz[:, skeleton.indices((FLYING if flying else PERCHED).split())] = points[..., :3]
        posed.append(Clip(xyz, times))
    return Motion(skeleton, posed)


def pose_rendered(name: str, count: int, rng: np.random.Generator, songbirds: bool = False) -> Motion:
    """Single poses, half of them in flight; or perched songbirds with only 14 keypoints."""
    skeleton, poses = load_skeleton(name), []
    for index in range(count):
        posture = random_perched(rng) if songbirds or index % 2 else random_flying(rng)
        marks = Bird(random_species(rng, "songbird" if songbirds else None)).pose(posture).landmarks
        xyz = np.array([marks[name][0] for name in skeleton.names])
        if songbirds:
            xyz[~np.isin(skeleton.names, SONGBIRD.split())] = np.nan
        poses.append(Clip(xyz[None, :, [1, 0, 2]] * [-1, 1, 1], np.zeros(1)))
    return Motion(skeleton, poses)
