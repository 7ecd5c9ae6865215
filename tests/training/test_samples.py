from pathlib import Path

import numpy as np
import pytest
import torch

from alula import Skeleton, load_labels
from alula.core.crops import Preprocessing
from alula.core.labels import ImageRef
from alula.formats.assemble import assemble
from alula.media.images import write_image
from alula.nn.decoding import decode_softmax
from alula.runtime.card import Card
from alula.training.checkpoint import load_checkpoint
from alula.training.choices import can_mirror, faces_every_way
from alula.training.images import ImageStore
from alula.training.losses import Truth, softmax_loss
from alula.training.order import Order
from alula.training.pose_task import PoseTask
from alula.training.recipe import Recipe
from alula.training.samples import join, split


def labelled(images, keypoints, names=("left_eye", "right_eye", "nose")):
    count = len(images)
    visibility, boxes = np.full((count, len(names)), 2, np.int8), np.tile([30.0, 30, 90, 90], (count, 1))
    skeleton = Skeleton(names=list(names))
    return join(
        [assemble(skeleton, images, np.arange(count), np.tile(keypoints, (count, 1, 1)), visibility, boxes)], skeleton
    )


def test_labels_follow_their_pixels_and_swap_sides_in_a_mirror(tmp_path):
    points, image = np.array([[48.0, 50], [72, 50], [60, 70]]), np.zeros((120, 120, 3), np.uint8)
    for channel, (x, y) in enumerate(points.astype(int)):
        image[y - 3 : y + 4, x - 3 : x + 4, channel] = 255
    write_image(tmp_path / "dots.png", image)
    labels = labelled([ImageRef(tmp_path / "dots.png")], points)
    card = Card(architecture="any", skeleton=labels.skeleton, preprocessing=Preprocessing(width=96, height=96))
    recipe = Recipe(augmentation={"flip": True, "spin": 1, "empty": 0})
    task = PoseTask(torch.nn.Identity(), card, recipe, labels, ImageStore(labels), labels, None)
    batch = task.batch(0, 40, np.random.default_rng(0))
    crops = batch["crops"].astype(float)
    dots = np.stack([np.arange(96) @ crops.sum(1), np.arange(96) @ crops.sum(2)], -1) / crops.sum((1, 2))[..., None]
    (ax, ay), (bx, by) = (dots[:, 1] - dots[:, 0]).T, (dots[:, 2] - dots[:, 0]).T
    mirrored = ax * by < ay * bx
    assert 10 < mirrored.sum() < 30
    np.testing.assert_allclose(batch["points"], np.where(mirrored[:, None, None], dots[:, [1, 0, 2]], dots), atol=0.1)


def test_whole_videos_are_held_out():
    images = [ImageRef(Path(f"{video}/{frame}.png"), video=video) for video in "abcd" for frame in range(10)]
    parts = split(labelled(images, np.ones((3, 2))), seed=0)
    training, held = ({images[index].video for index in part.image_index} for part in parts)
    assert len(held) == 1 and len(training) == 3


def test_one_video_gives_up_a_tenth_of_its_frames():
    images = [ImageRef(Path(f"{frame}.png"), video="a") for frame in range(50)]
    assert [len(part) for part in split(labelled(images, np.ones((3, 2))), seed=0)] == [45, 5]


def test_an_epoch_draws_every_row_once_or_by_the_shares():
    files = np.repeat([0, 1], [90, 10])
    assert sorted(Order(files, None, 0).rows(100, 100)) == list(range(100))
    assert files[Order(files, [1, 1], 0).rows(0, 100)].sum() == 50


@pytest.mark.parametrize(
    ("names", "safe"),
    [
        (["snout", "leftear", "rightear", "spine1", "spine2"], True),
        (["head", "thorax"], False),
        (["leftear", "rightear", "paw1", "paw2"], False),
        (["leftear", "rightear", "left_paw"], False),
    ],
)
def test_mirroring_is_off_when_a_side_is_in_doubt(names, safe):
    assert can_mirror(Skeleton(names=names)) == safe


def test_only_animals_seen_from_above_are_turned_all_the_way(shared_data):
    assert faces_every_way(load_labels(shared_data / "formats/dlc_openfield").keypoints)
    assert not faces_every_way(load_labels(shared_data / "birds/aves18_train.json").keypoints)


def test_the_loss_leads_to_subcell_positions_and_honest_confidence():
    points, yes = torch.tensor([[[7.3, 11.6], [0, 0], [0, 0]]]), torch.eye(3, dtype=torch.bool)[:, None]
    truth = Truth(points, placed=yes[0], visible=yes[0], hidden=yes[1], removed=torch.zeros_like(yes[0]))
    maps = torch.zeros(1, 3, 32, 32, requires_grad=True)
    optimiser = torch.optim.Adam([maps], 0.3, eps=1e-12)
    for _ in range(200):
        optimiser.zero_grad()
        softmax_loss(maps, truth, 1.0).backward()
        optimiser.step()
    found, confidence = decode_softmax(maps.detach())
    torch.testing.assert_close(found[0, 0], points[0, 0], atol=0.08, rtol=0)
    assert confidence[0, 0] > 0.9 and confidence[0, 1] < 0.01
    assert not maps[0, 2].any()  # an unlabelled keypoint teaches nothing


def test_a_checkpoint_of_format_1_opens():
    layer = torch.nn.Linear(2, 1)
    optimiser = torch.optim.AdamW(layer.parameters())
    position = load_checkpoint(Path(__file__).with_name("checkpoint-1.safetensors"), layer, optimiser)
    assert (position.step, position.history) == (1, [{"step": 1, "loss": 3.0}])
    torch.testing.assert_close(layer.weight.data, torch.tensor([[0.9, 1.9]]))
    torch.testing.assert_close(optimiser.state[layer.weight]["exp_avg"], torch.tensor([[0.1, 0.1]]))
