"""Running graphs on the CPU through OpenVINO."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from alula.core.errors import AlulaError
from alula.runtime.cache import read_entry, write_entry
from alula.runtime.graph_file import Graph
from alula.runtime.int8 import Ranges
from alula.runtime.quiet_openvino import ov

Outputs = tuple[np.ndarray, ...]

_CONVERSION = 1  # part of each cache key: raise it when `conversion` or `int8` come to give another model


@cache
def _core() -> Any:
    return ov.Core()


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
    """The part of a graph that gives `outputs`, compiled or taken from the cache. Safe to call from several threads.

    Args:
        shape: That of the input, with -1 for what may vary.
        half: Compute in bf16, if the CPU has it.
        int8_ranges: The layers to run in int8.
        start: An output of the graph to take as the input, in place of the image.
    """

    def __init__(
        self,
        graph: Graph,
        outputs: Sequence[str],
        shape: Sequence[int],
        half: bool = False,
        int8_ranges: Ranges | None = None,
        start: str | None = None,
    ) -> None:
        self._config = {
            "INFERENCE_PRECISION_HINT": "bf16" if half and has_bf16() else "f32",
            "ENABLE_CPU_PINNING": False,  # a pinned thread would wait for a core that video decoding holds
        }
        part = (shape, outputs, int8_ranges or {}, start)
        machine = [ov.__version__, cpu_name(), sorted(__cpu_features__.items()), _caps()]
        key = [_CONVERSION, graph.digest, *part, self._config, *machine]
        blob = read_entry(key)
        if blob is None:
            from alula.runtime.conversion import to_openvino
            from alula.runtime.onnx_weights import unlink_weights

            try:
                bare, weights = unlink_weights(graph)
                compiled = _core().compile_model(to_openvino(bare, weights, *part), "CPU", self._config)
            except (ValueError, RuntimeError) as error:
                cause = " ".join(str(error).split())[-300:]
                raise AlulaError(f"{graph.path}: this graph cannot be run: {cause}") from error
            blob = np.frombuffer(compiled.export_model().getbuffer(), np.uint8)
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
