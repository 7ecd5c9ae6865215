"""The PyTorch graphs that a model folder stands for."""

from pathlib import Path

from torch import nn

from alula.nn.graph import HeatmapGraph, PoseGraph
from alula.nn.int8 import round_inputs
from alula.runtime.card import Card
from alula.runtime.folder import read_card
from alula.runtime.weights import load_network


def pose_graph(net: nn.Module, card: Card, flip_test: bool = False) -> PoseGraph:
    flip_order = card.skeleton.flip_order.tolist() if flip_test else None
    return PoseGraph(HeatmapGraph(net, card.preprocessing, flip_order), card.decoder).eval()


def load_graph(folder: Path, flip_test: bool, int8: bool = False) -> PoseGraph:
    card, net = read_card(folder), load_network(folder)
    if int8:
        round_inputs(net, card.int8_ranges)
    return pose_graph(net, card, flip_test)
