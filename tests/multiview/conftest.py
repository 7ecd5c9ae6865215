from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import alula
from alula.formats.cameras import cameras_as_toml
from alula.synthetic.rigs import ring_of_cameras

BODY = {"bill": (0, 120, 15), "head": (0, 90, 25), "back": (0, 0, 10), "tail": (0, -130, 0)}
BODY |= {
    "left_shoulder": (-30, 30, 0),
    "right_shoulder": (30, 30, 0),
    "left_wingtip": (0, 0, 0),
    "right_wingtip": (0, 0, 0),
}
EDGES = [("head", "bill"), ("back", "head"), ("back", "tail")]
EDGES += [edge for s in ("left", "right") for edge in [("back", f"{s}_shoulder"), (f"{s}_shoulder", f"{s}_wingtip")]]


@dataclass
class Aviary:
    """Birds that circle at 600 mm/s, and beat wings of 200 mm through 100° at 6 Hz, before four cameras."""

    folder: Path
    cameras: list = field(default_factory=lambda: ring_of_cameras(4, 2500))
    skeleton: alula.Skeleton = field(default_factory=lambda: alula.Skeleton(names=list(BODY), edges=EDGES))
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(3))

    def birds(self, times, count=1):
        """(T, count, K, 3) millimetres."""
        flock = []
        for bird in range(count):
            shape = np.tile(np.array(list(BODY.values()), float), (len(times), 1, 1))
            stroke = np.radians(50) * np.sin(2 * np.pi * 6 * times + bird)
            wing = 200 * np.stack([np.cos(stroke), 0 * stroke, np.sin(stroke)], axis=-1)
            shape[:, -2:] = shape[:, -4:-2] + np.stack([wing * [-1, 1, 1], wing], axis=1)
            heading = (-1) ** bird * 1.2 * times + 2 * bird
            turn = Rotation.from_rotvec(heading[:, None] * [0, 0, 1]).as_matrix()
            flock.append((shape + np.array([500, 0, 120 * bird])) @ turn.swapaxes(1, 2))
        return np.stack(flock, axis=1)

    def film(self, camera, xyz):
        pixels = camera.project(xyz)
        return pixels + self.rng.normal(0, 0.5, pixels.shape)

    def table(self, name, pixels, times):
        """Alula's long table of (T, A, K, 2) pixels."""
        frame, track, keypoint = np.indices(pixels.shape[:3]).reshape(3, -1)
        rows = {"source": "clip.mp4", "frame": frame, "time": times[frame], "track": track}
        rows |= {
            "keypoint": np.array(self.skeleton.names)[keypoint],
            "x": pixels[..., 0].ravel(),
            "y": pixels[..., 1].ravel(),
        }
        path = self.folder / f"{name}.csv"
        pd.DataFrame(rows | {"confidence": 0.9, "state": "seen"}).dropna(subset="x").to_csv(path, index=False)
        return path

    def tables(self, times, count=1):
        return [self.table(c.name, self.film(c, self.birds(times, count)), times) for c in self.cameras]

    def triangulate(self, inputs, cameras=None, **settings):
        if not isinstance(cameras, Path):
            text, cameras = cameras_as_toml(cameras or self.cameras, unit="mm"), self.folder / "cameras.toml"
            cameras.write_text(text, encoding="utf-8")
        options = alula.TriangulationSettings(**settings)
        return alula.triangulate(inputs, cameras, self.folder / "out", options, self.skeleton)

    def errors(self, poses, count=1):
        """(N, count) the mean distance from each pose to each true bird."""
        return np.nanmean(np.linalg.norm(poses.xyz[:, None] - self.birds(poses.time, count), axis=-1), axis=-1)


@pytest.fixture
def aviary(tmp_path):
    return Aviary(tmp_path)


@pytest.fixture(scope="package")
def flight(tmp_path_factory):
    """Four seconds of one bird, triangulated."""
    aviary = Aviary(tmp_path_factory.mktemp("flight"))
    return aviary, aviary.triangulate(aviary.tables(np.arange(400) / 100), max_offset_s=0)
