"""The PyTorch graphs that a model folder stands for."""

from pathlib import Path

from torch import nn

from alula.nn.graph import Decoder, FlipAverage, HeatmapGraph, PoseGraph
from alula.nn.int8 import round_inputs
from alula.runtime.card import Card, read_card
from alula.runtime.pytorch.weights import load_network


def pose_graph(net: nn.Module, card: Card, flip_test: bool = False) -> PoseGraph:
    spec = card.preprocessing
    heatmaps = HeatmapGraph(net, spec, _average(card) if flip_test else None)
    return PoseGraph(heatmaps, Decoder(spec, card.decoder)).eval()


def flip_graph(card: Card, decoded: bool) -> nn.Module:
    """What follows the network in a flip test, on its own."""
    return nn.Sequential(_average(card), Decoder(card.preprocessing, card.decoder)) if decoded else _average(card)


def load_graph(folder: Path, flip_test: bool, int8: bool = False) -> PoseGraph:
    card, net = read_card(folder), load_network(folder)
    if int8:
        round_inputs(net, card.int8_ranges)
    return pose_graph(net, card, flip_test)


def _average(card: Card) -> FlipAverage:
    return FlipAverage(card.preprocessing, card.skeleton.flip_order.tolist())
