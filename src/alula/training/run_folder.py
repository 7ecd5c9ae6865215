"""The folder that a run trains into: which files in it are the run's, and whether it may resume."""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from alula.core.errors import AlulaError
from alula.core.labels import Labels
from alula.core.ownership import OutputFolder
from alula.core.settings import read_settings
from alula.core.skeleton import CARD
from alula.nn.finder import Finder
from alula.runtime.card import DETECTOR_CARD, FINDER, FINDER_GRAPH, GRAPH, WEIGHTS, read_card
from alula.runtime.pytorch.weights import load_weights
from alula.training.checkpoint import is_checkpoint
from alula.training.recipe import Recipe

RECORD, CHECKPOINT, FINDER_CHECKPOINT = "unfinished.json", "checkpoint.safetensors", "checkpoint-finder.safetensors"
HISTORY, CURVES, WORST = "history.json", "curves.png", "worst.jpg"
RECORD_VERSION = 2  # the records of 0.2.0 state none

_RESULTS = (WEIGHTS, GRAPH, CARD, DETECTOR_CARD, FINDER, FINDER_GRAPH, HISTORY, CURVES, WORST)

log = logging.getLogger(__name__)


class RunFolder:
    """Opening one refuses a finished model, and any file of a user's that training would replace or delete.

    The record and the checkpoints are known by their content, since checkpoints are rewritten so often.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, OutputFolder(path)
        self._earlier = _read_record(path / RECORD)
        if any((path / name).exists() for name in (CARD, DETECTOR_CARD)) and not self._earlier:
            raise AlulaError(f"{path}: already holds a model. Choose another folder, or delete this one")
        self._checkpoints = [
            name for name in (CHECKPOINT, FINDER_CHECKPOINT) if self._earlier and is_checkpoint(path / name)
        ]
        self.began_in_0_2 = bool(self._checkpoints) and "version" not in self._earlier
        self._unlisted = self._results_of_0_2() if self.began_in_0_2 else []
        known = {*self._checkpoints, *self._unlisted, *([RECORD] if self._earlier else [])}
        names = (RECORD, CHECKPOINT, FINDER_CHECKPOINT, *_RESULTS)
        self.files.require_free(name for name in names if name not in known)

    def claim(self, plan: Recipe, training: Labels, processes: int, write: bool) -> None:
        """Record what is being trained, so that only the same run can resume here."""
        digest = hashlib.sha256(training.keypoints.tobytes() + training.visibility.tobytes()).hexdigest()
        record = {**plan.model_dump(mode="json"), "labels": digest, "processes": processes}
        if self._checkpoints:
            # Settings that Alula has gained since the run began are no change.
            earlier = record | self._earlier | {"augmentation": record["augmentation"] | self._earlier["augmentation"]}
            if changed := [name for name in record if earlier[name] != record[name]]:
                raise AlulaError(
                    f"{self.path}: holds an unfinished run with other {', '.join(changed)}. "
                    "Repeat its command to resume it, or choose another folder"
                )
            log.info("Resuming the run in %s", self.path)
        if not write:
            return
        self.files.adopt([*self._unlisted, *([RECORD] if self._earlier else [])])
        if not self._checkpoints:
            self.files.write_text(RECORD, json.dumps({"version": RECORD_VERSION, **record}, indent=1))

    def finish(self) -> None:
        """Delete what only resuming needs."""
        self.files.remove([RECORD])
        for name in (CHECKPOINT, FINDER_CHECKPOINT):
            if is_checkpoint(self.path / name):
                (self.path / name).unlink()

    def _results_of_0_2(self) -> list[str]:
        """0.2.0 kept no list of its files. It wrote the finder half way, and the weights just before their card."""
        names = []
        with suppress(AlulaError, OSError):
            load_weights(Finder(), self.path / FINDER)
            names += [FINDER]
        with suppress(AlulaError, OSError):
            read_card(self.path)
            names += [WEIGHTS, CARD]
        return names


def _read_record(path: Path) -> dict[str, Any]:
    """Empty if there is no record, or if the file is something else."""
    with suppress(AlulaError, OSError):
        record = read_settings(path)
        if {"labels", "processes", "architecture", "augmentation"} <= record.keys():
            return record
    return {}
