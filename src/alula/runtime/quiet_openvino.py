"""OpenVINO, imported so that it sends no telemetry. Import it from here only.

OpenVINO reports each import of its model converter, which Alula does not use. So the converter is left out until
the program around Alula asks for it, and then works as it always does.
"""

import sys
import threading
from importlib import import_module
from importlib.abc import MetaPathFinder
from typing import Any

_CONVERTER = "openvino.tools.ovc"


class _WithoutConverter(MetaPathFinder):
    """Hides the converter from the thread that made this, and from no other."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == _CONVERTER and threading.get_ident() == self._thread:
            raise ImportError(name)


def _converter_on_demand(name: str) -> Any:
    if name != "convert_model":
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")
    return import_module(_CONVERTER).convert_model


_hider = _WithoutConverter()
sys.meta_path = [_hider, *sys.meta_path]  # new lists, since another thread may be going through the old one
try:
    import openvino as ov
    from openvino import _offline_transformations as offline
    from openvino import opset13 as ops
    from openvino import passes
finally:
    sys.meta_path = [finder for finder in sys.meta_path if finder is not _hider]
if "convert_model" not in vars(ov):
    vars(ov).setdefault("__getattr__", _converter_on_demand)

__all__ = ["offline", "ops", "ov", "passes"]
