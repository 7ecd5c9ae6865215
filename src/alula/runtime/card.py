"""The JSON card that describes a model folder."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from alula.core.crops import Preprocessing
from alula.core.skeleton import Skeleton

FORMAT_VERSION = 1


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

    def bumps(self, maps: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """The model's (K, h, w) maps as Gaussian heatmaps look: logits become bumps as high as their confidence."""
        if self.decoder != "softmax":
            return maps
        return np.exp(maps - maps.max((1, 2), keepdims=True)) * confidence[:, None, None]
