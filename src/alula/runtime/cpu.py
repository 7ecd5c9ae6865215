"""Running graphs on the CPU through OpenVINO."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from alula.runtime.cache import fingerprint, read_entry, write_entry
from alula.runtime.quiet_openvino import ov

Outputs = tuple[np.ndarray, ...]

_PACKAGE = Path(__file__).parents[1]


@cache
def _core() -> Any:
    return ov.Core()


@cache
def _code() -> str:
    """A digest of all source that can shape a graph."""
    return fingerprint(*sorted([*_PACKAGE.glob("nn/*.py"), *_PACKAGE.glob("runtime/*.py"), _PACKAGE / "core/crops.py"]))


def cpu_name() -> str:
    return str(_core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


def has_bf16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") and not any(_caps())


def has_int8() -> bool:
    """Whether int8 is known to be right and faster here."""
    return bool(__cpu_features__.get("AVX2"))


def _caps() -> list[str]:
    """Caps on the instruction set. oneDNN's kernels obey the first, and OpenVINO's own the second."""
    return [os.environ.get(name, "") for name in ("ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA")]


class CpuGraph:
    """A compiled graph for input of one `shape`, in which -1 marks what may vary. Safe to call from several threads.

    `build` makes the PyTorch graph. It runs only when the cache has nothing for `key` with this code, CPU and runtime.
    """

    def __init__(
        self, key: Sequence[Any], build: Callable[[], Any], shape: Sequence[int], half: bool, dtype: str = "uint8"
    ) -> None:
        self._config = {
            "INFERENCE_PRECISION_HINT": "bf16" if half and has_bf16() else "f32",
            "ENABLE_CPU_PINNING": False,  # a pinned thread would wait for a core that video decoding holds
        }
        machine = [ov.__version__, cpu_name(), sorted(__cpu_features__.items()), _caps()]
        key = [*key, shape, self._config, _code(), *machine]
        blob = read_entry(key)
        if blob is None:
            from alula.runtime.conversion import to_openvino

            # Unequal sides, lest the tracer take one for the other.
            example = np.zeros([size if size > 0 else 96 + 32 * axis for axis, size in enumerate(shape)], dtype)
            exported = _core().compile_model(to_openvino(build(), example, shape), "CPU", self._config).export_model()
            blob = np.frombuffer(exported.getbuffer(), np.uint8)
            write_entry(key, blob)
        self._blob = blob
        self._lock = threading.Lock()
        self._idle: list[Any] = []  # requests for running side by side

    def __call__(self, array: np.ndarray) -> Outputs:
        """The outputs for one input, with all cores on it."""
        with self._lock:
            return self._request.infer(array, share_inputs=True).to_tuple()

    def map(self, arrays: Iterable[np.ndarray]) -> Iterator[Outputs]:
        """The outputs for each input. Many run side by side, and while later ones are still being made."""
        rest = iter(arrays)
        first = list(islice(rest, 2))
        if len(first) > 1:
            streams = self._streamed.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
            first += islice(rest, streams // 2)
            if 2 * len(first) > streams:  # fewer would leave most cores idle
                return self._side_by_side(chain(first, rest), 2 * streams)
        return map(self, first)

    def _side_by_side(self, arrays: Iterator[np.ndarray], most: int) -> Iterator[Outputs]:
        running: deque[Any] = deque()
        for array in arrays:
            with self._lock:
                running.append(self._idle.pop() if self._idle else self._streamed.create_infer_request())
            running[-1].start_async(array)
            if len(running) == most:
                yield self._finish(running.popleft())
        yield from map(self._finish, running)

    def _finish(self, request: Any) -> Outputs:
        request.wait()
        outputs = tuple(tensor.data.copy() for tensor in request.output_tensors)
        self._idle.append(request)
        return outputs

    @cached_property
    def _request(self) -> Any:
        return self._load("LATENCY").create_infer_request()

    @cached_property
    def _streamed(self) -> Any:
        return self._load("THROUGHPUT")

    def _load(self, hint: str) -> Any:
        blob = ov.Tensor(self._blob, shared_memory=True)
        return _core().import_model(blob, "CPU", self._config | {"PERFORMANCE_HINT": hint})
