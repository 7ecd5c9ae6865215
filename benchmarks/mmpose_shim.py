"""Import this before MMPose 1.3.2 to run it without its compiled extras, none of which a top-down model calls."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

for part in ("", ".coco", ".cocoeval", ".mask"):
    sys.modules[f"xtcocotools{part}"] = import_module(f"pycocotools{part}")

TORCHVISION = ("", ".ops", ".ops.boxes", ".transforms", ".transforms.functional", ".transforms.transforms")
for name in ("mmcv._ext", "mmdet", "mmdet.utils", *(f"torchvision{part}" for part in TORCHVISION)):
    sys.modules[name] = MagicMock(__version__="0.28.0", __path__=[], __spec__=ModuleSpec(name, None))
