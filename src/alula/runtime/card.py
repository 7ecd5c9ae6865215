"""The JSON card that describes a model folder, and the names of the files beside it."""

import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from alula.core.crops import Preprocessing
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.settings import read_settings, validate
from alula.core.skeleton import CARD, Skeleton

FORMAT_VERSION = 2
WEIGHTS, GRAPH = "model.safetensors", "model.graph.onnx"
FINDER, FINDER_GRAPH = "finder.safetensors", "finder.graph.onnx"
DETECTOR_CARD = "detector.json"
EDGES = 4  # the maps of a network that gives the animal's extent, after those of its keypoints
SCALE_SUFFIX = ":scale"  # in 8-bit storage, the tensor NAME is integers to multiply by NAME:scale


class FinderSpec(BaseModel):
    """A model's own detector, for animals that the default one has no class for."""

    model_config = ConfigDict(extra="forbid")

    input_side: int = Field(ge=32, le=4096)  # frames are scaled to this longer side


class Card(BaseModel):
    """Everything but the weights: enough to rebuild the network, feed it and read its output."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    architecture: str
    options: dict[str, Any] = {}  # further arguments of `alula.build`
    skeleton: Skeleton
    preprocessing: Preprocessing
    # "softmax" reads log-probabilities. The others read Gaussian heatmaps, as MMPose does.
    decoder: Literal["softmax", "quarter", "dark", "dark-classic", "dark-classic-17", "dark-transformers"] = "softmax"
    extent: bool = False  # whether it also gives the animal's box, and the chance that an animal is there
    flip_test: bool = False
    finder: FinderSpec | None = None
    # The input range of each layer that may run in int8, and whether int8 is accurate enough to be the default.
    int8_ranges: dict[str, tuple[float, float]] = {}
    int8_default: bool = False
    bf16_default: bool = True  # until calibration shows that it costs accuracy
    description: str = ""
    data: list[str] = []
    licence: str = ""
    known_failures: list[str] = []
    scores: dict[str, dict[str, float]] = {}  # by label file, then by measure
    recipe: dict[str, Any] | None = None

    @property
    def maps(self) -> int:
        """How many maps the network gives."""
        return len(self.skeleton) + EDGES * self.extent

    @property
    def flip_order(self) -> list[int]:
        """For each map, the one that it becomes in a mirror. The left and right edge swap."""
        edges = len(self.skeleton) + np.array([2, 1, 0, 3])
        return [*self.skeleton.flip_order.tolist(), *edges.tolist()][: self.maps]

    def bumps(self, maps: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """The model's (K, h, w) maps as Gaussian heatmaps look: logits become bumps as high as their confidence."""
        if self.decoder != "softmax":
            return maps
        return np.exp(maps - maps.max((1, 2), keepdims=True)) * confidence[:, None, None]


class DetectorCard(BaseModel):
    """Describes a folder that holds a detector alone, which any pose model of its animal can use."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    int8_ranges: dict[str, tuple[float, float]] = {}
    description: str = ""
    data: list[str] = []
    licence: str = ""
    known_failures: list[str] = []
    recipe: dict[str, Any] | None = None


def read_card(folder: Path) -> Card:
    return validate(Card, _read_known_format(folder / CARD), folder / CARD)


def read_detector_card(folder: Path) -> DetectorCard:
    return validate(DetectorCard, _read_known_format(folder / DETECTOR_CARD), folder / DETECTOR_CARD)


def _read_known_format(path: Path) -> dict[str, Any]:
    data = read_settings(path)
    if isinstance(version := data.get("format_version"), int) and version > FORMAT_VERSION:
        raise AlulaError(f"{path.parent}: written in model format {version} by a newer Alula; upgrade to open it")
    return data


def write_card(card: Card | DetectorCard, folder: Path) -> None:
    text = re.sub(r"\n *(?=[-\d\[\]])", "", card.model_dump_json(indent=1))  # each array of numbers on one line
    write_text(folder / (CARD if isinstance(card, Card) else DETECTOR_CARD), text + "\n")


def require_int8(card: Card, model: object) -> None:
    if not card.int8_ranges:
        raise AlulaError(f"{model}: not calibrated for int8; run `alula calibrate` on it first")
