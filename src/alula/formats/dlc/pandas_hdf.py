"""Tables of numbers in pandas' HDF5 layouts, through h5py. pandas itself would unpickle parts of the file."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from alula.core.errors import AlulaError
from alula.core.files import atomic_write
from alula.formats.hdf import open_hdf, text
from alula.formats.pickles import read_pickle
from alula.formats.text import Key

_VIDEO = "alula_video"  # an attribute of the file, which pandas ignores


def read_frame(path: Path) -> tuple[list[Key], list[Key], np.ndarray]:
    """The row keys, column keys and (rows, columns) values.

    DeepLabCut has saved under several keys, so a file may hold more than one table. Those of different rows are joined.
    """
    with open_hdf(path) as file:
        tables = {name: _read_group(item, path) for name, item in file.items() if "pandas_type" in item.attrs}
    if not tables:
        raise AlulaError(f"{path}: neither a DeepLabCut table nor a SLEAP analysis file")
    (rows, columns, values), *others = tables.values()
    for more_rows, more_columns, more_values in others:
        if (more_rows, more_columns) == (rows, columns) and np.array_equal(more_values, values, equal_nan=True):
            continue
        if more_columns != columns or not set(rows).isdisjoint(more_rows):
            raise AlulaError(f"{path}: holds several tables that disagree ({', '.join(tables)}); save only one of them")
        rows, values = rows + more_rows, np.vstack([values, more_values])
    return rows, columns, values


def read_video_name(path: Path) -> str:
    """The `video` that `write_frame` was given, or ""."""
    with open_hdf(path) as file:
        return text(file.attrs.get(_VIDEO, ""))


def write_frame(
    path: Path, rows: Sequence[Key] | range, columns: Sequence[Key], levels: Key, values: np.ndarray, video: str = ""
) -> None:
    """Write the "fixed" layout that `pandas.read_hdf` reads. `levels` names the parts of a column key."""
    with atomic_write(path) as temporary, h5py.File(temporary, "w") as file:
        if video:
            _describe(file, **{_VIDEO: video})
        group = file.create_group("df_with_missing")
        _describe(group, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", errors="strict")
        _describe(group, ndim=2, nblocks=1)
        _write_index(group, "axis0", columns, levels)
        _write_index(group, "block0_items", columns, levels)
        _write_index(group, "axis1", rows, ())
        _describe(group.create_dataset("block0_values", data=values), transposed=1)


def _read_group(group: h5py.Group, path: Path) -> tuple[list[Key], list[Key], np.ndarray]:
    if "table" in group:
        table = group["table"][()]
        rows: list[Key] = [(text(value),) for value in table["index"].tolist()]
        names = [name for name in table.dtype.names if name.startswith("values_block")]
        blocks = [(_listed_keys(group["table"].attrs[f"{name}_kind"]), table[name]) for name in names]
    else:
        rows = _read_index(group, "axis1")
        names = [f"block{number}" for number in range(group.attrs["nblocks"])]
        blocks = [(_read_index(group, f"{name}_items"), group[f"{name}_values"][()]) for name in names]
    if any(values.dtype.kind not in "fiu" for _, values in blocks):
        raise AlulaError(f"{path}: holds pickled values, which are never loaded; use the CSV file of the same table")
    return rows, [key for keys, _ in blocks for key in keys], np.hstack([values for _, values in blocks], dtype=float)


def _listed_keys(pickled: bytes) -> list[Key]:
    """The tuples of strings in a pickled list."""

    def holds(value: Any, kind: type) -> bool:
        return isinstance(value, list) and all(isinstance(item, kind) for item in value)

    keys = read_pickle(io.BytesIO(bytes(pickled))).value
    # A pickle can name one long tuple many times over, and each would be copied.
    if not (holds(keys, list) and sum(map(len, keys)) <= len(pickled) and all(holds(key, str) for key in keys)):
        raise ValueError("its column names hold pickled objects, which are never loaded")
    return [tuple(key) for key in keys]


def _read_index(group: h5py.Group, name: str) -> list[Key]:
    def strings(key: str) -> np.ndarray:
        if group[key].dtype.kind not in "Siu":
            raise ValueError("its index holds pickled objects, which are never loaded")
        return np.array([text(value) for value in group[key][()].tolist()], dtype=object)

    if text(group.attrs[f"{name}_variety"]) != "multi":
        return [(value,) for value in strings(name)]
    levels = range(group.attrs[f"{name}_nlevels"])
    return list(zip(*(strings(f"{name}_level{n}")[group[f"{name}_label{n}"][()]] for n in levels), strict=True))


def _write_index(group: h5py.Group, name: str, keys: Sequence[Key] | range, levels: Key) -> None:
    if isinstance(keys, range):
        _describe(group, **{f"{name}_variety": "regular"})
        _describe(group.create_dataset(name, data=np.array(keys)), kind="integer")
        return
    _describe(group, **{f"{name}_variety": "multi", f"{name}_nlevels": len(keys[0])})
    for number, parts in enumerate(zip(*keys, strict=True)):
        values, codes = np.unique([part.encode() for part in parts], return_inverse=True)
        level = group.create_dataset(f"{name}_level{number}", data=values)
        _describe(level, kind="string", **({"name": levels[number]} if levels else {}))
        group.create_dataset(f"{name}_label{number}", data=codes)


def _describe(item: h5py.HLObject, **attributes: Any) -> None:
    for key, value in attributes.items():
        if isinstance(value, str):  # PyTables takes only fixed-length UTF-8 for text
            encoded = value.encode(errors="replace")
            item.attrs.create(key, encoded, dtype=h5py.string_dtype(length=len(encoded)))
        else:
            item.attrs.create(key, value)
