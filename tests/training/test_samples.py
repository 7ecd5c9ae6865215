import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from alula import Skeleton, load_labels, load_skeleton
from alula.core.crops import Preprocessing
from alula.core.labels import ImageRef
from alula.core.poses import PlacedBy, Visibility
from alula.formats.assemble import assemble
from alula.media.images import write_image
from alula.nn.decoding import decode_softmax
from alula.runtime.card import Card
from alula.training.checkpoint import load_checkpoint
from alula.training.choices import can_mirror, faces_every_way, for_the_right_animal
from alula.training.finder_task import FinderTask
from alula.training.images import ImageStore
from alula.training.losses import Truth, softmax_loss
from alula.training.order import Order
from alula.training.pose_task import PoseTask
from alula.training.recipe import Recipe
from alula.training.samples import join, split
from alula.training.sources import find_background, usable_animals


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


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_a_loaded_checkpoint_is_not_left_mapped(tmp_path):
    path = shutil.copy(Path(__file__).with_name("checkpoint-1.safetensors"), tmp_path)
    layer = torch.nn.Linear(2, 1)
    optimiser = torch.optim.AdamW(layer.parameters())
    load_checkpoint(Path(path), layer, optimiser)
    assert path not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("absent", [0, 1])
def test_a_file_without_rows_is_never_drawn_from(absent):
    assert sorted(Order(np.full(10, 1 - absent), [1, 1], 0).rows(0, 10)) == list(range(10))


def test_a_file_with_a_share_is_not_held_out_whole():
    videos = [
        labelled([ImageRef(Path(f"{video}/{frame}.png"), video=video) for frame in range(count)], np.ones((3, 2)))
        for video, count in (("a", 90), ("b", 10))
    ]
    labels = join(videos, videos[0].skeleton)
    assert np.bincount(split(labels, 0)[0].label_file).tolist() == [90]
    assert np.bincount(split(labels, 0, keep_files=True)[0].label_file).tolist() == [90, 9]


def test_only_a_persons_point_or_a_sure_one_is_a_label():
    model, person, filled = PlacedBy.MODEL, PlacedBy.PERSON, PlacedBy.INTERPOLATION
    points = {
        "sure": (model, Visibility.VISIBLE, 0.9),
        "unsure": (model, Visibility.VISIBLE, 0.01),
        "inferred": (model, Visibility.OCCLUDED, 0.01),
        "not_found": (model, Visibility.HIDDEN, 0),
        "filled": (filled, Visibility.OCCLUDED, 0.9),
        "corrected": (person, Visibility.VISIBLE, 0.01),
        "occluded": (person, Visibility.OCCLUDED, np.nan),
        "hidden": (person, Visibility.HIDDEN, np.nan),
    }
    placed_by, visibility, confidence = ([column] for column in zip(*points.values(), strict=True))
    skeleton, images = Skeleton(names=list(points)), [ImageRef(Path("a.png"))]
    labels = assemble(skeleton, images, [0], np.ones((8, 2)), visibility, None, confidence, placed_by=placed_by)
    kept = usable_animals({"file": labels}, skeleton, ["train"])["file"]
    names = np.array(skeleton.names)
    assert names[kept.placed[0]].tolist() == ["sure", "corrected", "occluded"]
    assert names[kept.visibility[0] == Visibility.UNLABELLED].tolist() == ["unsure", "inferred", "not_found", "filled"]


@pytest.fixture
def scenes(tmp_path):
    """Frames of one grey each: 10 and 20 have an animal, 30 has one with a box and no keypoint, and 40 has none."""
    images = [ImageRef(tmp_path / f"{grey}.png") for grey in (10, 20, 30, 40)]
    for image in images:
        write_image(image.path, np.full((120, 120, 3), int(image.path.stem), np.uint8))
    points = np.tile([[20.0, 20], [50, 50]], (4, 1, 1))
    points[2:] = np.nan
    boxes = [[15, 15, 55, 55]] * 3 + [[70, 70, 115, 115]]
    return assemble(Skeleton(names=["head", "tail"]), images, [0, 1, 2, 0], points, boxes=boxes)


def test_the_finder_sees_empty_frames_but_no_animal_as_background(scenes):
    background = find_background({"file": scenes}, {}, scenes.skeleton)
    training = scenes.select([0])  # the animal in 20 is held out
    task = FinderTask(torch.nn.Identity(), Recipe(), training, ImageStore(training), background)
    batch = task.batch(0, 200, np.random.default_rng(0))
    grey = batch["crops"].max((1, 2, 3))
    assert set(grey) == {10, 40} and 25 < (grey == 40).sum() < 60
    assert not batch["targets"][grey == 40].any() and batch["known"][grey == 40].all()
    assert batch["targets"][grey == 10, 0].max() > 0.9 and not batch["known"][grey == 10].all()
    known = task._known(0, np.array([[[1.0, 0, 0], [0, 1, 0]]]))
    assert not known[18:, 18:].any() and (~known).sum() == 6 * 6


def test_the_finder_is_shown_a_speck_in_a_corner_that_might_pass_for_an_animal(tmp_path):
    scene = np.zeros((1000, 1000, 3), np.uint8)
    scene[480:520, 480:520], scene[20:32, 20:32] = 100, 255
    write_image(tmp_path / "a.png", scene)
    labels = assemble(Skeleton(names=["head", "tail"]), [ImageRef(tmp_path / "a.png")], [0], [[480, 480], [520, 520]])
    labels.boxes = labels.filled_boxes()
    background = find_background({"file": labels}, {}, labels.skeleton)
    task = FinderTask(torch.nn.Identity(), Recipe(), labels, ImageStore(labels), background)
    batch = task.batch(0, 200, np.random.default_rng(0))
    with_speck = batch["crops"].max((1, 2, 3)) > 150
    assert with_speck.sum() > 25 and batch["targets"][with_speck, 0].max() < 0.01


def test_an_image_that_may_hold_an_animal_is_not_empty(scenes):
    def empty(labels, **validation):
        return find_background({"file": labels}, validation, labels.skeleton).empty_images.tolist()

    assert empty(scenes) == [3]
    assert empty(scenes, val=scenes.on_images(scenes.images, np.full(4, 3))) == []
    assert empty(replace(scenes, confidence=np.ones((4, 2)))) == []
    assert empty(replace(scenes, split=np.array(["train", "val", "val", "train"]))) == []
    assert empty(scenes.select([0])) == []
    extracted = [ImageRef(Path("labeled-data/video") / image.path.name) for image in scenes.images]
    assert empty(scenes.on_images(extracted, scenes.image_index)) == []


@pytest.mark.parametrize(("classes", "category"), [("Bird Bird", "bird"), ("Fish Fish", "fish"), ("Bird Fish", None)])
def test_animal_kingdoms_labels_say_which_animal_is_trained(classes, category):
    skeleton = load_skeleton("animal-kingdom")
    labels = assemble(
        skeleton, [ImageRef(Path("a.png"))], [0, 0], np.ones((2, 23, 2)), animal_parent_class=classes.split()
    )
    assert for_the_right_animal(skeleton, [labels], None).category == category
