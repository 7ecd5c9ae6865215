"""Running graphs through PyTorch: on CUDA in half precision, replayed as CUDA graphs."""

import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from alula.nn.folding import fold_batch_norms

BATCH_SIZES = (1, 4, 16, 64)  # a CUDA graph has fixed shapes, so batches are padded to one of these


def device_fault(device: str) -> str | None:
    """Why PyTorch cannot compute on a GPU, if it cannot. It lists GPUs that its build has no kernels for."""
    backend = torch.mps if device == "mps" else torch.cuda
    if int(device.partition(":")[2] or 0) >= backend.device_count():
        return f"PyTorch {torch.__version__} finds no device {device!r} on this machine"
    try:
        ones = torch.ones(1, 1, 2, 2, device=device)
        F.conv2d(ones + ones, ones).item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        return f"PyTorch {torch.__version__} cannot compute on {device!r} ({cause})"
    return None


def gpu_name(device: str) -> str:
    return torch.cuda.get_device_name(device)


class TorchGraph:
    """A graph on a PyTorch device. `compile` fuses its kernels, which takes a minute or more on first use."""

    def __init__(self, graph: nn.Module, device: str, half: bool, compile: bool = False) -> None:
        self.device = torch.device(device)
        self._half = half
        graph = fold_batch_norms(graph.eval().requires_grad_(False)).to(self.device)
        for layer in graph.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            if half and isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                layer.half()
        self._graph = torch.compile(graph, dynamic=False) if compile else graph
        self._replays: dict[int, Callable[[Tensor], tuple[Tensor, ...]]] = {}
        self._lock = threading.Lock()

    def __call__(self, array: np.ndarray) -> tuple[np.ndarray, ...]:
        """The outputs for one input of any shape."""
        return tuple(output.cpu().numpy() for output in self._run(torch.tensor(array, device=self.device)))

    def map_crops(self, crops: Iterable[Tensor]) -> list[np.ndarray]:
        """The joined outputs for groups of equally shaped crops."""
        with self._lock:
            outputs = [self._run_batch(batch) for batch in _rebatch(crops, BATCH_SIZES[-1])]
            return [torch.cat(parts).cpu().numpy() for parts in zip(*outputs, strict=True)]

    def _run(self, batch: Tensor) -> tuple[Tensor, ...]:
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16, enabled=self._half, cache_enabled=False):
            outputs = self._graph(batch)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    def _run_batch(self, batch: Tensor) -> tuple[Tensor, ...]:
        if self.device.type != "cuda":
            return self._run(batch)
        size = next(size for size in BATCH_SIZES if size >= len(batch))
        with torch.cuda.device(self.device):
            if size not in self._replays:
                self._replays[size] = self._capture(batch.new_zeros(size, *batch.shape[1:]))
            return self._replays[size](batch)

    def _capture(self, slot: Tensor) -> Callable[[Tensor], tuple[Tensor, ...]]:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            for _ in range(2):  # kernels are chosen and compiled here, which capturing forbids
                self._run(slot)
            recording = torch.cuda.CUDAGraph()
            with torch.cuda.graph(recording, capture_error_mode="thread_local"):
                outputs = self._run(slot)

        def replay(batch: Tensor) -> tuple[Tensor, ...]:
            slot[: len(batch)] = batch
            recording.replay()
            return tuple(output[: len(batch)].clone() for output in outputs)

        return replay


def _rebatch(groups: Iterable[Tensor], size: int) -> Iterator[Tensor]:
    held: list[Tensor] = []
    for group in groups:
        held.append(group)
        if sum(map(len, held)) >= size:
            *full, rest = torch.cat(held).split(size)
            yield from full
            held = [rest]
    if held:
        yield torch.cat(held)
