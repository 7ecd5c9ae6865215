import numpy as np
import pytest

from alula import load_skeleton
from alula.core.crops import Preprocessing
from alula.media.images import read_image, write_image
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
    np.testing.assert_allclose(relations.sum(1), np.ones(14), rtol=1e-5)
    assert read_image(tmp_path / "plot.png").std() > 10
