from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

import alula
from alula.core.boxes import box_iou, boxes_around
from alula.core.crops import Preprocessing
from alula.core.labels import ImageRef, outline_column
from alula.formats.assemble import assemble
from alula.nn.extent import decode_extent
from alula.training.detector_loss import cell_centres, detector_loss
from alula.training.detector_task import DetectorTask
from alula.training.images import ImageStore
from alula.training.losses import extent_loss
from alula.training.painting import DevicePainter, Painter, Pictures
from alula.training.pasting import OWN_LAYER
from alula.training.pose_samples import PoseSamples
from alula.training.recipe import Recipe, load_recipe
from alula.training.samples import join

SPEC = Preprocessing(width=64, height=64, padding=1.3)
DIAMOND = np.array([[30.0, 60], [60, 42], [90, 60], [60, 78]])


@pytest.fixture
def diamonds(tmp_path):
    """Six photos of one outlined red diamond on black."""
    images = [ImageRef(tmp_path / f"{number}.png") for number in range(6)]
    for image in images:
        pixels = np.zeros((120, 120, 3), np.uint8)
        alula.write_image(image.path, cv2.fillPoly(pixels, [DIAMOND.astype(np.int32)], (255, 0, 0)))
    skeleton = alula.Skeleton(names=["head", "tail"])
    points, boxes = np.tile(DIAMOND[[0, 2]], (6, 1, 1)), np.tile(boxes_around(DIAMOND), (6, 1))
    labels = assemble(skeleton, images, np.arange(6), points, boxes=boxes)
    return join([replace(labels, outline=outline_column([(DIAMOND,)] * 6))], skeleton)


def draw(labels, count, **augmentation):
    pictures, recipe = Pictures(labels, ImageStore(labels)), Recipe(augmentation={"empty": 0, **augmentation})
    return pictures, PoseSamples(labels, pictures, None, recipe, SPEC).draw(0, count, np.random.default_rng(0))


def paint(painter, layers, device="cpu"):
    sketch = painter.sketch("crops", layers, SPEC)
    images, top = painter.paint("crops", {k: torch.from_numpy(v).to(device) for k, v in sketch.items()}, SPEC)
    return images.cpu().numpy(), top.cpu().numpy()


def box_of(mask):
    return boxes_around(np.argwhere(mask)[:, ::-1])


def test_the_extent_of_a_turned_animal_is_that_of_its_pixels(diamonds):
    pictures, samples = draw(diamonds, 20, spin=1, scale=(1, 1.3), shift=0.05)
    images, _ = paint(Painter(pictures), samples.layers)
    np.testing.assert_allclose([box_of(image[0] > 60) for image in images], samples.truth["box"], atol=1.5)


def test_neighbours_lie_behind_and_before_an_animal_that_stays_in_its_place(diamonds):
    pictures, samples = draw(diamonds, 60, neighbours=1)
    (alone, _), (crowded, top) = (paint(Painter(pictures), layers) for layers in (samples.alone, samples.layers))
    on_animal = alone[:, 0] > 250
    assert (top[on_animal] >= OWN_LAYER).mean() > 0.99 and 0.01 < (top[on_animal] > OWN_LAYER).mean() < 0.3
    assert ((top > 0) & (top < OWN_LAYER)).any((1, 2)).mean() > 0.5
    assert (crowded[:, 0] > 100).sum() > 1.5 * on_animal.sum()


def test_the_gpu_code_paints_the_same_samples(diamonds):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pictures, samples = draw(diamonds, 20, neighbours=1, spin=0.5)
    on_device = DevicePainter(pictures, np.arange(pictures.count), torch.device(device), compile=False)
    (expected, expected_top), (found, top) = (
        paint(Painter(pictures), samples.layers),
        paint(on_device, samples.layers, device),
    )
    assert np.abs(found - expected).mean() < 0.5 and (top != expected_top).mean() < 0.005


def test_the_loss_leads_to_the_extent_and_to_whether_an_animal_is_there():
    corners, has_animal = torch.tensor([[[4.3, 6.6], [20.2, 27.5]]]).expand(2, 2, 2), torch.tensor([True, False])
    maps = torch.zeros(2, 4, 32, 32, requires_grad=True)
    optimiser = torch.optim.Adam([maps], 0.3, eps=1e-12)
    for _ in range(200):
        optimiser.zero_grad()
        extent_loss(maps, corners, has_animal, 1.0).backward()
        optimiser.step()
    found, presence = decode_extent(maps.detach())
    torch.testing.assert_close(found[0], corners[0], atol=0.15, rtol=0)
    assert presence[0] > 0.95 and presence[1] < 0.05


def test_every_animal_in_a_collage_lies_in_a_box(diamonds):
    recipe = load_recipe("detector", {"preprocessing.width": 128, "preprocessing.height": 128})
    task = DetectorTask(torch.nn.Identity(), recipe, diamonds, np.zeros(6, int))
    batch = task.batch(0, 30, np.random.default_rng(0))
    assert batch["exists"].sum(1).max() > 4
    for image, boxes, exists in zip(batch["collage"], batch["boxes"], batch["exists"], strict=True):
        unexplained = image[..., 0] > 100
        for x1, y1, x2, y2 in (boxes[exists] + [-1, -1, 2, 2]).clip(0).astype(int):
            unexplained[y1:y2, x1:x2] = False
        assert unexplained.mean() < 0.01


def test_the_detectors_loss_leads_to_the_boxes_and_leaves_a_crowd_alone():
    cells, boxes = cell_centres(96, 96), torch.tensor([[[8.0, 10, 40, 50], [70, 12, 80, 20], [50, 60, 95, 95]]])
    wanted = torch.tensor([[True, True, False]])
    learned = torch.zeros(1, len(cells), 5, requires_grad=True)
    optimiser = torch.optim.Adam([learned], 0.05)
    for _ in range(250):
        optimiser.zero_grad()
        logits, centres, sizes = 3 * learned[..., :1] - 2, cells + 16 * learned[..., 1:3], 20 * learned[..., 3:].exp()
        detector_loss(torch.cat([logits, centres, sizes], -1), cells, boxes, wanted, ~wanted).backward()
        optimiser.step()
    sure = torch.cat([centres - sizes / 2, centres + sizes / 2], -1)[logits[..., 0] > 0].detach().numpy()
    overlaps = box_iou(sure, boxes[wanted].numpy())
    assert overlaps.max(0).min() > 0.8 and overlaps.max(1).min() > 0.7
    assert not learned[0, (cells > 62).all(1)].any()


def test_a_trained_detector_serves_predict_and_outlines_survive_a_file(diamonds, tmp_path):
    alula.save_labels(diamonds, tmp_path / "labels.json", "coco")
    np.testing.assert_allclose(alula.load_labels(tmp_path / "labels.json").outline[3][0], DIAMOND)
    small = {"preprocessing.width": 64, "preprocessing.height": 64}
    settings = {"pretrained": None, "epochs": 1, "batch": 3, "device": "cpu"}
    card = alula.train_detector(tmp_path / "labels.json", tmp_path / "mine", overrides=small, **settings)
    assert card.data == ["labels.json"] and card.int8_ranges
    detector = alula.load("bird", detector=str(tmp_path / "mine")).detector()
    assert (
        detector.name == "mine" and len(detector.detect(np.zeros((64, 64, 3), np.uint8), 64)) == 8 * 8 + 4 * 4 + 2 * 2
    )
    with pytest.raises(alula.AlulaError, match="already holds a model"):
        alula.train_detector(diamonds, tmp_path / "mine", **settings)
