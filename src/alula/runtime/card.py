"""The JSON card that describes a model folder."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from alula.core.crops import Preprocessing
from alula.core.skeleton import Skeleton

FORMAT_VERSION = 1


class Card(BaseModel):
    """Everything but the weights: enough to rebuild the network, feed it and read its output."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    architecture: str
    options: dict[str, Any] = {}  # further arguments of `alula.build`
    skeleton: Skeleton
    preprocessing: Preprocessing
    # "softmax" reads log-probabilities. "quarter" and "dark" read Gaussian heatmaps, as MMPose does.
    decoder: Literal["softmax", "quarter", "dark"] = "softmax"
    flip_test: bool = False
    description: str = ""
    data: list[str] = []
    licence: str = ""
    known_failures: list[str] = []
    scores: dict[str, dict[str, float]] = {}  # by label file, then by measure
    recipe: dict[str, Any] | None = None
