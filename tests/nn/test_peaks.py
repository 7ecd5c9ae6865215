import numpy as np
import pytest
import torch

from alula.nn.peaks import DECODERS


def bumps(centres, height=32, width=24):
    cells = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1)
    return 0.8 * torch.exp(-(cells - centres[..., None, None, :]).square().sum(-1) / 8)


@pytest.mark.parametrize("name", DECODERS)
def test_finds_a_gaussian_between_cells(name):
    centres = 8 + 8 * torch.rand(3, 10, 2, generator=torch.Generator().manual_seed(0))
    found, scores = DECODERS[name](bumps(centres))
    assert (found - centres).abs().max() <= (0.25 if name == "quarter" else 0.01)
    assert ((scores > 0.75) & (scores <= 0.8)).all()


@pytest.mark.parametrize("name", DECODERS)
def test_flat_empty_and_corner_maps_stay_finite(name):
    corners = bumps(torch.tensor([[0.0, 0], [23, 31]]))
    maps = torch.cat([corners, torch.zeros(1, 32, 24), -torch.ones(1, 32, 24), torch.ones(1, 32, 24)])[None]
    found, scores = DECODERS[name](maps)
    assert found.isfinite().all()
    assert found[0, 2:4].eq(-1).all()
    np.testing.assert_allclose(scores[0], [0.8, 0.8, 0, -1, 1])
