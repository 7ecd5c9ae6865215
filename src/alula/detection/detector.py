"""Images in, boxes out: a detector that Alula trained, one from the hub, or a model's own finder."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alula.core.boxes import boxes_from
from alula.core.errors import AlulaError
from alula.core.extras import require_train_extra
from alula.core.settings import read_settings
from alula.core.skeleton import BUNDLED_MODELS
from alula.detection.detections import Detections
from alula.detection.exposure import brightened
from alula.detection.networks import Sight
from alula.media.images import resize
from alula.runtime.cache import weights_digest
from alula.runtime.card import FINDER, WEIGHTS, read_card, read_detector_card
from alula.runtime.devices import choose_device, choose_precision
from alula.runtime.folder import find_detector
from alula.runtime.graph_file import BOXES, PACKAGED_GRAPHS, SCORES, Graph, GraphFile
from alula.runtime.hub import HUB_CONFIG, HUB_PROCESSING, HUB_WEIGHTS, Pin, fetch
from alula.runtime.int8 import Ranges
from alula.runtime.migration import cached_graph, open_detector_graph, open_finder_graph

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_PIN = Pin(
    revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    digest="830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
DEFAULT_GRAPH = PACKAGED_GRAPHS / "detr-resnet-50.onnx"
DEFAULT_RANGES = Path(__file__).with_name("detector_ranges.json")  # of its convolutions' inputs, for int8
# The animals among its classes. Its "mouse" is the kind on a desk.
DEFAULT_ANIMALS = ("bird", "person", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
BIRD_DETECTOR = "bird-detector"
_OWN_SCORES, _AS_DETR_SCORES = (0.2, 0.45, 0.6, 1.0), (0.5, 0.9, 0.97, 0.995)  # each pair is worth as much


class Detector(ABC):
    """Finds one kind of animal. Subclasses say where the graph is and how large its input is."""

    sight: Sight
    name: str
    revision: str | None = None  # the commit of a hub model
    _weights: Path
    _label = 0  # this animal's column among the graph's scores

    def __init__(self, device: str, precision: str, calibrated: bool = False) -> None:
        self.device = choose_device(device)
        self.precision = choose_precision("auto" if precision == "int8" else precision, self.device, calibrated)

    @property
    def provenance(self) -> dict[str, str | None]:
        """What runs: its name, its hub revision (None for a folder or finder), its weights' SHA-256 and precision."""
        digest = weights_digest(self._weights)
        return {"name": self.name, "revision": self.revision, "digest": digest, "precision": self.precision}

    def detect(self, image: np.ndarray, side: int = 320, min_score: float = 0.0) -> Detections:
        """The boxes in an RGB image that is scaled to about `side` x `side` pixels."""
        size = np.array(image.shape[1::-1])
        scaled = resize(image, self._input_size(size, side))
        # A finder has learned its footage as dark as it is.
        shares, scores = self._run((scaled if self.sight.whole_frame else brightened(scaled))[None])
        likely = scores[:, self._label] >= min_score
        boxes = boxes_from(shares[likely, :2], shares[likely, 2:]).clip(0, 1) * np.tile(size, 2) - 0.5
        return Detections(boxes, scores[likely, self._label].astype(float))

    def _input_size(self, size: np.ndarray, side: int) -> tuple[int, int]:
        height, width = self._shape()
        return (width, height) if width > 0 else scaled_size(size, side / np.sqrt(size.prod()))

    def _int8_ranges(self) -> Ranges:
        return {}

    @abstractmethod
    def _onnx_graph(self) -> Graph: ...

    @abstractmethod
    def _torch_graph(self) -> Any: ...

    def _shape(self) -> tuple[int, int]:
        """The input's height and width; -1 where they may vary."""
        return -1, -1

    @cached_property
    def _run(self) -> Callable[[np.ndarray], tuple[np.ndarray, ...]]:
        if self.device != "cpu":
            from alula.runtime.pytorch.gpu import TorchGraph

            return TorchGraph(self._torch_graph(), self.device, half=self.precision == "half")
        from alula.runtime.cpu import CpuGraph

        ranges = self._int8_ranges() if self.precision == "int8" else None
        return CpuGraph(self._onnx_graph(), [BOXES, SCORES], (1, *self._shape(), 3), self.precision != "f32", ranges)


