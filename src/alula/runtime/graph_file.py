"""A network's ONNX graph on disk, and how to tell that it belongs to the weights and settings beside it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.runtime.cache import weights_digest
from alula.runtime.card import FINDER, FINDER_GRAPH, GRAPH, WEIGHTS, Card

PACKAGED_GRAPHS = Path(__file__).with_name("onnx")
MAX_GRAPH_BYTES = 64_000_000  # a graph holds no weights, and the largest bundled one is under 2 MB
STAMP_KEY = "alula.made_for"  # in the graph's metadata

# The names of a pose graph's input and outputs. UNMIRRORED is the maps mirrored back, for a crop that was mirrored.
CROPS, KEYPOINTS, CONFIDENCE, HEATMAPS, UNMIRRORED = "crops", "keypoints", "confidence", "heatmaps", "unmirrored"
EXTENT, PRESENCE = "extent", "presence"  # of a network that gives them
FLIP_ORDER = "unmirror.flip_order"  # the one tensor that comes from the card
# And those of a detector's.
IMAGE, BOXES, SCORES = "image", "boxes", "scores"


@dataclass(frozen=True)
class Graph:
    """A serialised ONNX graph, and the safetensors file that it points into."""

    data: bytes
    path: Path
    weights: Path
    stamp: str

    @cached_property
    def digest(self) -> str:
        """Of the graph, its weights and its settings together."""
        return hashlib.sha256(self.data + self.stamp.encode()).hexdigest()


@dataclass(frozen=True)
class GraphFile:
    """Where the graph for some weights belongs. `settings` is everything else that shapes it."""

    path: Path
    weights: Path
    settings: dict[str, Any]

    @cached_property
    def stamp(self) -> str:
        """A digest of the weights and settings, which the right graph carries."""
        made_for = json.dumps([weights_digest(self.weights), self.settings], sort_keys=True)
        return hashlib.sha256(made_for.encode()).hexdigest()

    def read(self) -> Graph | None:
        """The graph, unless it is absent or was made for something else."""
        data = self._content()
        # Searching the bytes spares a warm start the import of an ONNX parser.
        return self.holding(data) if self.stamp.encode() in data else None

    def holding(self, data: bytes) -> Graph:
        return Graph(data, self.path, self.weights, self.stamp)

    def is_foreign(self) -> bool:
        """Whether something lies there that is no graph of Alula's."""
        return (self.path.exists() or self.path.is_symlink()) and STAMP_KEY.encode() not in self._content()

    def write(self, data: bytes) -> None:
        if self.is_foreign():
            raise AlulaError(f"{self.path}: was not written by Alula, and would be replaced. Move it")
        with atomic_write(self.path) as temporary:
            temporary.write_bytes(data)

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() and self.path.stat().st_size <= MAX_GRAPH_BYTES else b""


def pose_graph_file(folder: Path, card: Card) -> GraphFile:
    return GraphFile(folder / GRAPH, folder / WEIGHTS, pose_settings(card))


def finder_graph_file(folder: Path) -> GraphFile:
    return GraphFile(folder / FINDER_GRAPH, folder / FINDER, {})


def detector_graph_file(folder: Path) -> GraphFile:
    return GraphFile(folder / GRAPH, folder / WEIGHTS, {"architecture": "scene-detector"})


def decoded_outputs(card: Card) -> list[str]:
    return [KEYPOINTS, CONFIDENCE, *([EXTENT, PRESENCE] if card.extent else [])]


def pose_settings(card: Card) -> dict[str, Any]:
    """The facts of a card that its graph has built in. Cropping and int8 ranges are applied from outside."""
    return {
        **card.model_dump(mode="json", include={"architecture", "options", "decoder"}),
        **card.preprocessing.model_dump(mode="json", include={"width", "height", "alignment", "mean", "std"}),
        "flip_order": card.flip_order,
        **({"extent": True} if card.extent else {}),  # graphs without it keep their stamp
    }
