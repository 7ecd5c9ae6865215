"""Opening a network's graph, and making it where it is missing or out of date, as in a model folder of Alula 0.2.0."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.extras import require_train_extra
from alula.runtime.cache import read_entry, write_entry
from alula.runtime.card import Card, read_card
from alula.runtime.graph_file import (
    FLIP_ORDER,
    PACKAGED_GRAPHS,
    Graph,
    GraphFile,
    detector_graph_file,
    finder_graph_file,
    pose_graph_file,
    pose_settings,
)

# What `alula train` makes by default has bare graphs in the package, so such folders need no PyTorch.
TEMPLATE_ARCHITECTURE, TEMPLATE_SIDES = "gated-resnet-18", (128, 160, 192)
FINDER_TEMPLATE = PACKAGED_GRAPHS / "finder.onnx"
_HEAD_WEIGHTS = ("head.weight", "head.bias")
_HEAD_CHANNELS_PER_KEYPOINT = 4

log = logging.getLogger(__name__)


def open_pose_graph(folder: Path, card: Card) -> Graph:
    file = pose_graph_file(folder, card)
    return file.read() or _renew(file, lambda: _make_pose_graph(folder, card, file))


def open_finder_graph(folder: Path) -> Graph:
    file = finder_graph_file(folder)
    return file.read() or _renew(file, lambda: _make_finder_graph(file))


def open_detector_graph(folder: Path) -> Graph:
    file = detector_graph_file(folder)
    return file.read() or _renew(file, lambda: _make_detector_graph(file))


def complete_folder(folder: Path) -> None:
    """Give a model folder every graph that it lacks, so that it runs without PyTorch."""
    card = read_card(folder)
    open_pose_graph(folder, card)
    if card.finder:
        open_finder_graph(folder)


def cached_graph(file: GraphFile, make: Callable[[], bytes]) -> Graph:
    """The graph that belongs in `file`, from the cache. `make` runs only if it is not there."""
    key = ["graph", file.stamp]
    if (entry := read_entry(key)) is None:
        entry = np.frombuffer(make(), np.uint8)
        write_entry(key, entry)
    return file.holding(entry.tobytes())


def pose_template(side: int) -> Path:
    return PACKAGED_GRAPHS / f"{TEMPLATE_ARCHITECTURE}-{side}.onnx"


def template_card(card: Card, side: int) -> Card:
    """The card that a template was traced from, with the skeleton of `card`."""
    spec = Preprocessing(width=side, height=side)
    return Card(architecture=TEMPLATE_ARCHITECTURE, skeleton=card.skeleton, preprocessing=spec)


def _renew(file: GraphFile, make: Callable[[], bytes]) -> Graph:
    graph = cached_graph(file, make)
    try:
        file.write(graph.data)
    except (AlulaError, OSError) as error:
        log.info("%s: runs with a graph from the cache, since it cannot be given one (%s)", file.path.parent, error)
    else:
        log.info("Wrote %s for the weights and card beside it. It runs them without PyTorch", file.path)
    return graph


def _make_pose_graph(folder: Path, card: Card, file: GraphFile) -> bytes:
    import onnx

    from alula.runtime.onnx_weights import embed_weights, link_weights, stored_tensors

    side = card.preprocessing.width
    if side not in TEMPLATE_SIDES or file.settings != pose_settings(template_card(card, side)):
        stored_tensors(file.weights)  # installing PyTorch would not mend a damaged file
        fault = "does not fit the weights and card" if file.path.exists() else "is missing, as in Alula 0.2.0's models"
        step = f'Then run `alula models "{folder}"` once. After that the folder runs without the extra'
        require_train_extra(f"{file.path}: {fault}. Making it", then=step)
        from alula.runtime.pytorch.weights import make_pose_graph

        return make_pose_graph(folder)
    bare = onnx.load_from_string(pose_template(side).read_bytes())
    for head in (each for each in bare.graph.input if each.name in _HEAD_WEIGHTS):
        head.type.tensor_type.shape.dim[0].dim_value = _HEAD_CHANNELS_PER_KEYPOINT * len(card.skeleton)
    embed_weights(bare, {FLIP_ORDER: card.skeleton.flip_order.astype(np.int64)})
    return link_weights(bare, file.weights, file.stamp)


def _make_detector_graph(file: GraphFile) -> bytes:
    require_train_extra(f"{file.path}: is missing or does not fit the weights. Making it")
    from alula.runtime.pytorch.weights import make_detector_graph

    return make_detector_graph(file.path.parent)


def _make_finder_graph(file: GraphFile) -> bytes:
    import onnx

    from alula.runtime.onnx_weights import link_weights

    return link_weights(onnx.load_from_string(FINDER_TEMPLATE.read_bytes()), file.weights, file.stamp)
