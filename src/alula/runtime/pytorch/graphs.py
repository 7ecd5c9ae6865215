"""The PyTorch graphs that a model folder stands for."""

from pathlib import Path

from torch import nn

from alula.nn.detector import SceneDetector, SceneDetectorGraph
from alula.nn.finder import Finder, FinderGraph
from alula.nn.graph import Decoder, HeatmapGraph, PoseGraph, Unmirror
from alula.runtime.card import Card, read_card
from alula.runtime.pytorch.weights import load_network, load_weights


def pose_graph(net: nn.Module, card: Card, flip_test: bool = False) -> PoseGraph:
    spec = card.preprocessing
    unmirror = Unmirror(spec, card.flip_order) if flip_test else None
    return PoseGraph(HeatmapGraph(net, spec, unmirror), Decoder(spec, card.decoder, card.extent)).eval()


def load_graph(folder: Path, flip_test: bool) -> PoseGraph:
    return pose_graph(load_network(folder), read_card(folder), flip_test)


def load_detector_graph(weights: Path) -> SceneDetectorGraph:
    return SceneDetectorGraph(load_weights(SceneDetector(), weights))


def load_finder_graph(weights: Path) -> FinderGraph:
    return FinderGraph(load_weights(Finder(), weights))
