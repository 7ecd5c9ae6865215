"""Sizes against the papers' tables, to the digits that MMPose's own counter gives."""

import pytest
import torch

from alula.nn import RMPG, build, count_gflops, count_parameters


def weightless(make, *arguments, **options):
    with torch.device("meta"):
        return make(*arguments, **options)


@pytest.mark.parametrize(
    ("name", "keypoints", "size", "parameters", "gflops"),
    [
        ("resnet-50", 23, (256, 256), 34_001_239, 7.2733),
        ("resnet-101", 23, (256, 256), 52_993_367, 12.1352),
        ("hourglass-52", 23, (256, 256), 94_849_431, 28.6591),
        ("cspnext-m", 23, (256, 256), 17_529_759, 4.0853),
        ("hrnet-w32", 23, (256, 256), 28_536_311, 10.2479),
        ("hrnet-w48", 23, (256, 256), 63_596_039, 20.9956),
        ("hrformer-s", 23, (256, 192), 7_746_977, 3.3317),
        ("vitpose-b", 17, (256, 192), 89_993_745, 17.8638),
    ],
)
def test_baselines_match_table_1(name, keypoints, size, parameters, gflops):
    net = weightless(build, name, keypoints, size)
    assert count_parameters(net) == parameters
    assert count_gflops(net, size, attention=name != "vitpose-b") == pytest.approx(gflops, abs=5e-5)


@pytest.mark.parametrize(
    ("options", "millions"),
    [
        ({}, 28.372031),
        ({"stages": [3]}, 25.676),
        ({"stages": [4]}, 19.667),
        ({"expansion": 1.5}, 28.300),
        ({"expansion": 1, "lsconv": "decomposed"}, 28.255),
    ],
)
def test_gated_hrnet_has_the_size_of_the_released_block(options, millions):
    net = weightless(build, "gated-hrnet-w32", 23, **options)
    assert round(count_parameters(net) / 1e6, 3 if options else 6) == millions


@pytest.mark.parametrize(("gp", "millions"), [([2, 2], 11.8), ([2, 2, 2], 21.3), ([4, 4], 16.5), ([4, 4, 4], 54.4)])
def test_spatial_rmpg_matches_table_6(gp, millions):
    assert round(count_parameters(weightless(RMPG, 768, gp, "spatial")) / 1e6, 1) == millions


@pytest.mark.parametrize(("gp", "millions"), [([2, 2], 101.8), ([4, 4], 106.5)])
def test_vitpose_with_spatial_rmpg_matches_table_5(gp, millions):
    net = weightless(build, "vitpose-b", 17, rmpg={"gp": gp, "mode": "spatial"})
    assert round(count_parameters(net) / 1e6, 1) == millions


@pytest.mark.parametrize(("name", "millions"), [("rmpg-small", 37.1), ("rmpg-large", 50.7), ("resnet-152", 68.6)])
def test_other_networks_are_within_3_percent(name, millions):
    assert count_parameters(weightless(build, name, 17)) / 1e6 == pytest.approx(millions, rel=0.03)
