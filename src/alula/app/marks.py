"""A run's zones and rulers as the Measure step edits them, and measuring with them."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from alula.analysis.tables import Scale
from alula.app.labelled import Strict
from alula.app.study import ConflictError
from alula.core.errors import AlulaError
from alula.core.files import file_digest
from alula.formats.run.outputs import ANALYSIS_OPTIONS
from alula.formats.run.record import ANALYSIS
from alula.formats.zones import (
    RULER,
    ZONES,
    Ruler,
    Rulers,
    Zones,
    load_rulers,
    load_zones,
    names_for,
    save_rulers,
    save_zones,
)
from alula.pipeline.analyze import Analysis, analyze, load_analysis
from alula.report.results import describe_zones

Marked = TypeVar("Marked", Zones, Rulers)


class DrawnZone(Strict):
    name: str
    polygon: list[tuple[float, float]]
    keypoint: str | None = None
    shared: bool  # between all the run's sources


class DrawnRuler(Strict):
    points: list[tuple[float, float]]
    length: float
    unit: str
    shared: bool


class Marks:
    """Those in the run's files. Where it has no such file, those of its last analysis."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.revision = " ".join(file_digest(p) if p.is_file() else "none" for p in (folder / ZONES, folder / RULER))
        self._earlier = earlier = earlier_analysis(folder)
        self.zones, self.rulers = (earlier.zones, earlier.rulers) if earlier else (Zones(), Rulers())
        if (folder / ZONES).is_file():
            self.zones = load_zones(folder / ZONES)
        if (folder / RULER).is_file():
            self.rulers = load_rulers(folder / RULER)

    @property
    def changed(self) -> list[str]:
        """What differs from the last analysis."""
        if not (earlier := self._earlier):
            return []
        return ["zones"] * (earlier.zones != self.zones) + ["ruler"] * (earlier.rulers != self.rulers)

    def describe(self, source: str) -> dict[str, Any]:
        """The shared ones, and then the source's own."""
        zones = {True: self.zones.shared, False: self.zones.by_source.get(_key(source, self.zones.by_source), {})}
        rulers = {True: self.rulers.shared, False: self.rulers.by_source.get(_key(source, self.rulers.by_source))}
        return {
            "zones": [zone | {"shared": shared} for shared, some in zones.items() for zone in describe_zones(some)],
            "rulers": [ruler.model_dump() | {"shared": shared} for shared, ruler in rulers.items() if ruler],
        }

    def save(self, source: str, revision: str, zones: Sequence[DrawnZone], rulers: Sequence[DrawnRuler]) -> list[Path]:
        """Replace what `describe` gives. Returns the copies that were made of files written by hand."""
        if revision != self.revision:
            raise ConflictError("The zones or the ruler were changed elsewhere meanwhile. The page now shows that")
        new_zones, new_rulers = self._with_zones(source, zones), self._with_rulers(source, rulers)
        copies = []
        if new_zones != self.zones:
            copies += _keep_if_by_hand(self._folder / ZONES, self.zones, save_zones)
            save_zones(new_zones, self._folder / ZONES)
        if new_rulers != self.rulers:
            copies += _keep_if_by_hand(self._folder / RULER, self.rulers, save_rulers)
            save_rulers(new_rulers, self._folder / RULER)
        return copies

    def _with_zones(self, source: str, drawn: Sequence[DrawnZone]) -> Zones:
        groups: dict[bool, dict[str, Any]] = {True: {}, False: {}}
        for zone in drawn:
            if zone.name in groups[zone.shared]:
                raise AlulaError(f"There is a zone named {zone.name!r} already")
            groups[zone.shared][zone.name] = zone.model_dump(include={"polygon", "keypoint"})
        shared, own = (Zones.from_dict(groups[is_shared], "The zone").shared for is_shared in (True, False))
        zones = Zones(shared, _replaced(self.zones.by_source, source, own))
        return Zones.from_dict(zones.to_dict(), "The zones")  # so that no file is written that could not be read

    def _with_rulers(self, source: str, drawn: Sequence[DrawnRuler]) -> Rulers:
        try:
            rulers = {ruler.shared: Ruler(**ruler.model_dump(exclude={"shared"})) for ruler in drawn}
        except AlulaError as error:
            raise AlulaError(f"The ruler: {error}") from None
        return Rulers(rulers.get(True), _replaced(self.rulers.by_source, source, rulers.get(False)))


def earlier_analysis(folder: Path) -> Analysis | None:
    return load_analysis(folder) if (folder / ANALYSIS / ANALYSIS_OPTIONS).is_file() else None


def measure(folder: Path, **changes: Any) -> Analysis:
    """Analyse a run with its marks, and otherwise with the options of its last analysis, apart from `changes`."""
    earlier, marks = earlier_analysis(folder), Marks(folder)
    options = (earlier.options if earlier else {}) | changes
    if marks.rulers != Rulers():  # they replace a known length or a pixel size
        options |= {"ruler": marks.rulers, "scale": Scale(between=options.get("scale", Scale()).between)}
    return analyze(folder, zones=marks.zones, **options)


def _key(source: str, entries: Iterable[str]) -> str:
    """What a file calls this source."""
    return next((name for name in names_for(source) if name in entries), source)


def _replaced(entries: Mapping[str, Any], source: str, own: Any) -> dict[str, Any]:
    return {name: entry for name, entry in {**entries, _key(source, entries): own}.items() if entry}


def _keep_if_by_hand(path: Path, content: Marked, save: Callable[[Marked, Path], None]) -> list[Path]:
    """Copy a file that saving would not write in the same way, as with comments or a layout of its own."""
    if not path.is_file():
        return []
    with TemporaryDirectory(prefix="alula-") as scratch:
        save(content, ours := Path(scratch) / path.name)
        if ours.read_bytes() == path.read_bytes():
            return []
    names = (path.with_stem(f"{path.stem}-original{f'-{number}' if number > 1 else ''}") for number in count(1))
    return [Path(shutil.copy2(path, next(name for name in names if not name.exists())))]
