import sys

import pytest
import torch

from alula import AlulaError
from alula.runtime import devices
from alula.runtime.devices import choose_device


@pytest.fixture(autouse=True)
def nvidia_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path))
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
    devices._tell_once.cache_clear()


def test_a_gpu_without_pytorch_is_told_once_and_runs_on_the_cpu(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch", None)
    for _ in range(2):
        assert choose_device("auto") == "cpu"
        devices._tell_once.cache_clear()  # as in a new process
    assert caplog.text.count("[train]") == 1
    with pytest.raises(AlulaError, match=r"'cuda' needs.*\[train\]"):
        choose_device("cuda")


def test_a_gpu_is_chosen_only_if_pytorch_can_compute_on_it(monkeypatch, caplog):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for ...")

    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    assert choose_device("auto") == "cuda"
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert choose_device("auto") == "cpu" and "no kernel image" in caplog.text
    with pytest.raises(AlulaError, match=r"no kernel image.*--device cpu"):
        choose_device("cuda")
    with pytest.raises(AlulaError, match="finds no device 'cuda:1'"):
        choose_device("cuda:1")
