"""The motion capture that lifting is measured on, cameras to look at it with, and the measures."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble
from alula.lifting.joints import bone_lengths

PROXIES = ("reprojection", "symmetry", "bone CV")
# The clips come in two BVH dialects.
CMU_LIMBS = {
    "ankle": ("Foot", "Foot"),
    "knee": ("Leg", "Shin"),
    "hip": ("UpLeg", "Thigh"),
    "wrist": ("Hand", "Hand"),
    "elbow": ("ForeArm", "ForeArm"),
    "shoulder": ("Arm", "Shldr"),
}


@dataclass
class Clip:
    xyz: np.ndarray  # (N, K, 3), right-handed with z up
    times: np.ndarray  # (N,) seconds


@dataclass
class Motion:
    skeleton: Skeleton
    clips: list[Clip]


def load_hawk(data: Path) -> Motion:
    """Eight markers, and the origin as a root."""
    file = np.load(data / "3d/hawk.npz")
    names = [*file["names"].tolist(), "origin"]
    chains = [("origin", "primary"), ("primary", "wingtip"), ("origin", "secondary"), ("origin", "tailtip")]
    edges = [
        tuple(n if n == "origin" else f"{side}_{n}" for n in chain) for side in ("left", "right") for chain in chains
    ]
    xyz, times, flights = np.pad(file["xyz"], [(0, 0), (0, 1), (0, 0)]), file["time"], file["flight"]
    clips = [Clip(xyz[flights == flight], times[flights == flight]) for flight in np.unique(flights)]
    return Motion(Skeleton(name="hawk", names=names, edges=edges, root="origin"), clips)


def load_ostrich(data: Path) -> Motion:
    file = np.load(data / "3d/ostrich.npz")
    names = file["names"].tolist()
    edges = [(names[parent], name) for name, parent in zip(names, file["parents"], strict=True) if parent >= 0]
    clips = [file["xyz"][file["clip"] == clip] for clip in np.unique(file["clip"])]
    skeleton = Skeleton(name="ostrich", names=names, edges=edges, root=names[0])
    return Motion(skeleton, [Clip(xyz, np.arange(len(xyz)) / 40) for xyz in clips])


def load_cmu(data: Path) -> Motion:
    """LSP's 14 joints at 30 frames a second, scaled to one size."""
    skeleton = load_skeleton("lsp")
    joints = {"neck": ("Neck1", "neck"), "head_top": ("top", "top")}
    for side in ("left", "right"):
        joints |= {
            f"{side}_{name}": (side.title() + long, side[0] + short) for name, (long, short) in CMU_LIMBS.items()
        }
    clips = []
    for path in sorted((data / "3d/cmu").glob("*.bvh")):
        places = _read_bvh(path)
        xyz = np.stack([places[joints[name]["hip" in places]] for name in skeleton.names], axis=1)[4::4, :, [2, 0, 1]]
        clips.append(Clip(xyz / bone_lengths(xyz, skeleton.edge_indices).mean(), np.arange(len(xyz)) / 30))
    return Motion(skeleton, clips)


def _read_bvh(path: Path) -> dict[str, np.ndarray]:
    """The (N, 3) positions of each joint."""
    hierarchy, motion = path.read_text().split("MOTION")
    channels = iter(np.loadtxt(motion.strip().splitlines()[2:]).T)
    places, chain = {}, [("", np.zeros(3), Rotation.identity())]
    pattern = r"(?:(?:ROOT|JOINT) (\w+)|End Site)\s*\{\s*OFFSET(.*)\s*(?:CHANNELS \d(.*))?|\}"
    for match in re.finditer(pattern, hierarchy):
        if match[0] == "}":
            chain.pop()
            continue
        parent, place, turn = chain[-1]
        name, place = match[1] or f"{parent}End", place + turn.apply(np.array(match[2].split(), dtype=float))
        for channel in (match[3] or "").split():
            values = next(channels)[:, None] * np.eye(3)["XYZ".index(channel[0])]
            if channel.endswith("position"):
                place = place + values
            else:
                turn = turn * Rotation.from_rotvec(values, degrees=True)
        places[name] = place
        if (
            name.lower() == "head"
        ):  # the clips end at the skull's joint; its top is taken to be one and a half neck bones higher
            places["top"] = place + turn.apply([0, 1.5 * np.linalg.norm(place - chain[-1][1], axis=-1).mean(), 0])
        chain.append((name, place, turn))
    return places


def look(
    xyz: np.ndarray, rng: np.random.Generator, cameras: int, elevation: float = 30, roll: float = 10
) -> np.ndarray:
    """(N, K, 3) points in the frames of 1 or N cameras: any azimuth, and at most these degrees off level."""
    angles = rng.uniform(-1, 1, (cameras, 3)) * [180, elevation, roll] + [0, 90, 0]
    return xyz @ Rotation.from_euler("zxz", angles, degrees=True).as_matrix().swapaxes(1, 2)


def extents(xyz: np.ndarray) -> np.ndarray:
    """(N,) the largest distance between two keypoints."""
    return np.nanmax(np.linalg.norm(xyz[:, :, None] - xyz[:, None], axis=-1), axis=(1, 2))


def errors(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N,) mean 3D distance after centring, over the true extent. Keypoints without a truth are left out."""
    gap = (estimate - truth)[:, np.isfinite(truth[0, :, 0])]
    return np.linalg.norm(gap - gap.mean(1, keepdims=True), axis=-1).mean(1) / extents(truth)


def as_labels(skeleton: Skeleton, keypoints: np.ndarray) -> Labels:
    count = len(keypoints)
    images = [ImageRef(Path(f"{index}.jpg")) for index in range(count)]
    visibility = np.where(np.isnan(keypoints[..., 0]), Visibility.UNLABELLED, Visibility.VISIBLE)
    return assemble(skeleton, images, np.arange(count), keypoints, visibility, np.full((count, 4), np.nan))


def proxy_metrics(
    xyz: np.ndarray, keypoints: np.ndarray, sizes: np.ndarray, bones: np.ndarray, pairs: np.ndarray, root: int
) -> list[float]:
    """The three measures of the paper's Table 5, with lengths over each pose's size. NaN keypoints are left out."""
    xyz, keypoints = xyz / sizes[:, None, None], keypoints / sizes[:, None, None]
    reach = np.linalg.norm(xyz[:, pairs] - xyz[:, root, None, None], axis=-1)
    lengths = bone_lengths(xyz, bones)
    return [
        np.nanmean(np.linalg.norm(xyz[..., :2] - keypoints, axis=-1)),
        np.nanmean(np.abs(reach[..., 0] - reach[..., 1])),
        np.mean(np.nanstd(lengths, axis=0) / np.nanmean(lengths, axis=0)),
    ]


def print_table(columns: list[str], rows: dict[str, list[float]], digits: int = 3) -> None:
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.{digits}f}' for value in values)} |")
    print()
