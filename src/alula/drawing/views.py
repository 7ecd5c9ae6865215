"""A 3D skeleton seen from any side."""

import numpy as np

from alula.core.skeleton import Skeleton
from alula.drawing.colours import INK
from alula.drawing.overlay import draw_skeleton, stroke_for


def draw_3d(
    xyz: np.ndarray, skeleton: Skeleton, azimuth: float = 0, elevation: float = 0, size: int = 288
) -> np.ndarray:
    """Draw one 3D pose, at the same scale from every side.

    Args:
        xyz: (K, 3), as `lift` gives it. NaN is left out.
        skeleton: Its keypoints and edges.
        azimuth: Degrees. 0 is the camera's view, and 90 looks from the image's right.
        elevation: Degrees. 90 looks from above.
        size: The picture's side in pixels.

    Returns:
        A square RGB image.
    """
    canvas = np.full((size, size, 3), INK, dtype=np.uint8)
    known = np.isfinite(xyz).all(-1)
    if known.any():
        centred = xyz - (xyz[known].min(0) + xyz[known].max(0)) / 2
        radius = np.linalg.norm(centred[known], axis=1).max() or 1
        turn, tilt = np.radians([azimuth, elevation])
        right = [np.cos(turn), 0, np.sin(turn)]
        down = [np.sin(turn) * np.sin(tilt), np.cos(tilt), -np.cos(turn) * np.sin(tilt)]
        points = centred @ np.transpose([right, down]) * (0.45 * size / radius) + (size - 1) / 2
        draw_skeleton(canvas, points, skeleton, stroke_for(size))
    return canvas
