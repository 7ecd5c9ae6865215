import itertools

import pytest
import torch
import torch.nn.functional as F

from alula.nn import GatedLSBlock, LSConv, build

OPTIONS = [{}, {"gate": False}, {"expansion": 1}, {"conv_ratio": 0.5}, {"lsconv": "decomposed"}]


def shaken(module):
    """Norm layers start as identities, which would hide a misplaced one."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return module.eval().requires_grad_(False)


def test_lsconv_filters_each_pixel_with_its_own_interleaved_kernel():
    conv, x = shaken(LSConv(16)), torch.randn(1, 16, 4, 5)
    kernels = conv.kernel_norm(conv.kernels(conv.perceive(x))).view(2, 3, 3, 4, 5)
    padded, filtered = F.pad(x[0], (1, 1, 1, 1)), torch.empty_like(x)
    for channel, row, column in itertools.product(range(16), range(4), range(5)):
        patch = padded[channel, row : row + 3, column : column + 3]
        filtered[0, channel, row, column] = (patch * kernels[channel % 2, :, :, row, column]).sum()
    torch.testing.assert_close(conv(x), conv.norm(filtered) + x)


def test_block_follows_equations_1_to_3():
    block, x = shaken(GatedLSBlock(32)), torch.randn(2, 32, 6, 5)
    normal = F.layer_norm(x.movedim(1, -1), [32], block.norm.weight, block.norm.bias, 1e-6).movedim(-1, 1)
    gate, identity, mixed = block.expand(normal).split([85, 53, 32], 1)
    torch.testing.assert_close(block(x), block.project(F.gelu(gate) * torch.cat([identity, block.conv(mixed)], 1)) + x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", OPTIONS)
def test_traced_form_is_the_same_function_at_any_batch_size(options):
    block, x = shaken(GatedLSBlock(32, **options)), torch.randn(3, 32, 9, 7)
    torch.testing.assert_close(torch.jit.trace(block, x[:1])(x), block(x), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("options", OPTIONS)
def test_every_weight_learns_under_autocast(options):
    block = GatedLSBlock(16, **options).to(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        block(torch.randn(2, 16, 8, 8)).square().mean().backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in block.parameters())


@pytest.mark.parametrize("side", [256, 328])
def test_both_of_the_papers_input_sizes(side):
    net = build("gated-hrnet-w16", 23, modules=[1, 1, 1], blocks=1, stages=[2, 3, 4]).eval()
    assert net(torch.zeros(1, 3, side, side)).shape == (1, 23, side // 4, side // 4)
