"""2D keypoints, tracks and 3D skeletons of birds, people and other animals, from one camera."""

import lazy_loader

__version__ = "0.2.0"

# `__init__.pyi` lists the exports. Each is imported on first use, so that the command line starts without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
