"""Choosing where to run."""

import ctypes
import logging
import re
import sys
from functools import cache

import numpy as np

from alula.core.errors import AlulaError
from alula.core.extras import INSTALL_TRAIN, is_installed, require_train_extra
from alula.runtime.cache import read_entry, write_entry

log = logging.getLogger(__name__)


def choose_device(device: str = "auto") -> str:
    """`cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes CUDA where PyTorch can compute on it, and the CPU otherwise."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise AlulaError(f"unknown device {device!r}: use auto, cpu, cuda, cuda:N or mps")
    if device == "cpu" or (device == "auto" and not _has_nvidia_driver()):
        return "cpu"
    if device == "auto" and not is_installed("torch"):
        _tell_once(f"Running on the CPU: this machine's NVIDIA GPU needs PyTorch. To add it, {INSTALL_TRAIN}")
        return "cpu"
    require_train_extra(f"The device {device!r}")
    from alula.runtime.pytorch.gpu import device_fault

    fault = device_fault("cuda" if device == "auto" else device)
    if fault and device == "auto":
        _tell_once(f"Running on the CPU, and not on this machine's NVIDIA GPU: {fault}")
        return "cpu"
    if fault:
        raise AlulaError(f"{fault}: use --device cpu")
    return "cuda" if device == "auto" else device


def choose_precision(precision: str, device: str, int8_default: bool = False, bf16_default: bool = True) -> str:
    """`f32`, `half` or `int8`. `auto` takes the fastest that the hardware computes rightly and the model allows."""
    if precision not in ("auto", "f32", "half", "int8"):
        raise AlulaError(f"unknown precision {precision!r}: use auto, f32, half or int8")
    if device != "cpu":
        if precision == "int8":
            raise AlulaError("int8 runs on the CPU only: add --device cpu")
        return "half" if precision == "auto" else precision
    from alula.runtime.cpu import has_bf16, has_int8

    if precision == "auto" and int8_default and has_int8():
        return "int8"
    if precision in ("auto", "half"):
        return "half" if has_bf16() and (bf16_default or precision == "half") else "f32"
    return precision


def describe_device(device: str) -> str:
    if device == "cpu":
        from alula.runtime.cpu import cpu_name

        return f"CPU ({cpu_name()})"
    from alula.runtime.pytorch.gpu import gpu_name

    return device if device == "mps" else f"{device} ({gpu_name(device)})"


@cache
def _tell_once(message: str) -> None:
    """Once on this machine, or once in each process if the cache cannot remember it."""
    key = ["told", message]
    if read_entry(key) is None:
        log.warning("%s", message)
        write_entry(key, np.ones(1, np.uint8))


def _has_nvidia_driver() -> bool:
    """Asking PyTorch would cost a second or two on machines that have no GPU."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
