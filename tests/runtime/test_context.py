import numpy as np
import pytest
from torch import nn

from alula import Skeleton, load_skeleton
from alula.core.crops import Preprocessing
from alula.media.images import read_image, write_image
from alula.nn.architectures import ARCHITECTURES, Architecture
from alula.runtime.card import Card
from alula.runtime.context import save_context_plot
from alula.runtime.pytorch.weights import build_network, save_model

TINY = {"width": 20, "blocks": 1, "backbone_width": 8, "modules": [1, 1, 1], "parts": [[0], [1], [2], [3], [4]]}


@pytest.mark.parametrize(
    ("name", "options", "decoder"), [("rmpg-small", TINY, "quarter"), ("resnet-18", {}, "softmax")]
)
def test_draws_the_relations(name, options, decoder, tmp_path):
    spec = Preprocessing(width=64, height=64)
    card = Card(architecture=name, options=options, skeleton=load_skeleton("lsp"), preprocessing=spec, decoder=decoder)
    save_model(build_network(card), card, tmp_path)
    write_image(tmp_path / "photo.png", np.random.default_rng(0).integers(256, size=(80, 90, 3), dtype=np.uint8))
    relations = save_context_plot(tmp_path, tmp_path / "photo.png", tmp_path / "plot.png", [10, 10, 70, 70])
    assert relations.shape == (14, 14)
    assert read_image(tmp_path / "plot.png").std() > 10


def test_relations_are_those_of_the_joints_in_the_box(tmp_path, monkeypatch):
    """The heatmaps here are the colour channels: red and green peak at one place, and blue apart from them."""
    monkeypatch.setitem(
        ARCHITECTURES,
        "channels",
        Architecture(lambda keypoints: nn.Sequential(nn.AvgPool2d(4), nn.BatchNorm2d(keypoints))),
    )
    spec = Preprocessing(width=64, height=64, padding=1, mean=(0, 0, 0), std=(1, 1, 1))
    card = Card(
        architecture="channels",
        skeleton=Skeleton(names=["red", "green", "blue"]),
        preprocessing=spec,
        decoder="quarter",
    )
    save_model(build_network(card), card, tmp_path)
    photo = np.zeros((64, 200, 3), np.uint8)
    photo[8:24, 8:24, :2] = photo[40:56, 40:56, 2] = 255
    photo[:, 100:, 1:] = 255  # outside the box, where it would tie green to blue
    write_image(tmp_path / "photo.png", photo)
    relations = save_context_plot(tmp_path, tmp_path / "photo.png", tmp_path / "plot.png", [-0.5, -0.5, 63.5, 63.5])
    np.testing.assert_allclose(relations, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]], atol=0.01)
