"""Running graphs through PyTorch: on CUDA in half precision, replayed as CUDA graphs."""

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from alula.core.crops import Preprocessing, shrink_factor

BATCH_SIZES = (1, 4, 16, 64)  # a CUDA graph has fixed shapes, so batches are padded to one of these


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


def cut_crops(image: np.ndarray, transforms: np.ndarray, spec: Preprocessing, device: torch.device) -> Tensor:
    """(N, height, width, 3) crops of one image, as `core.crops.cut_crop` cuts them, but on a device."""
    pixels = torch.tensor(np.ascontiguousarray(image), device=device).permute(2, 0, 1)[None].float()
    factors = np.array([min(shrink_factor(transform, spec), *image.shape[:2]) for transform in transforms])
    crops = torch.empty(len(transforms), spec.height, spec.width, 3, device=device)
    for factor in set(factors.tolist()):
        rows = np.flatnonzero(factors == factor)
        source = F.avg_pool2d(pixels, factor) if factor > 1 else pixels
        # Both ends of a sampling grid run from -1 to 1 between the outer edges of their pixels.
        into = _from_unit(spec.width, spec.height)
        out_of = np.linalg.inv(_from_unit(source.shape[3] * factor, source.shape[2] * factor))
        theta = out_of[:2, :2] @ transforms[rows] @ into
        theta[..., 2] += out_of[:2, 2]
        grid = F.affine_grid(
            torch.tensor(theta, dtype=torch.float32, device=device), [len(rows), 3, spec.height, spec.width], False
        )
        sampled = F.grid_sample(source.expand(len(rows), -1, -1, -1), grid, align_corners=False)
        crops[slice(None) if len(rows) == len(crops) else rows] = sampled.permute(0, 2, 3, 1)
    return crops


def fold_batch_norms(net: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution that its module lists just before it."""
    for module in list(net.modules()):
        for (first, conv), (second, norm) in pairwise(list(module.named_children())):
            paired = isinstance(module, nn.Sequential) or second == first.replace("conv", "bn")
            if paired and isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, first, fuse_conv_bn_eval(conv, norm))
                setattr(module, second, nn.Identity())
    return net


def _from_unit(width: int, height: int) -> np.ndarray:
    return np.array([[width / 2, 0, (width - 1) / 2], [0, height / 2, (height - 1) / 2], [0, 0, 1]])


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
