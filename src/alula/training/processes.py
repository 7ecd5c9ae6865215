"""The device and the processes that train, and the global state of PyTorch that a run borrows."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from accelerate import Accelerator
from torch import nn

# Where torchrun, `accelerate launch` and the MPI launchers say how many processes they started.
_LAUNCHED = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
_ONE_RUN_AT_A_TIME = threading.RLock()


class Processes:
    """This process among those that share a run's steps.

    Accelerate fixes a process's device for good, so it is used only where a launcher started several for this run.
    """

    def __init__(self, device: str) -> None:
        launched = any(int(os.environ.get(name) or 1) > 1 for name in _LAUNCHED)
        self._group = Accelerator(cpu=device == "cpu") if launched else None
        self.device: torch.device = self._group.device if self._group else torch.device(device)
        self.count: int = self._group.num_processes if self._group else 1
        self.index: int = self._group.process_index if self._group else 0
        self.is_main = self.index == 0

    def share(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the processes."""
        return self._group.prepare(module) if self._group else module

    def mean(self, value: float) -> float:
        return float(self._group.reduce(torch.tensor(value, device=self.device), "mean")) if self._group else value

    def wait(self) -> None:
        """Until every process has come this far."""
        if self._group:
            self._group.wait_for_everyone()

    def seed(self, seed: int) -> None:
        """Seed the CPU and this device, and no other."""
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            getattr(torch, self.device.type).manual_seed(seed)

    @contextmanager
    def borrowing_torch(self) -> Iterator[None]:
        """Put back the random generators, the current GPU and cuDNN's tuning afterwards.

        Layers draw only from PyTorch's global generators, so runs in other threads wait their turn.
        """
        with _ONE_RUN_AT_A_TIME, ExitStack() as stack:
            if self.device.type == "cpu":
                stack.enter_context(torch.random.fork_rng([]))
            else:
                stack.enter_context(torch.random.fork_rng([self.device], device_type=self.device.type))
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
                stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
                torch.backends.cudnn.benchmark = True
            yield
