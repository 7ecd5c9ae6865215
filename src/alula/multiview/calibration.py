"""Cameras from a board's corners: each lens alone, then each camera's place, then everything together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from alula.core.board import Board
from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.core.statistics import median_of_known, spread_evenly
from alula.multiview.bundle import adjust_bundle, place_corners

LEAST_SHOTS = 3

_LENS_SHOTS, _PLACING_SHOTS = 30, 20


@dataclass(frozen=True)
class BoardFit:
    """C cameras, and S shots of a board with P corners. The world's axes are the first camera's."""

    cameras: list[Camera]
    corners: np.ndarray  # (S, P, 3) in the world
    pixels: np.ndarray  # (C, S, P, 2) where they were found
    alone_px: np.ndarray  # (C,) each camera's median error when it need not agree with the others

    @property
    def errors(self) -> np.ndarray:
        """(C, S, P) pixels."""
        return _errors(self.cameras, self.corners, self.pixels)


def fit_cameras(names: Sequence[str], sizes: Sequence[tuple[int, int]], board: Board, pixels: np.ndarray) -> BoardFit:
    """Calibrate from (C, S, P, 2) corners, NaN where not found.

    Raises:
        AlulaError: If a camera sees the board too seldom, or never together with the others.
    """
    pixels = pixels[:, np.isfinite(pixels).any((0, 2, 3))]
    lenses = [_fit_lens(*camera, board.corners) for camera in zip(names, sizes, pixels, strict=True)]
    poses = np.stack([_board_poses(lens, board.corners, own) for lens, own in zip(lenses, pixels, strict=True)])
    alone = [
        _errors([lens], _moved(pose, board.corners), own[None])
        for lens, pose, own in zip(lenses, poses, pixels, strict=True)
    ]
    cameras, board_poses, pixels = _place_cameras(lenses, poses, board, pixels)
    vectors = np.hstack([Rotation.from_matrix(board_poses[:, :3, :3]).as_rotvec(), board_poses[:, :3, 3]])
    cameras, vectors = adjust_bundle(cameras, vectors, board.corners, pixels)
    alone_px = np.array([median_of_known(errors.ravel()) for errors in alone])
    return BoardFit(cameras, place_corners(vectors, board.corners), pixels, alone_px)


def _fit_lens(name: str, size: tuple[int, int], pixels: np.ndarray, corners: np.ndarray) -> Camera:
    seen = np.isfinite(pixels[..., 0])
    shots = spread_evenly(np.flatnonzero(seen.any(1)), _LENS_SHOTS)
    if len(shots) < LEAST_SHOTS:
        raise AlulaError(
            f"{name}: shows the board in {len(shots)} shots, and needs {LEAST_SHOTS} at the very least. Film it "
            "larger, sharp, evenly lit and turned towards this camera"
        )
    on_board = [corners[seen[shot]].astype(np.float32) for shot in shots]
    found = [pixels[shot, seen[shot]].astype(np.float32) for shot in shots]
    flags = cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    try:
        _, matrix, distortions, _, _ = cv2.calibrateCamera(on_board, found, size, np.eye(3), np.zeros(5), flags=flags)
    except cv2.error:
        raise AlulaError(
            f"{name}: its lens cannot be worked out. Film the board tilted in several directions"
        ) from None
    return Camera(name, matrix, np.eye(3), np.zeros(3), distortions.ravel(), size)


def _board_poses(lens: Camera, corners: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(S, 4, 4) from the board to the camera; NaN where it was not seen."""
    poses = np.full((len(pixels), 4, 4), np.nan)
    for pose, found in zip(poses, pixels, strict=True):
        if (seen := np.isfinite(found[:, 0])).any():
            _, turn, shift = cv2.solvePnP(corners[seen], found[seen], lens.matrix, lens.distortions)
            pose[:] = np.block([[cv2.Rodrigues(turn)[0], shift.reshape(3, 1)], [np.zeros((1, 3)), np.ones((1, 1))]])
    return poses


def _place_cameras(
    lenses: list[Camera], poses: np.ndarray, board: Board, pixels: np.ndarray
) -> tuple[list[Camera], np.ndarray, np.ndarray]:
    """Join camera after camera through shared shots. Returns them, the board's poses, and the corners in one order."""
    cameras, in_world, pixels = {0: lenses[0]}, poses[0].copy(), pixels.copy()
    seen = np.isfinite(poses[:, :, 0, 0])
    while rest := [index for index in range(len(lenses)) if index not in cameras]:
        known = np.isfinite(in_world[:, 0, 0])
        index = max(rest, key=lambda index: (seen[index] & known).sum())
        shared = np.flatnonzero(seen[index] & known)
        if len(shared) < (LEAST_SHOTS if len(board.turns) > 1 else 1):
            apart, joined = (", ".join(lenses[each].name for each in group) for group in (rest, cameras))
            raise AlulaError(
                f"{apart}: hardly ever sees the board at the same time as {joined}. Hold it where a camera of each "
                "group sees it, and check that the shots are taken together"
            )
        lens, turned = lenses[index], np.stack([pixels[index][:, order] for order in board.turns])
        turned_poses = np.stack([_board_poses(lens, board.corners, own) for own in turned])
        corners = _moved(in_world[shared], board.corners)
        proposals = []
        for turn, shot in product(range(len(turned)), spread_evenly(shared, _PLACING_SHOTS)):
            pose = turned_poses[turn, shot] @ np.linalg.inv(in_world[shot])
            camera = replace(lens, rotation=pose[:3, :3], translation=pose[:3, 3])
            errors = np.nan_to_num(median_of_known(_errors([camera], corners, turned[:, shared])), nan=np.inf)
            proposals.append((np.median(errors.min(0)), camera, pose, errors.argmin(0)))
        _, cameras[index], pose, turns = min(proposals, key=lambda proposal: proposal[0])
        pixels[index, shared] = turned[turns, shared]
        in_world[~known] = np.linalg.inv(pose) @ poses[index, ~known]
    return [cameras[index] for index in range(len(lenses))], in_world, pixels


def _moved(poses: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return np.asarray(corners @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3])


def _errors(cameras: Sequence[Camera], corners: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(np.stack([camera.project(corners) for camera in cameras]) - pixels, axis=-1))
