"""The data dictionary. `dictionary.yaml` decides the columns of the analysis, and describes every table.

`python -m alula.analysis.dictionary > docs/dictionary.md` writes the manual's page.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from alula.core.settings import read_settings

JOINT, JOINT_3D = "A-B-C", "A-B-C_3d"
"""These stand for a column for each joint."""

_INTRODUCTION = """# Data dictionary

Every column of every table. An empty cell could not be measured, and a 0 is a true zero. A share runs from 0 to 1.
Times are real seconds from the video's start. `alula analyze` copies the part on its own tables into
`dictionary.csv`, and `alula.data_dictionary()` returns all of it.

A column marked *2D* is only in the analysis of one camera, and one marked *3D* only in that of `world.csv`. There,
positions and lengths are in the calibration's unit instead of pixels.
"""


class Column(NamedTuple):
    """One column of one table.

    Attributes:
        table: The file's name without `.csv`.
        column: The name in its header.
        unit: Or "text", "count" or "number" (a whole one).
        meaning: In plain words.
        only: "2D" or "3D" if only such an analysis has it, and otherwise "".
    """

    table: str
    column: str
    unit: str
    meaning: str
    only: str = ""

    @property
    def kind(self) -> type:
        return {"text": str, "count": int, "number": int}.get(self.unit, float)


def data_dictionary() -> list[Column]:
    """Every column of every table that Alula writes, with its unit and meaning."""
    return [
        Column(name, column, *entry)
        for tables in _sections().values()
        for name, table in tables.items()
        for column, entry in table["columns"].items()
    ]


def analysis_tables() -> list[str]:
    return list(_sections()["analysis"])


def columns_of(table: str, in_world: bool) -> list[Column]:
    return [each for each in data_dictionary() if each.table == table and each.only != ("2D" if in_world else "3D")]


def as_markdown() -> str:
    lines = [_INTRODUCTION]
    for name, table in (item for tables in _sections().values() for item in tables.items()):
        lines += [f"## `{name}.csv`", "", table["rows"], "", "| Column | Unit | Meaning |", "|---|---|---|"]
        for each in (column for column in data_dictionary() if column.table == name):
            lines.append(f"| `{each.column}`{f' *{each.only}*' if each.only else ''} | {each.unit} | {each.meaning} |")
        lines.append("")
    return "\n".join(lines)


@cache
def _sections() -> dict[str, Any]:
    content = read_settings(Path(__file__).with_suffix(".yaml"))
    return {name: content[name] for name in ("analysis", "results")}


if __name__ == "__main__":
    print(as_markdown(), end="")
