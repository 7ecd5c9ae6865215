"""Finding a board's corners in a picture, and what is wrong with its description if there are none."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from alula.core.board import Board

LEAST_CORNERS = 8

_WORST_GRID_ERROR = 0.25  # squares, from a flat grid in perspective; a wide lens bends one by less


class BoardFinder:
    def __init__(self, board: Board) -> None:
        self.board, self._charuco = board, None
        if board.marker_length:
            dictionary = _dictionary(board.marker_bits, board.dict_size)
            pattern = cv2.aruco.CharucoBoard(
                (board.board_x, board.board_y), 1, board.marker_length / board.square_length, dictionary
            )
            pattern.setLegacyPattern(board.legacy)
            self._charuco = cv2.aruco.CharucoDetector(pattern)

    def find(self, grey: np.ndarray) -> np.ndarray:
        """(P, 2) pixels of `board.corners`, NaN where not found. All are NaN if they are too few to place the board."""
        corners = np.full((len(self.board.corners), 2), np.nan)
        if self._charuco is not None:
            found, numbers, _, _ = self._charuco.detectBoard(grey)
            if numbers is not None:
                corners[numbers.ravel().astype(int)] = found.reshape(-1, 2)
        elif (grid := self._find_checkerboard(grey)) is not None:
            corners = grid
        return corners if self._is_board(corners) else np.full_like(corners, np.nan)

    def _find_checkerboard(self, grey: np.ndarray) -> np.ndarray | None:
        across, down = self.board.board_x - 1, self.board.board_y - 1
        # Asked for its exact size, OpenCV may return any part of a larger board, and another part in each camera.
        flags = cv2.CALIB_CB_LARGER | cv2.CALIB_CB_ACCURACY
        found, corners, layout = cv2.findChessboardCornersSBWithMeta(grey, (across, down), flags)
        if not found or sorted(layout.shape) != sorted((down, across)):
            return None
        grid = corners.reshape(*layout.shape, 2).astype(float)
        grid = grid if layout.shape == (down, across) else grid.swapaxes(0, 1)
        is_from_front = np.linalg.det([grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]]) > 0
        return np.asarray(grid if is_from_front else grid[::-1]).reshape(-1, 2)

    def _is_board(self, corners: np.ndarray) -> bool:
        known = np.isfinite(corners[:, 0])
        squares = self.board.corners[known, :2] / self.board.square_length
        if known.sum() < LEAST_CORNERS or np.linalg.eigvalsh(np.cov(squares.T))[0] < 0.15:  # nearly one line
            return False
        homography, _ = cv2.findHomography(corners[known], squares)
        if homography is None:
            return False
        errors = np.linalg.norm(cv2.perspectiveTransform(corners[None, known], homography)[0] - squares, axis=1)
        return bool(np.median(errors) < _WORST_GRID_ERROR)


def suggest_settings(board: Board, pictures: Sequence[np.ndarray]) -> str | None:
    """The settings with which the grey pictures show far more of a board than with those given, if there are any."""
    candidates = _other_boards(board, pictures)
    counts = [(_count_corners(other, pictures), other) for other in candidates]
    count, best = max(counts, key=lambda pair: pair[0], default=(0, board))
    if count <= 2 * _count_corners(board, pictures):
        return None
    changes = {name: value for name, value in best if value != getattr(board, name)}
    return ", ".join(
        f"no {name}"
        if value is None
        else f"a {name} (it has ArUco markers)"
        if name == "marker_length"
        else f"{name} = {str(value).lower()}"
        for name, value in changes.items()
    )


def _other_boards(board: Board, pictures: Sequence[np.ndarray]) -> Iterator[Board]:
    """What the pictures themselves suggest: the dictionary from the markers, and the size from their layout."""
    markers = {bits: [_find_markers(grey, bits) for grey in pictures] for bits in (4, 5, 6, 7)}
    bits = max(markers, key=lambda bits: sum(len(numbers) for numbers, _ in markers[bits]))
    numbers, centres = max(markers[bits], key=lambda found: len(found[0]))
    if len(numbers) < LEAST_CORNERS:
        for grey in pictures:
            found, _, layout = cv2.findChessboardCornersSBWithMeta(grey, (3, 3), cv2.CALIB_CB_LARGER)
            if found:
                short, long = sorted(side + 1 for side in layout.shape)
                across, down = (long, short) if board.board_x > board.board_y else (short, long)
                yield board.model_copy(update={"board_x": across, "board_y": down, "marker_length": None})
        return
    across, legacy = max(
        product(range(3, 51), (False, True)), key=lambda guess: _markers_on_grid(numbers, centres, *guess)
    )
    ordered = np.unique(np.concatenate([numbers for numbers, _ in markers[bits]]))
    highest = ordered[np.append(np.flatnonzero(np.diff(ordered) > across), len(ordered) - 1)[0]]  # the rest are misread
    least_down = 2 * int(highest) // across + 1
    for down in (least_down, least_down + 1):
        if 3 <= down <= 50 and across * down <= 2000:
            changes = {"board_x": across, "board_y": down, "marker_bits": bits, "legacy": legacy}
            changes["dict_size"] = board.dict_size if across * down // 2 <= board.dict_size else 1000
            yield board.model_copy(
                update=changes | {"marker_length": board.marker_length or 0.75 * board.square_length}
            )


def _markers_on_grid(numbers: np.ndarray, centres: np.ndarray, across: int, legacy: bool) -> int:
    """How many markers lie where a board of this width has them. They fill its white squares row by row."""
    row, column = np.nonzero((np.indices((2000 // across + 1, across)).sum(0) + legacy) % 2)
    squares = np.column_stack([column, row])[numbers.clip(max=len(row) - 1)].astype(float)
    _, fits = cv2.findHomography(centres, squares, cv2.RANSAC, _WORST_GRID_ERROR)
    return 0 if fits is None else int(fits.sum())


def _find_markers(grey: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """(N,) numbers and (N, 2) centres. Each smaller dictionary is the start of the largest."""
    corners, numbers, _ = cv2.aruco.ArucoDetector(_dictionary(bits, 1000)).detectMarkers(grey)
    return (np.empty(0, int) if numbers is None else numbers.ravel()), np.reshape(corners, (-1, 4, 2)).mean(1)


def _count_corners(board: Board, pictures: Sequence[np.ndarray]) -> int:
    finder = BoardFinder(board)
    return sum(int(np.isfinite(finder.find(grey)[:, 0]).sum()) for grey in pictures)


def _dictionary(bits: int, size: int) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{bits}X{bits}_{size}"))
