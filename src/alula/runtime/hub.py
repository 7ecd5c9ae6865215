"""Pretrained weights from the Hugging Face hub, downloaded once."""

import re
from pathlib import Path
from typing import TypeGuard

from alula.core.errors import AlulaError

HUB_WEIGHTS = "model.safetensors"


def is_hub_id(name: object) -> TypeGuard[str]:
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name))


def fetch(name: str, advice: str) -> Path:
    """The folder of a hub model's safetensors and settings. A local folder stands for itself.

    `advice` says what else a user without a network can do.
    """
    if (Path(name) / HUB_WEIGHTS).is_file():
        return Path(name)
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        weights, config = (try_to_load_from_cache(name, file) for file in (HUB_WEIGHTS, "config.json"))
        if isinstance(weights, str) and isinstance(config, str):
            return Path(weights).parent
        folder = Path(snapshot_download(name, allow_patterns=[HUB_WEIGHTS, "*config.json"]))
    except Exception as error:  # each layer under the hub client has its own family of errors
        raise AlulaError(
            f"{name}: could not be downloaded from Hugging Face ({type(error).__name__}). "
            f"Check the name, and connect to the internet once; {advice}"
        ) from error
    if not (folder / HUB_WEIGHTS).is_file():
        raise AlulaError(f"{name}: has no {HUB_WEIGHTS}, and Alula reads no pickles")
    return folder
