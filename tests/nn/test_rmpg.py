import subprocess
import sys

import pytest
import torch

from alula import AlulaError
from alula.nn import RMPG, build, context_relations
from alula.nn.rmpg import attend

TINY = {"width": 20, "blocks": 1, "backbone_width": 8, "modules": [1, 1, 1]}


def context_information(queries, keys, values, scale):
    """Eq. 4 and 10 with the whole score matrix: stack the (L, d) sub-features, attend, and cut them apart again."""
    scores = torch.cat(queries) @ torch.cat(keys).T
    return ((scores * scale).softmax(-1) @ torch.cat(values)).split([len(each) for each in values])


def naive(node, feature, levels):
    """Eq. 5 to 9 on one (L, C) feature: decompose top-down, then compose bottom-up."""
    (count, mode), below = levels[0], levels[1:]
    axis = 1 if mode == "channel" else 0
    children = feature.chunk(count, axis)
    if below:
        children = [naive(child, share, below) for child, share in zip(node.nodes, children, strict=True)]
    joined = torch.cat(children, axis)
    queries, keys, values = (part.chunk(count, axis) for part in node.qkv(node.norm(joined)).chunk(3, 1))
    context = context_information(queries, keys, values, values[0].shape[1] ** -0.5)
    return joined + node.proj(torch.cat(context, axis))


def test_core_is_equation_4_as_printed():
    feature = torch.randn(20, 12, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    parts = feature.chunk(3, 1)
    # The printed equation has no scale, so the query undoes ours.
    ours = attend(feature[None] * 4**0.5, feature[None], feature[None], 3)[0]
    torch.testing.assert_close(ours, torch.cat(context_information(parts, parts, parts, 1), 1))


@pytest.mark.parametrize(
    "levels",
    [
        [(1, "channel")],
        [(3, "channel"), (3, "channel")],
        [(5, "channel"), (2, "channel")],
        [(2, "spatial"), (2, "spatial"), (2, "spatial")],
        [(3, "spatial"), (2, "channel"), (4, "spatial")],
    ],
)
def test_module_equals_a_naive_reading(levels):
    torch.manual_seed(0)
    module = RMPG(90, *zip(*levels, strict=True)).double().eval()
    maps = torch.randn(2, 90, 6, 4, dtype=torch.float64)
    for given, refined in zip(maps, module(maps), strict=True):
        feature = given.flatten(1).T
        feature = feature + naive(module.root, feature, levels)
        torch.testing.assert_close(refined.flatten(1).T, feature + module.mlp(feature))


@pytest.mark.parametrize("context", [True, False])
def test_only_context_lets_pixels_see_each_other(context):
    maps = torch.randn(1, 8, 3, 5, requires_grad=True)  # 15 positions do not split evenly
    RMPG(8, [2, 2], ["spatial", "channel"], context).eval()(maps)[0, :, 0, 0].square().sum().backward()
    assert maps.grad.any(1).sum() == (15 if context else 1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_largest_setting_infers_in_under_2_gb():
    # One score matrix at the root would take 4.8 GB.
    script = """
import torch
from alula.nn import RMPG
with torch.no_grad():
    assert RMPG(260, [5, 2]).eval()(torch.randn(1, 260, 96, 72)).isfinite().all()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) * 1024 < 2e9


@pytest.mark.parametrize(
    ("name", "options", "channels"),
    [("resnet-18", {}, 256), ("hourglass-52", {"width": 16}, 16), ("vitpose-b", {"depth": 1}, 768)],
)
def test_attaches_to_the_baselines(name, options, channels):
    net = build(name, 5, (64, 64), rmpg=[4, 2], **options).eval()
    maps = net(torch.randn(1, 3, 64, 64))
    maps.sum().backward()
    assert maps.shape == (1, 5, 16, 16)
    assert net.neck["rmpg"].root.proj.weight.grad.shape == (channels, channels)


def test_each_joint_is_supervised_in_the_branch_of_its_part():
    torch.manual_seed(0)
    parts = [[5, 1], [0], [2], [3], [6]]  # 4 is in none, so it goes with the torso
    net = build("rmpg-small", 7, parts=parts, **TINY).eval()
    images = torch.randn(2, 3, 64, 32)
    maps = net.forward_supervised(images)
    assert {name: each.shape[1] for name, each in maps.items()} == {"heatmaps": 7, "body": 1, "parts": 5, "joints": 7}
    torch.testing.assert_close(maps["heatmaps"], net(images))

    def branches_behind(output, module):
        weights = [node.proj.weight for node in module.root.nodes]
        return [
            at for at, grad in enumerate(torch.autograd.grad(output.sum(), weights, retain_graph=True)) if grad.any()
        ]

    assert [branches_behind(maps["joints"][:, k], net.joint_rmpg) for k in range(7)] == [
        [1],
        [0],
        [2],
        [3],
        [4],
        [0],
        [4],
    ]
    assert [branches_behind(maps["parts"][:, k], net.part_rmpg) for k in range(5)] == [[0], [1], [2], [3], [4]]
    with pytest.raises(AlulaError, match="needs `parts`"):
        build("rmpg-small", 7, **TINY).forward_supervised(images)


def test_a_faint_joint_attends_to_the_others():
    rows, columns = torch.meshgrid(torch.arange(32), torch.arange(32), indexing="ij")
    bumps = [
        height * torch.exp(-((rows - at) ** 2 + (columns - at) ** 2) / 8) for at, height in [(6, 1), (16, 0.1), (26, 1)]
    ]
    relations = context_relations(torch.stack(bumps)[None])[0]
    assert relations[0, 0] > 0.99
    assert relations[1, 1] < 0.4


@pytest.mark.filterwarnings("ignore")
def test_long_attention_is_traced_in_blocks_to_the_same_result():
    tokens = torch.randn(3, 2, 4500, 8, generator=torch.Generator().manual_seed(0))
    traced = torch.jit.trace(lambda *parts: attend(*parts, 2), tuple(tokens[:, :1]), check_trace=False)
    assert "scaled_dot_product" not in str(traced.graph)
    torch.testing.assert_close(traced(*tokens), attend(*tokens, 2), atol=1e-5, rtol=1e-4)
