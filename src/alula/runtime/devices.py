"""Choosing where to run."""

import ctypes
import re
import sys

from alula.core.errors import AlulaError


def choose_device(device: str = "auto") -> str:
    """`cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes CUDA where PyTorch can use it, and the CPU otherwise."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise AlulaError(f"unknown device {device!r}: use auto, cpu, cuda, cuda:N or mps")
    if device == "cpu" or (device == "auto" and not _has_nvidia_driver()):
        return "cpu"
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    backend = torch.mps if device == "mps" else torch.cuda
    if int(device.partition(":")[2] or 0) >= backend.device_count():
        raise AlulaError(f"PyTorch finds no device {device!r} on this machine: use --device cpu")
    return device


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
    import torch

    return device if device == "mps" else f"{device} ({torch.cuda.get_device_name(device)})"


def _has_nvidia_driver() -> bool:
    """Asking PyTorch would cost a second or two on machines that have no GPU."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
