"""The printed board that cameras are calibrated with."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator


class Board(BaseModel):
    """A ChArUco board, or without `marker_length` a plain checkerboard.

    Attributes:
        board_x: Squares across. Squares are counted, not their inner corners.
        board_y: Squares down.
        square_length: The side of a square as printed. It sets the unit of everything that is measured.
        marker_length: The side of a ChArUco marker, in the same unit.
        marker_bits: The cells across a marker, inside its black border.
        dict_size: How many markers its ArUco dictionary has.
        legacy: Whether the pattern is that of OpenCV before 4.6, which differs where `board_y` is even.
        unit: The name of the unit, such as "mm".
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    board_x: int = Field(ge=3, le=50)
    board_y: int = Field(ge=3, le=50)
    square_length: float = Field(gt=0)
    marker_length: float | None = Field(default=None, gt=0)
    marker_bits: Literal[4, 5, 6, 7] = 4
    dict_size: Literal[50, 100, 250, 1000] = 1000
    legacy: bool = False
    unit: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.marker_length is None:
            if min(self.board_x, self.board_y) < 4:
                raise ValueError("a checkerboard needs at least 4 squares each way")
        elif self.marker_length >= self.square_length:
            raise ValueError("marker_length must be less than square_length, and in the same unit")
        elif self.board_x * self.board_y // 2 > self.dict_size:
            raise ValueError(f"a board of this size has more markers than dict_size, {self.dict_size}")
        return self

    @property
    def corners(self) -> np.ndarray:
        """(P, 3) the inner corners on the board's plane, row by row."""
        down, across = np.mgrid[: self.board_y - 1, : self.board_x - 1].reshape(2, -1)
        return np.stack([across, down, 0 * down], axis=-1) * self.square_length

    @property
    def turns(self) -> list[np.ndarray]:
        """Each order in which the corners may be found. Without markers, a turned board looks much the same."""
        grid = np.arange(len(self.corners)).reshape(self.board_y - 1, -1)
        quarters = [0] if self.marker_length else [0, 1, 2, 3] if self.board_x == self.board_y else [0, 2]
        return [np.rot90(grid, quarter).ravel() for quarter in quarters]