class HubDetector(Detector):
    """Any transformers detection model, by hub id or folder. Its class is looked up by name."""

    sight = Sight(min_score=0.5, even_score=0.85, sure_score=0.9)

    def __init__(self, name: str, category: str, device: str = "auto", precision: str = "auto") -> None:
        advice = "or do without a detector, with --boxes LABELS or --whole-image"
        if category == "bird":
            advice = f"or use the bundled --detector {BIRD_DETECTOR}, {advice}"
        self._folder = fetch(name, advice, DEFAULT_PIN if name == DEFAULT_DETECTOR else None, with_processing=True)
        self._weights = self._folder / HUB_WEIGHTS
        if self._folder == Path(name):
            self.name = self._folder.resolve().name  # runs get shared, so not where it lies
        else:
            self.name, self.revision = name, self._folder.name
        super().__init__(device, precision, calibrated=self.name == DEFAULT_DETECTOR)
        self._config = read_settings(self._folder / HUB_CONFIG)
        labels = {label.lower(): int(number) for number, label in self._config.get("id2label", {}).items()}
        if category.lower() not in labels:
            raise AlulaError(f"{name} has no class named {category!r}: use --detector, --boxes or --whole-image")
        self._label = labels[category.lower()]
        processing = self._folder / HUB_PROCESSING
        self._processing = read_settings(processing) if processing.is_file() else {}

    def make_graph(self) -> bytes:
        """Trace the ONNX graph, which points into the detector's own weights and serves all its classes."""
        require_train_extra(f"The first run of the detector {self.name}", "transformers")
        from alula.runtime.pytorch.hub_detector import make_detector_graph

        return make_detector_graph(self._torch_graph(), self._shape(), self._graph_file)

    @cached_property
    def _graph_file(self) -> GraphFile:
        """Nothing is written among a detector's own files, so the path only names it in errors."""
        return GraphFile(self._folder, self._weights, {"config": self._config, "processing": self._processing})

    def _shape(self) -> tuple[int, int]:
        size = self._processing.get("size")
        return (size["height"], size["width"]) if isinstance(size, dict) and "height" in size else (-1, -1)

    def _int8_ranges(self) -> Ranges:
        return read_settings(DEFAULT_RANGES)

    def _onnx_graph(self) -> Graph:
        packaged = replace(self._graph_file, path=DEFAULT_GRAPH).read()  # fits the default detector's files only
        return packaged or cached_graph(self._graph_file, self.make_graph)

    def _torch_graph(self) -> Any:
        require_train_extra("Detection on a GPU", "transformers")
        from alula.runtime.pytorch.hub_detector import HubDetectorGraph

        return HubDetectorGraph(self._folder, self._processing)


class TrainedDetector(Detector):
    """A detector that `alula train` made from boxes."""

    sight = Sight(
        min_score=0.15,
        even_score=0.4,
        sure_score=0.7,
        overview_side=288,
        close_side=192,
        tile_side=672,
        smallest=28,
        largest=130,
    )

    def __init__(self, folder: Path, device: str = "auto", precision: str = "auto") -> None:
        self.name, self._weights, self._card = folder.resolve().name, folder / WEIGHTS, read_detector_card(folder)
        super().__init__(device, precision, calibrated=bool(self._card.int8_ranges))

    def _int8_ranges(self) -> Ranges:
        return self._card.int8_ranges

    def _onnx_graph(self) -> Graph:
        return open_detector_graph(self._weights.parent)

    def _torch_graph(self) -> Any:
        from alula.runtime.pytorch.graphs import load_detector_graph

        return load_detector_graph(self._weights)


class BirdDetector(HubDetector):
    """DETR, and Alula's own detector for the small and the dark birds that DETR takes for kites or passes over."""

    sight = Sight(min_score=0.5, even_score=0.97, sure_score=0.995)  # it gives many a leaf 0.9

    def __init__(self, device: str = "auto", precision: str = "auto") -> None:
        super().__init__(DEFAULT_DETECTOR, "bird", device, precision)
        self._own = TrainedDetector(BUNDLED_MODELS / BIRD_DETECTOR, device, precision)

    @property
    def provenance(self) -> dict[str, str | None]:
        return super().provenance | {"second": self._own.name, "second_digest": self._own.provenance["digest"]}

    def detect(self, image: np.ndarray, side: int = 320, min_score: float = 0.0) -> Detections:
        own = self._own.detect(image, side, _OWN_SCORES[0])
        if side > self.sight.overview_side:
            own = own.select(own.size * side / np.sqrt(image.shape[0] * image.shape[1]) < self._own.sight.largest)
        own = replace(own, score=np.interp(own.score, _OWN_SCORES, _AS_DETR_SCORES))
        return super().detect(image, side, min_score) + own.select(own.score >= min_score)


class FinderDetector(Detector):
    """The detector that `alula train` made for a model's own animal."""

    name = "finder"
    sight = Sight(min_score=0.35, even_score=0.35, sure_score=0.35, whole_frame=True)

    def __init__(self, folder: Path, input_side: int, device: str = "auto", precision: str = "auto") -> None:
        super().__init__(device, precision)
        self._weights = folder / FINDER
        self._side = input_side

    def _input_size(self, size: np.ndarray, side: int) -> tuple[int, int]:
        return scaled_size(size, self._side / size.max())

    def _onnx_graph(self) -> Graph:
        return open_finder_graph(self._weights.parent)

    def _torch_graph(self) -> Any:
        from alula.runtime.pytorch.graphs import load_finder_graph

        return load_finder_graph(self._weights)


def detector_for(folder: Path, device: str = "auto", name: str | None = None, precision: str = "auto") -> Detector:
    """The detector called `name`, or else the model's own finder, or else the default for its animal."""
    card = read_card(folder)
    if card.finder and not name:
        return FinderDetector(folder, card.finder.input_side, device, precision)
    if name and (trained := find_detector(name)):
        return TrainedDetector(trained, device, precision)
    if card.skeleton.category == "bird" and name in (None, DEFAULT_DETECTOR):
        return BirdDetector(device, precision)
    if not card.skeleton.category or not (name or card.skeleton.category in DEFAULT_ANIMALS):
        raise AlulaError(
            f"{folder}: has no finder, and its skeleton's `category` is none of {', '.join(DEFAULT_ANIMALS)}. "
            "Use --boxes, --whole-image, or a --detector that knows the category"
        )
    return HubDetector(name or DEFAULT_DETECTOR, card.skeleton.category, device, precision)


def scaled_size(size: np.ndarray, scale: float) -> tuple[int, int]:
    """Whole multiples of the networks' stride, which also keeps the number of compiled shapes small."""
    width, height = (32 * np.clip(np.round(size * scale / 32), 2, 128)).astype(int).tolist()
    return width, height
