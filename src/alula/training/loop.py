"""The training loop. Each step's randomness comes from its number alone, so a resumed run equals an unbroken one."""

import math
import os
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.core.progress import Progress
from alula.training.checkpoint import Position, load_checkpoint, save_checkpoint
from alula.training.optimiser import make_optimiser, rate_factor
from alula.training.processes import Processes
from alula.training.recipe import Recipe

Batch = dict[str, Tensor]
Forward = Callable[[Tensor], dict[str, Tensor]]

CHECKPOINT_SECONDS = 30
SCORINGS = 10


class Task(ABC):
    """Something to learn."""

    module: nn.Module  # (N, 3, *input_size) RGB from 0 to 255 in, maps by name out
    input_size: tuple[int, int]
    count: int  # samples in an epoch
    scored_on = ""  # how many labels `score` rests on

    @abstractmethod
    def batch(self, start: int, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Samples `start` to `start + count` of the run. Called from several threads."""

    @abstractmethod
    def loss(self, forward: Forward, batch: Batch, rng: np.random.Generator) -> Tensor: ...

    def prepare(self, device: torch.device) -> None:  # noqa: B027
        """Move anything but `module` to the device."""

    def score(self, device: torch.device) -> dict[str, float]:
        return {}


def fit(task: Task, recipe: Recipe, checkpoint: Path, processes: Processes, title: str) -> Position:
    """Train for the recipe's epochs or minutes, going on from `checkpoint` if it exists."""
    device = processes.device
    task.module.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    task.prepare(device)
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device), cache_enabled=False)
    with autocast:
        forward = _fastest_forward(task, recipe, processes)
    optimiser = make_optimiser(task.module, recipe.optimiser)
    position = load_checkpoint(checkpoint, task.module, optimiser) if checkpoint.exists() else Position()
    per_step = recipe.batch * processes.count

    def progress() -> float:
        if recipe.epochs:
            return position.step / math.ceil(recipe.epochs * task.count / per_step)
        return processes.mean(position.seconds / (60 * recipe.minutes))  # so that all stop at the same step

    losses: list[Tensor] = []
    first_step = position.step
    began, saved, done = time.monotonic() - position.seconds, position.seconds, progress()
    with Progress(processes.is_main) as bar, closing(_batches(task, recipe, position.step, processes)) as batches:
        bar.update(title, done, 1)
        while done < 1:
            batch, rng = next(batches)
            processes.seed(int(rng.integers(2**62)))
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate_factor(recipe.optimiser, position.step, done)
            with autocast:
                loss = task.loss(
                    forward, {name: value.to(device, non_blocking=True) for name, value in batch.items()}, rng
                )
            loss.backward()
            if recipe.optimiser.clip:
                nn.utils.clip_grad_norm_(task.module.parameters(), recipe.optimiser.clip)
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.detach())
            if recipe.compile and position.step == first_step:  # compiling would use up the warm-up
                began = time.monotonic() - position.seconds
            position.step, position.seconds = position.step + 1, time.monotonic() - began
            before, done = done, min(progress(), 1)
            bar.update(title, done, 1)

            if int(done * SCORINGS) > int(before * SCORINGS):
                with autocast, torch.no_grad():
                    entry = {"loss": _checked_mean(losses), **task.score(device)}
                task.module.train()
                losses.clear()
                position.history.append({"step": position.step, "seconds": round(position.seconds, 1), **entry})
                figures = "  ".join(f"{name} {value:.4g}" for name, value in entry.items())
                line = f"{title} {done:4.0%}  step {position.step}  {position.seconds:.0f} s  {figures}"
                if processes.is_main:
                    print(line, f" ({task.scored_on})" if task.scored_on else "", file=sys.stderr)
            if processes.is_main and (done == 1 or position.seconds - saved > CHECKPOINT_SECONDS):
                _checked_mean([loss.detach()])
                save_checkpoint(checkpoint, task.module, optimiser, position)
                saved = position.seconds
    task.module.eval()
    return position


def has_bf16(device: torch.device) -> bool:
    """Only in hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _fastest_forward(task: Task, recipe: Recipe, processes: Processes) -> Forward:
    """On one GPU, launching kernels takes longer than running them, so both passes are replayed as CUDA graphs."""
    if processes.count > 1 or processes.device.type != "cuda":
        module = processes.share(task.module)
        return torch.compile(module) if recipe.compile else module
    if recipe.compile:
        return torch.compile(task.module, mode="reduce-overhead", dynamic=False)
    example = 255 * torch.rand(recipe.batch, *task.input_size, 3, device=processes.device).permute(0, 3, 1, 2)
    statistics = [buffer.clone() for buffer in task.module.buffers()]
    graphed = torch.cuda.make_graphed_callables(nn.Sequential(task.module), (example,), allow_unused_input=True)
    for buffer, before in zip(task.module.buffers(), statistics, strict=True):
        buffer.copy_(before)
    return graphed  # type: ignore[return-value]


def _batches(
    task: Task, recipe: Recipe, first: int, processes: Processes
) -> Generator[tuple[Batch, np.random.Generator], None, None]:
    """Each step's batch and random generator, made ahead in threads."""
    on_gpu = processes.device.type == "cuda"

    def make(step: int) -> tuple[Batch, np.random.Generator]:
        turn = step * processes.count + processes.index
        rng = np.random.default_rng([recipe.seed, 1, turn])
        arrays = task.batch(turn * recipe.batch, recipe.batch, rng)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}, rng

    workers = min(os.cpu_count() or 1, 8) if on_gpu else 1
    with ThreadPoolExecutor(workers) as pool:
        ahead = deque(pool.submit(make, step) for step in range(first, first + workers + 1))
        for step in count(first + workers + 1):
            yield ahead.popleft().result()
            ahead.append(pool.submit(make, step))


def _checked_mean(losses: list[Tensor]) -> float:
    mean = float(torch.stack(losses).mean())
    if not math.isfinite(mean):
        raise AlulaError("training diverged: the loss is not a number. Try a lower `optimiser.rate`")
    return mean
