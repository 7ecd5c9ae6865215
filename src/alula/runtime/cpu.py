"""Running graphs on the CPU through OpenVINO."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from alula.runtime.cache import read_entry, write_entry
from alula.runtime.quiet_openvino import ov


@cache
def _core() -> Any:
    return ov.Core()


def cpu_name() -> str:
    return str(_core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


def has_bf16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") and not _capped()


def has_vnni() -> bool:
    """Without these instructions, sums of int8 products can overflow."""
    return bool(__cpu_features__.get("AVX512VNNI")) and not _capped()


def _capped() -> str:
    """The cap on the instruction set that oneDNN, and so OpenVINO, obeys."""
    return os.environ.get("ONEDNN_MAX_CPU_ISA", "")


class CpuGraph:
    """A compiled graph, safe to call from several threads.

    `convert` makes the OpenVINO model. It runs only when the cache has nothing for `key` on this CPU and runtime.
    """

    def __init__(self, key: Sequence[Any], convert: Callable[[], Any], bf16: bool) -> None:
        self._config = {
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
            "ENABLE_CPU_PINNING": False,  # a pinned thread would wait for a core that video decoding holds
        }
        key = [*key, ov.__version__, cpu_name(), sorted(__cpu_features__.items()), _capped(), self._config]
        blob = read_entry(key)
        if blob is None:
            exported = _core().compile_model(convert(), "CPU", self._config).export_model()
            blob = np.frombuffer(exported.getbuffer(), np.uint8)
            write_entry(key, blob)
        self._blob = blob
        self._lock = threading.Lock()

    def __call__(self, array: np.ndarray) -> tuple[np.ndarray, ...]:
        """The outputs for one input, with all cores on it."""
        with self._lock:
            return self._request.infer(array, share_inputs=True).to_tuple()

    def map(self, arrays: Iterable[np.ndarray]) -> list[list[np.ndarray]]:
        """The outputs for many inputs. They run side by side, and while later ones are still being made."""
        results: dict[int, list[np.ndarray]] = {}

        def keep(request: Any, index: int) -> None:
            results[index] = [tensor.data.copy() for tensor in request.output_tensors]

        with self._lock:
            self._queue.set_callback(keep)
            try:
                for index, array in enumerate(arrays):
                    self._queue.start_async(array, index)
            finally:
                self._queue.wait_all()
        return [results[index] for index in range(len(results))]

    @cached_property
    def _request(self) -> Any:
        return self._load({"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()

    @cached_property
    def _queue(self) -> Any:
        compiled = self._load({"PERFORMANCE_HINT": "THROUGHPUT"})
        return ov.AsyncInferQueue(compiled, 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))

    def _load(self, hint: dict[str, str]) -> Any:
        return _core().import_model(ov.Tensor(self._blob, shared_memory=True), "CPU", self._config | hint)
