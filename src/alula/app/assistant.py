"""The model that helps in the page: it pre-labels frames, fills in boxes and follows missed animals."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

import alula
from alula.app.rounds import model_folder, usable_models
from alula.app.study import Study
from alula.core.errors import AlulaError

if TYPE_CHECKING:
    from alula.pipeline.model import Model


class Assistant:
    """Keeps the last model loaded, and lends it to one request at a time."""

    def __init__(self, study: Study) -> None:
        self._study, self._turn = study, threading.Lock()
        self._load = lru_cache(maxsize=1)(lambda folder: alula.load(folder))

    @contextmanager
    def model(self, preferred: object = None) -> Iterator["Model"]:
        """The `preferred` one if the study has it, or else the one in use."""
        name = preferred if preferred and preferred in usable_models(self._study) else self._study.settings.model
        if not name:
            raise AlulaError("No model is in use yet. Label a few frames and train one, or choose one under Train")
        with self._turn:
            yield self._load(model_folder(self._study, str(name)))
