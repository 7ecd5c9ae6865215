"""OpenVINO, imported so that it sends no telemetry. Import it from here only."""

import sys

# Where this package cannot be imported, OpenVINO binds its own do-nothing stub for good. No setting is touched.
_TELEMETRY = "openvino_telemetry"
_loaded = sys.modules.get(_TELEMETRY)
sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
try:
    import openvino as ov
    from openvino import opset13 as ops
finally:
    del sys.modules[_TELEMETRY]
    if _loaded is not None:
        sys.modules[_TELEMETRY] = _loaded

__all__ = ["ops", "ov"]
