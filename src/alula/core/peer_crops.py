"""MMPose's crop geometry in its own float32 arithmetic, for imported models.

Rounding any other way moves a few pixels of a crop by one grey level, and heatmaps by about 1e-3.
"""

import cv2
import numpy as np

from alula.core.boxes import box_centres, box_sizes


def peer_transform(box: np.ndarray, width: int, height: int, padding: float, udp: bool) -> np.ndarray:
    """The (2, 3) affine map from the pixels of a `width` x `height` crop to those of the image."""
    size, box, aspect = np.array([width, height], np.float32), box.astype(np.float32), width / height
    centre, (wide, tall) = box_centres(box), np.maximum(box_sizes(box), 1) * padding
    sides = np.array([wide, wide / aspect] if wide > tall * aspect else [tall * aspect, tall])
    if udp:
        zoom = (size - 1) / sides
        return cv2.invertAffineTransform(np.column_stack([np.diag(zoom), zoom * (sides / 2 - centre)]).astype(float))
    return cv2.invertAffineTransform(cv2.getAffineTransform(_anchors(centre, sides[0]), _anchors(size / 2, size[0])))


def _anchors(centre: np.ndarray, width: np.float32) -> np.ndarray:
    x, y = centre
    left = x - width / 2
    return np.array([[x, y], [left, y], [left, y + (x - left)]])
