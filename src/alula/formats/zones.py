"""What a person marks on the scene: zones and a ruler. Both are YAML, in pixels of a source's first frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self, TypeVar

import numpy as np
import yaml
from pydantic import Field, model_validator

from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.settings import CheckedSettings, read_settings

ZONES = "zones.yaml"
RULER = "ruler.yaml"
MAX_CORNERS = 1_000
MAX_ZONES = 200

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Coordinate, Coordinate]
Marked = TypeVar("Marked")


class Zone(CheckedSettings):
    """An area of the scene.

    Attributes:
        polygon: Its corners in order, as (x, y) in pixels of the first frame.
        keypoint: The keypoint that must be inside. By default, the body's centre.

    Raises:
        AlulaError: If the corners enclose nothing.
    """

    polygon: list[Point] = Field(min_length=3, max_length=MAX_CORNERS)
    keypoint: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if np.linalg.matrix_rank(np.subtract(self.polygon, self.polygon[0])) < 2:
            raise ValueError("its corners lie on one line")
        return self


class Ruler(CheckedSettings):
    """Two points a known length apart, at the animals' distance from the camera.

    Attributes:
        points: Both ends, as (x, y) in pixels of the first frame.
        length: The real length between them.
        unit: Its unit, such as "cm".

    Raises:
        AlulaError: If the points are under a pixel apart, or the length is not positive.
    """

    points: tuple[Point, Point]
    length: float = Field(gt=0)
    unit: str = Field(min_length=1)

    @property
    def pixel_size(self) -> float:
        """The real size of a pixel."""
        return self.length / math.dist(*self.points)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if math.dist(*self.points) < 1:
            raise ValueError("its two points must be at least a pixel apart")
        return self


@dataclass(frozen=True)
class Zones:
    """The zones of a run.

    Attributes:
        shared: By name, those of every source.
        by_source: By source and name, those of one source. They add to the shared ones, and replace their namesakes.
    """

    shared: dict[str, Zone] = field(default_factory=dict)
    by_source: dict[str, dict[str, Zone]] = field(default_factory=dict)

    def of(self, source: str) -> dict[str, Zone]:
        """The zones that apply to a photo or video."""
        return self.shared | (_entry_for(source, self.by_source) or {})

    def to_dict(self) -> dict[str, Any]:
        """As the file holds them."""

        def plain(zones: dict[str, Zone]) -> dict[str, Any]:
            dumped = {name: zone.model_dump(mode="json") for name, zone in zones.items()}
            # A source's zone that is called "polygon" needs the long form, or the source would read as a zone.
            return {n: z if z["keypoint"] or n == "polygon" else z["polygon"] for n, z in dumped.items()}

        if both := self.shared.keys() & self.by_source.keys():
            raise AlulaError(f"the zone {min(both)!r} has the name of a source; rename it")
        return plain(self.shared) | {source: plain(zones) for source, zones in self.by_source.items()}

    @classmethod
    def from_dict(cls, data: Mapping[Any, Any], origin: object = "zones") -> "Zones":
        """From what the file holds. Errors name `origin`."""
        zones = cls()
        for key, value in data.items():
            name = _name(key, origin)
            if isinstance(value, Mapping) and not isinstance(value.get("polygon"), list | tuple):
                where = f"{origin}: {name}"
                zones.by_source[name] = {_name(n, where): _zone(z, f"{where}: {n}") for n, z in value.items()}
            else:
                zones.shared[name] = _zone(value, f"{origin}: {name}")
        if len(zones.shared) + max(map(len, zones.by_source.values()), default=0) > MAX_ZONES:
            raise AlulaError(f"{origin}: has more than the limit of {MAX_ZONES} zones for one source")
        return zones


@dataclass(frozen=True)
class Rulers:
    """The rulers of a run.

    Attributes:
        shared: That of every source without its own.
        by_source: By source, its own.
    """

    shared: Ruler | None = None
    by_source: dict[str, Ruler] = field(default_factory=dict)

    def of(self, source: str) -> Ruler | None:
        """The ruler that applies to a photo or video."""
        return _entry_for(source, self.by_source) or self.shared

    def to_dict(self) -> dict[str, Any]:
        """As the file holds them."""
        own = {source: ruler.model_dump(mode="json") for source, ruler in self.by_source.items()}
        return (self.shared.model_dump(mode="json") if self.shared else {}) | own

    @classmethod
    def from_dict(cls, data: Mapping[Any, Any], origin: object = "ruler") -> "Rulers":
        """From what the file holds. Errors name `origin`."""
        own = {_name(key, origin): value for key, value in data.items() if isinstance(value, Mapping)}
        shared = {key: value for key, value in data.items() if not isinstance(value, Mapping)}
        by_source = {source: _made(Ruler, value, f"{origin}: {source}") for source, value in own.items()}
        return cls(_made(Ruler, shared, origin) if shared else None, by_source)


def load_zones(path: str | Path) -> Zones:
    """Read zones from `path`, a YAML file with a line `name: [[x, y], ...]` for each.

    Zones under a source's name apply to that source alone. `name: {polygon: [...], keypoint: bill_tip}` is a zone
    for one keypoint.

    Raises:
        AlulaError: If the file is missing or faulty.
    """
    return Zones.from_dict(_read(Path(path)), path)


def save_zones(zones: Zones, path: str | Path) -> None:
    """Write `zones` to `path`. `analyze` uses the `zones.yaml` in a run's folder by default."""
    _write(zones.to_dict(), Path(path))


def load_rulers(path: str | Path) -> Rulers:
    """Read `path`, a YAML file with `points`, `length` and `unit`, at its top or under a source's name.

    Raises:
        AlulaError: If the file is missing or faulty.
    """
    return Rulers.from_dict(_read(Path(path)), path)


def save_rulers(rulers: Rulers, path: str | Path) -> None:
    """Write `rulers` to `path`. `analyze` uses the `ruler.yaml` in a run's folder by default."""
    _write(rulers.to_dict(), Path(path))


def names_for(source: str) -> tuple[str, str, str]:
    """What a file may call a source, the best first: its name, that without folders, or without the suffix too."""
    path = PurePosixPath(source)
    return source, path.name, path.stem


def _entry_for(source: str, entries: Mapping[str, Marked]) -> Marked | None:
    return next((entries[name] for name in names_for(source) if name in entries), None) if entries else None


def _name(key: object, origin: object) -> str:
    if isinstance(key, bool) or key is None or not str(key).strip():
        raise AlulaError(f"{origin}: a name is empty, or is a word such as no, off or null; put it in quotes")
    return str(key)


def _zone(value: Any, origin: str) -> Zone:
    if isinstance(value, Zone):
        return value
    if not isinstance(value, Mapping | list | tuple | np.ndarray):
        raise AlulaError(f"{origin}: expected corners, such as [[10, 10], [90, 10], [90, 60]]")
    return _made(Zone, value if isinstance(value, Mapping) else {"polygon": value}, origin)


def _made(kind: type[Marked], fields: Mapping[Any, Any], origin: object) -> Marked:
    try:
        return kind(**{str(name).lower(): value for name, value in fields.items()})
    except AlulaError as error:
        raise AlulaError(f"{origin}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise AlulaError(f"{path}: no such file")
    return read_settings(path)


def _write(data: dict[str, Any], path: Path) -> None:
    write_text(path, yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None))
