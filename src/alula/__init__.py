"""2D keypoints, tracks and 3D skeletons of birds, people and other animals, from one camera."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line starts without NumPy or PyTorch.
_HOMES = {
    "AlulaError": "core.errors",
    "Labels": "core.labels",
    "Options": "pipeline.options",
    "Poses": "core.poses",
    "Skeleton": "core.skeleton",
    "analyze": "pipeline.analyze",
    "build": "nn",
    "calibrate": "training.calibration",
    "evaluate": "pipeline.evaluate",
    "export": "runtime.export",
    "import_model": "runtime.importing",
    "lift": "lifting",
    "load": "pipeline.model",
    "load_labels": "formats",
    "load_skeleton": "core.skeleton",
    "predict_files": "pipeline.predict",
    "save_labels": "formats",
    "train": "training.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alula' has no attribute {name!r}")
    return getattr(import_module(f"alula.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
