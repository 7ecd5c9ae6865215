"""How well two cameras' points agree, without triangulating them."""

import numpy as np

from alula.core.camera import Camera
from alula.core.statistics import median_of_known


def epipolar_errors(first: Camera, second: Camera, first_rays: np.ndarray, second_rays: np.ndarray) -> np.ndarray:
    """(T, A, B, K) about how many pixels each of two points must move for their rays to meet: Sampson's distance.

    The rays are `Camera.undistort` of (T, A, K, 2) and (T, B, K, 2) poses. Cameras in one place give NaN.
    """
    rotation, baseline = second.rotation @ first.rotation.T, second.from_world(first.position)
    if np.allclose(first.position, second.position, rtol=1e-9, atol=1e-12):
        baseline = np.full(3, np.nan)
    essential = np.cross(baseline, rotation.T).T
    in_second = (first_rays @ essential[:, :2].T + essential[:, 2])[:, :, None]
    in_first = (second_rays @ essential[:2] + essential[2])[:, None]
    x, y = second_rays[:, None, ..., 0], second_rays[:, None, ..., 1]
    miss = in_second[..., 0] * x + in_second[..., 1] * y + in_second[..., 2]
    slope = (in_second[..., 0] ** 2 + in_second[..., 1] ** 2) / second.focal_length**2
    slope = slope + (in_first[..., 0] ** 2 + in_first[..., 1] ** 2) / first.focal_length**2
    return np.asarray(np.abs(miss) / np.sqrt(2 * slope + 1e-300))


def pose_errors(
    first: Camera, second: Camera, first_rays: np.ndarray, second_rays: np.ndarray, flip: np.ndarray
) -> np.ndarray:
    """(T, A, B) the median of those over each two poses' keypoints, with left and right either way round."""
    straight, swapped = (
        median_of_known(epipolar_errors(first, second, first_rays, rays))
        for rays in (second_rays, second_rays[:, :, flip])
    )
    return np.asarray(np.fmin(straight, np.where(np.isnan(straight), np.nan, swapped)))
