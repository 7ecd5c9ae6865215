"""Bundle adjustment: the lenses, the cameras' places and the board's, all fitted to its corners at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from alula.core.camera import Camera

OUTLIER_PX = 1.0
"""A corner that is farther off loses weight."""

# A camera is a pose, then its lens: focal length, principal point, k1 to k3, and its pixels' log aspect.
_POSE, _LENS = 6, 7
_ROUNDS = 60


def adjust_bundle(
    cameras: Sequence[Camera], board_poses: np.ndarray, corners: np.ndarray, pixels: np.ndarray
) -> tuple[list[Camera], np.ndarray]:
    """Refine the cameras and the (S, 6) poses of a board with (P, 3) corners, seen at (C, S, P, 2) pixels.

    The first camera keeps its place. This is Levenberg-Marquardt with sparse direct solves: the iterative ones of
    SciPy's `least_squares` crawl along the narrow valley between focal length and distance.
    """
    problem = _Problem(cameras, corners, pixels)
    values = np.concatenate([*map(_camera_values, cameras), board_poses.ravel()])
    residuals, damping = problem.residuals(values), 1e-3
    for _ in range(_ROUNDS):
        jacobian, cost = problem.jacobian(values, residuals), problem.cost(values, residuals)
        weighted = jacobian.T @ sparse.diags(np.repeat(1 / (1 + (residuals**2).sum(1) / OUTLIER_PX**2), 2))
        normal = weighted @ jacobian + sparse.diags(problem.stiffness)
        gradient = weighted @ residuals.ravel() + problem.stiffness * (values - problem.usual)
        while damping < 1e8:
            damped = normal + sparse.diags(damping * normal.diagonal() + 1e-12)
            trial = values - spsolve(sparse.csc_matrix(damped), gradient, permc_spec="MMD_AT_PLUS_A")
            if (gain := cost - problem.cost(trial, trial_residuals := problem.residuals(trial))) > 0:
                values, residuals, damping = trial, trial_residuals, damping / 10
                break
            damping *= 10
        if not gain > 1e-6 * cost:
            break
    return problem.unpack(values)


def place_corners(board_poses: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(S, P, 3) from (S, 6) rotation vectors and translations."""
    rotations = Rotation.from_rotvec(board_poses[:, :3]).as_matrix()
    return np.asarray(corners @ rotations.swapaxes(1, 2) + board_poses[:, None, 3:])


def _camera_values(camera: Camera) -> np.ndarray:
    (fx, _, cx), (_, fy, cy), _ = camera.matrix
    pose = [*Rotation.from_matrix(camera.rotation).as_rotvec(), *camera.translation]
    return np.array([*pose, fx, cx, cy, *camera.distortions[[0, 1, 4]], np.log(fy / fx)])


class _Problem:
    def __init__(self, cameras: Sequence[Camera], corners: np.ndarray, pixels: np.ndarray) -> None:
        self.cameras, self.corners, self.pixels = cameras, corners, pixels
        self.seen = np.isfinite(pixels[..., 0])
        self.camera_of, self.shot_of, _ = np.nonzero(self.seen)
        self.boards_start = len(cameras) * (_POSE + _LENS)
        # Boards that cover little of a picture leave its lens ill-defined, so each is drawn gently to a usual one.
        usual, spread = np.zeros((len(cameras), _POSE + _LENS)), np.full((len(cameras), _POSE + _LENS), np.inf)
        for index, camera in enumerate(cameras):
            assert camera.size is not None
            usual[index, _POSE + 1 : _POSE + 3] = (np.array(camera.size) - 1) / 2
            spread[index, _POSE + 1 :] = 0.02 * max(camera.size), 0.02 * max(camera.size), 1, 0.1, 0.02, 0.002
        rest = np.zeros(_POSE * pixels.shape[1])
        self.usual, self.stiffness = np.append(usual, rest), np.append(spread**-2, rest)

    def unpack(self, values: np.ndarray) -> tuple[list[Camera], np.ndarray]:
        cameras = []
        for camera, own in zip(self.cameras, np.split(values[: self.boards_start], len(self.cameras)), strict=True):
            focal, cx, cy, k1, k2, k3, aspect = own[_POSE:]
            matrix = np.array([[focal, 0, cx], [0, focal * np.exp(aspect), cy], [0, 0, 1]])
            rotation, distortions = Rotation.from_rotvec(own[:3]).as_matrix(), np.array([k1, k2, 0, 0, k3])
            cameras.append(
                replace(camera, matrix=matrix, rotation=rotation, translation=own[3:_POSE], distortions=distortions)
            )
        return cameras, values[self.boards_start :].reshape(-1, _POSE)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """(N, 2) for the corners that were seen."""
        cameras, board_poses = self.unpack(values)
        points = place_corners(board_poses, self.corners)
        gaps = np.stack([camera.project(points) for camera in cameras]) - self.pixels
        return np.asarray(np.nan_to_num(gaps[self.seen], nan=1e6))

    def cost(self, values: np.ndarray, residuals: np.ndarray) -> float:
        cauchy = OUTLIER_PX**2 * np.log1p((residuals**2).sum(1) / OUTLIER_PX**2)
        return float(cauchy.sum() + self.stiffness @ (values - self.usual) ** 2)

    def jacobian(self, values: np.ndarray, residuals: np.ndarray) -> sparse.csr_matrix:
        """By finite differences. A corner depends on one camera and one shot, so all of those are nudged at once."""
        camera_columns = self.camera_of[:, None] * (_POSE + _LENS) + np.arange(_POSE + _LENS)
        columns = np.hstack([camera_columns, self.boards_start + self.shot_of[:, None] * _POSE + np.arange(_POSE)])
        steps, slopes = 1e-7 * (1 + np.abs(values)), []
        for column in columns.T:
            nudged = values.copy()
            nudged[column] += steps[column]
            slopes.append((self.residuals(nudged) - residuals) / steps[column, None])
        entries = np.stack(slopes, axis=-1)
        entries[self.camera_of == 0, :, :_POSE] = 0
        row_starts = np.arange(residuals.size + 1) * columns.shape[1]
        return sparse.csr_matrix(
            (entries.ravel(), columns.repeat(2, axis=0).ravel(), row_starts), (residuals.size, len(values))
        )
