"""Anipose's `calibration.toml`, and the TOML file that describes a board."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator
from scipy.spatial.transform import Rotation

from alula.core.board import Board
from alula.core.camera import MAX_CAMERAS, Camera
from alula.core.errors import AlulaError
from alula.core.settings import validate
from alula.formats.text import open_text

MAX_CALIBRATION_BYTES = 1_000_000

Triple = tuple[float, float, float]


class Rig(NamedTuple):
    """Calibrated cameras, and the name of their unit of length if the file states one."""

    cameras: list[Camera]
    unit: str = ""


class Lens(BaseModel):
    """A camera as it is stored, apart from its rotation."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    size: tuple[PositiveInt, PositiveInt] | None = None
    matrix: tuple[Triple, Triple, Triple]
    distortions: list[float] = Field(max_length=8)
    translation: Triple
    fisheye: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        (fx, _, _), (below, fy, _), last = self.matrix
        if min(fx, fy) <= 0 or below or not np.allclose(last, (0, 0, 1)):
            raise ValueError("matrix must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]], with positive focal lengths")
        return self

    def camera(self, rotation: np.ndarray) -> Camera:
        matrix, translation, distortions = map(np.array, (self.matrix, self.translation, self.distortions))
        return Camera(self.name, matrix, rotation, translation, distortions, self.size, self.fisheye)


class _AniposeCamera(Lens):
    rotation: Triple  # an axis, as long as the angle in radians


def camera_fields(camera: Camera) -> dict[str, Any]:
    """Each attribute, as plain lists and numbers."""
    return {name: np.asarray(getattr(camera, name)).tolist() for name in (*Lens.model_fields, "rotation")}


def load_cameras(path: str | Path) -> Rig:
    """Read a calibration that `alula cameras` or Anipose wrote.

    Args:
        path: The TOML file.

    Returns:
        Its `cameras`, and their `unit`, which is "" if the file states none.

    Raises:
        AlulaError: If the file is missing or damaged, or has fewer than 2 or more than 16 cameras.
    """
    tables = _read_toml(Path(path))
    metadata = tables.pop("metadata", {})
    entries = {key: table for key, table in tables.items() if isinstance(table, dict)}
    require_camera_count(len(entries), path)
    stored = [validate(_AniposeCamera, table, f"{path}, [{key}]") for key, table in entries.items()]
    if len({each.name.casefold() for each in stored}) < len(stored):
        raise AlulaError(f"{path}: two cameras have the same name")
    cameras = [each.camera(Rotation.from_rotvec(each.rotation).as_matrix()) for each in stored]
    return Rig(cameras, str(metadata.get("unit", "")) if isinstance(metadata, dict) else "")


def cameras_as_toml(cameras: Sequence[Camera], **metadata: str | float) -> str:
    tables: dict[str, dict[str, Any]] = {}
    for index, camera in enumerate(cameras):
        rotation = Rotation.from_matrix(camera.rotation).as_rotvec().tolist()
        # Anipose sorts the tables by name.
        tables[f"cam_{index:0{len(str(len(cameras) - 1))}}"] = camera_fields(camera) | {"rotation": rotation}
    return "\n".join(
        f"[{name}]\n"
        + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items() if value)
        for name, table in (tables | {"metadata": metadata}).items()
    )


def load_board(source: str | Path | Board) -> Board:
    return source if isinstance(source, Board) else validate(Board, _read_toml(Path(source)), source)


def require_camera_count(count: int, source: object) -> None:
    if not 2 <= count <= MAX_CAMERAS:
        raise AlulaError(f"{source}: it takes 2 to {MAX_CAMERAS} cameras, not {count}")


def read_small_text(path: Path) -> str:
    if not path.is_file():
        raise AlulaError(f"{path}: no such file")
    if path.stat().st_size > MAX_CALIBRATION_BYTES:
        raise AlulaError(f"{path}: larger than the limit of {MAX_CALIBRATION_BYTES:,} bytes")
    with open_text(path) as file:
        return "\n".join(file.read().splitlines())


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_small_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AlulaError(f"{path}: cannot be read as TOML: {error}") from None
