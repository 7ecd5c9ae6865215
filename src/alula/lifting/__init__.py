"""From 2D keypoints to 3D."""

from alula.lifting.methods import METHODS, can_lift, lift

__all__ = ["METHODS", "can_lift", "lift"]
