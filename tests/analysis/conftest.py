import numpy as np
import pytest

from alula.core.labels import ImageRef
from alula.core.skeleton import load_skeleton
from alula.formats.assemble import assemble
from alula.formats.run import Source, save_run
from alula.formats.table import save_table
from alula.synthetic.bird import Bird
from alula.synthetic.postures import Posture, flap
from alula.synthetic.scene import view
from alula.synthetic.species import random_species

SIDE = view(-0.5, -0.2)


@pytest.fixture(scope="session")
def gull():
    """`gull(phases)` gives (T, K, 3) keypoints at phases of the wingbeat, in cycles; the trunk is 50 px long."""
    bird = Bird(random_species(np.random.default_rng(0), "gull"))
    cycle = [bird.pose(Posture(wings=(flap(step / 120),) * 2, legs=0)).landmarks for step in range(120)]

    def keypoints(phases, skeleton="bird", turn=SIDE):
        poses = np.array([[marks[name][0] for name in load_skeleton(skeleton).names] for marks in cycle])
        return 50 * poses[np.rint(phases * 120).astype(int) % 120] @ np.swapaxes(turn, -1, -2) + [300, 200, 0]

    return keypoints


@pytest.fixture
def make_run(tmp_path):
    """Writes a run's folder from (T, B, K, 2 or 3) points; without times, each frame is a photo."""

    def make(points, times=None, skeleton="bird", name="clip.mp4", confidence=0.9):
        skeleton, (frames, birds) = load_skeleton(skeleton), points.shape[:2]
        names = [f"{index}.jpg" if times is None else name for index in range(frames)]
        images = [ImageRef(tmp_path / name) for name in names]
        if times is not None:
            images = [ImageRef(tmp_path / name, index, time=time) for index, time in enumerate(times)]
        flat = points.reshape(frames * birds, len(skeleton), points.shape[-1])
        labels = assemble(
            skeleton,
            images,
            np.repeat(np.arange(frames), birds),
            flat[..., :2],
            np.full(flat.shape[:2], 2),
            np.full((len(flat), 4), np.nan),
            np.broadcast_to(confidence, flat.shape[:2]),
            track=np.tile(np.arange(birds), frames),
            **({"xyz": flat} if flat.shape[-1] == 3 else {}),
        )
        save_table(labels, tmp_path / "poses.csv", names)
        save_run(
            tmp_path,
            skeleton,
            {},
            [Source(name=name, kind="photo" if times is None else "video") for name in dict.fromkeys(names)],
        )
        return tmp_path

    return make
