"""The 11 DLT coefficients a camera that DLTdv, easyWand and Argus save, a column for each camera.

u = (L1 x + L2 y + L3 z + L4) / (L9 x + L10 y + L11 z + 1), and v likewise from L5 to L8. Argus and DLTdv up to 7 count
v from the bottom of the picture and DLTdv 8 from the top, and the file does not say which.
"""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import rq

from alula.core.camera import Camera
from alula.core.errors import AlulaError
from alula.formats.cameras import read_small_text, require_camera_count
from alula.formats.text import parse_numbers

COEFFICIENTS = 11

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)


def load_dlt(path: str | Path) -> list[Camera]:
    """The cameras `cam1`, `cam2` and so on, as if v were counted from the top."""
    path = Path(path)
    table = _read_numbers(path)
    if len(table) != COEFFICIENTS:
        raise AlulaError(f"{path}: expected {COEFFICIENTS} rows of DLT coefficients, not {len(table)}")
    require_camera_count(table.shape[1], path)
    cameras = []
    for number, coefficients in enumerate(table.T, 1):
        projection = np.append(coefficients, 1).reshape(3, 4)
        if not np.isfinite(projection).all() or np.linalg.matrix_rank(projection[:, :3]) < 3:
            raise AlulaError(f"{path}: column {number} is not a camera's coefficients")
        cameras.append(_decompose(f"cam{number}", projection))
    return cameras


def counted_from_bottom(camera: Camera, height: float) -> Camera:
    """The camera that the same coefficients mean if v = height - y, as Argus converts it."""
    upturn = np.array([[1, 0, 0], [0, -1, height], [0, 0, 1]])
    return _decompose(camera.name, upturn @ camera.matrix @ np.column_stack([camera.rotation, camera.translation]))


def facing_about(camera: Camera) -> Camera:
    """The camera that gives the same pixels of what lay behind it. It is the true one if the world is left-handed."""
    return replace(camera, rotation=-camera.rotation, translation=-camera.translation)


def _decompose(name: str, projection: np.ndarray) -> Camera:
    projection = projection * np.sign(np.linalg.det(projection[:, :3]))
    matrix, rotation = rq(projection[:, :3])
    signs = np.sign(np.diag(matrix))
    matrix, rotation = matrix * signs, signs[:, None] * rotation
    return Camera(name, matrix / matrix[2, 2], rotation, np.linalg.solve(matrix, projection[:, 3]))


def _read_numbers(path: Path) -> np.ndarray:
    """The rows that hold numbers. Titles, a header and a column of labels are passed over."""
    lines = read_small_text(path).replace("\N{MINUS SIGN}", "-").split("\n")
    separator = next((mark for mark in ";\t|," if sum(mark in line for line in lines) >= COEFFICIENTS), " ")
    rows = []
    for line_number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=separator), []) if cell.strip()]
        if any(map(_NUMBER.fullmatch, cells)):
            cells = cells if _NUMBER.fullmatch(cells[0]) else cells[1:]
            rows.append(parse_numbers([cell.replace(",", ".") for cell in cells], path, line_number))
    if len({len(row) for row in rows}) > 1:
        raise AlulaError(f"{path}: its rows differ in length; each needs a number for every camera")
    return np.array(rows)
