import numpy as np
import pytest

from alula.core.labels import ImageRef
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.formats.assemble import assemble, track_columns
from alula.media.encoding import VideoWriter
from alula.media.images import write_image

MOUSE = Skeleton(
    names=["snout", "left_ear", "right_ear", "tail"], edges=[("snout", "left_ear"), ("snout", "tail")], name="mouse"
)


@pytest.fixture
def random_labels(tmp_path):
    """Makes labels on five photos of two sizes: two named animals in most, one in one, and none in one."""

    def make(seed=0, states=tuple(Visibility)):
        rng = np.random.default_rng(seed)
        images = []
        for number in range(5):
            path = tmp_path / "photos" / f"day{number // 3}" / f"鸟 {number % 3}.png"
            width = 64 + 16 * (number // 3)
            write_image(path, np.full((48, width, 3), 40 * number, np.uint8))
            images.append(ImageRef(path, width=width, height=48, video=path.parent.name))
        index = [0, 0, 1, 3, 3, 4, 4]
        visibility = rng.choice(states, (7, 4))
        visibility[:, 0] = Visibility.VISIBLE
        boxes = np.hstack([rng.uniform(0, 10, (7, 2)), rng.uniform(30, 47, (7, 2))])
        tracks = track_columns(["Ada", "Bo"], [0, 1, 1, 0, 1, 0, 1])
        return assemble(MOUSE, images, index, rng.uniform(0, 47, (7, 4, 2)), visibility, boxes, **tracks)

    return make


@pytest.fixture
def video_predictions(tmp_path):
    """Two tracks on a video of six frames, whose brightness is 40 times their number. Frames 0 and 3 are empty."""
    path = tmp_path / "clip.mp4"
    with VideoWriter(path) as writer:
        for frame in range(6):
            writer.write(np.full((48, 64, 3), 40 * frame, np.uint8), frame / 10)
    rng = np.random.default_rng(0)
    images = [ImageRef(path, frame, 64, 48, video=path.name, time=frame / 10) for frame in range(6)]
    points, confidence = rng.uniform(0, 47, (7, 4, 2)).round(2), rng.uniform(0.1, 1, (7, 4)).round(2)
    return assemble(MOUSE, images, [1, 1, 2, 4, 4, 5, 5], points, confidence=confidence, track=[0, 3, 3, 0, 3, 0, 3])
