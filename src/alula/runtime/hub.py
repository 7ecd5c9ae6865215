"""Pretrained weights from the Hugging Face hub, downloaded once."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeGuard

from safetensors import SafetensorError, safe_open

from alula.core.errors import AlulaError
from alula.core.files import cache_dir, scratch_dir
from alula.runtime.cache import weights_digest

HUB_WEIGHTS, HUB_CONFIG, HUB_PROCESSING = "model.safetensors", "config.json", "preprocessor_config.json"
_FILES = [HUB_WEIGHTS, HUB_CONFIG, HUB_PROCESSING]


@dataclass(frozen=True)
class Pin:
    """One exact version of a hub model."""

    revision: str
    digest: str  # the SHA-256 of its weights


def is_hub_id(name: object) -> TypeGuard[str]:
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name))


def fetch(name: str, advice: str, pin: Pin | None = None, with_processing: bool = False) -> Path:
    """The folder of a hub model's safetensors and settings. A local folder stands for itself.

    Files that the cache lacks, or has damaged, are downloaded.

    Args:
        advice: What else a user without a network can do.
        with_processing: Without a network, refuse a cached model whose image settings may never have arrived.
    """
    if (Path(name) / HUB_WEIGHTS).is_file():
        return Path(name)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) or "--" in name or ".." in name:
        raise AlulaError(f"{name}: neither a folder with a {HUB_WEIGHTS} nor a Hugging Face id")
    cached = [_Cached(name, pin, cache) for cache in (None, cache_dir() / "downloads")]
    for copy in cached:
        if copy.folder and not copy.wanting:
            return copy.folder
    for copy in _with_last_resort(cached):
        answer = copy.download()
        if not answer.get("disk"):
            break
    if "error" in answer:
        for copy in cached:
            if copy.folder and copy.wanting == [HUB_PROCESSING] and not copy.damaged and not with_processing:
                return copy.folder
        raise AlulaError(
            f"{name}: could not be downloaded from Hugging Face ({answer['error']}). "
            f"Check the name and the free disk space, and connect to the internet once; {advice}"
        )
    if answer["folder"] is None:
        raise AlulaError(f"{name}: has no {HUB_WEIGHTS}, and Alula reads no pickles")
    folder = Path(answer["folder"])
    if not _is_whole(folder / HUB_WEIGHTS, pin):
        raise AlulaError(f"{folder / HUB_WEIGHTS}: is damaged, or is not the file that Alula expects of {name}")
    return folder


class _Cached:
    """What one cache holds of a model. `cache` is None for the hub client's own."""

    def __init__(self, name: str, pin: Pin | None, cache: Path | None) -> None:
        self.name, self.pin, self.cache = name, pin, cache

    @cached_property
    def _found(self) -> dict[str, Any]:
        """For each file its path, None if it was never fetched, or a marker if the model is known to lack it."""
        from huggingface_hub import try_to_load_from_cache

        revision = self.pin.revision if self.pin else None
        try:
            return {file: try_to_load_from_cache(self.name, file, self.cache, revision) for file in _FILES}
        except OSError:
            return dict.fromkeys(_FILES)

    @property
    def folder(self) -> Path | None:
        weights = self._found[HUB_WEIGHTS]
        return Path(weights).parent if isinstance(weights, str) else None

    @property
    def damaged(self) -> list[str]:
        paths = {file: Path(path) for file, path in self._found.items() if isinstance(path, str)}
        return [file for file, path in paths.items() if not _is_whole(path, self.pin)]

    @property
    def wanting(self) -> list[str]:
        return [file for file, path in self._found.items() if path is None] + self.damaged

    def download(self) -> dict[str, Any]:
        """The answer of `hub_download`."""
        request = {
            "name": self.name,
            "files": _FILES,
            "revision": self.pin.revision if self.pin else None,
            "cache": str(self.cache) if self.cache else None,
            "damaged": self.damaged,
        }
        environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
        if self.cache:
            environment["HF_XET_CACHE"] = str(self.cache / "xet")
        command = [sys.executable, "-P", str(Path(__file__).with_name("hub_download.py")), json.dumps(request)]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
        return {"error": f"status {done.returncode}"} if done.returncode else json.loads(done.stdout.splitlines()[-1])


def _with_last_resort(caches: list[_Cached]) -> Iterator[_Cached]:
    yield from caches
    yield _Cached(caches[0].name, caches[0].pin, scratch_dir() / "downloads")


def _is_whole(path: Path, pin: Pin | None) -> bool:
    try:
        if path.name != HUB_WEIGHTS:
            json.loads(path.read_bytes())
        elif pin:
            return weights_digest(path) == pin.digest
        else:
            safe_open(path, "numpy")
    except (ValueError, OSError, SafetensorError):
        return False
    return True
