"""The state of an unfinished run, as one safetensors file."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.runtime.pytorch.weights import read_tensors, write_tensors

FORMAT_VERSION = 1


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


def save_checkpoint(path: Path, module: nn.Module, optimiser: torch.optim.Optimizer, position: Position) -> None:
    tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    write_tensors(
        tensors, path, metadata={"format_version": str(FORMAT_VERSION), "position": json.dumps(asdict(position))}
    )


def is_checkpoint(path: Path) -> bool:
    """Whether `save_checkpoint` wrote this file."""
    try:
        with safe_open(path, "pt") as file:
            return {"format_version", "position"} <= (file.metadata() or {}).keys()
    except (OSError, SafetensorError):
        return False


def load_checkpoint(path: Path, module: nn.Module, optimiser: torch.optim.Optimizer) -> Position:
    """Every tensor is copied. One that was not would keep the file mapped, and Windows could not replace it."""
    sections: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in read_tensors(path).items():
        section, name = key.split("/", 1)
        sections[section][name] = value
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    if int(metadata["format_version"]) > FORMAT_VERSION:
        raise AlulaError(f"{path}: written by a newer Alula; upgrade to resume it")
    module.load_state_dict(sections.pop("weights"))
    values = [value for group in optimiser.param_groups for value in group["params"]]
    for index, state in sections.items():
        value = values[int(index)]
        # The fused optimiser walks memory in order, so moments must be laid out like their parameter.
        optimiser.state[value] = {
            name: saved.to(value.device, copy=True) if name == "step" else torch.empty_like(value).copy_(saved)
            for name, saved in state.items()
        }
    return Position(**json.loads(metadata["position"]))
