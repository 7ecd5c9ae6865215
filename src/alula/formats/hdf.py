"""Opening HDF5 files from elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from alula.core.errors import AlulaError
from alula.formats.assemble import check_bytes


@contextmanager
def open_hdf(path: Path) -> Iterator[h5py.File]:
    """A file whose arrays are all within the size limit and all stored inside it."""
    try:
        with h5py.File(path, "r") as file:
            links: list[tuple[str, Any]] = []
            file.visititems_links(lambda name, link: links.append((name, link)))
            for name, link in links:
                item = None if isinstance(link, h5py.ExternalLink) else file[name]
                if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                    raise AlulaError(f"{path}: {name} is stored in another file, which is not followed")
                if isinstance(item, h5py.Dataset) and item.shape:
                    # SLEAP's embedded video is read a frame at a time.
                    check_bytes(item.nbytes // (max(len(item), 1) if name.endswith("/video") else 1), path)
            yield file
    except (OSError, RuntimeError) as error:
        raise AlulaError(f"{path}: cannot be read as HDF5: {error}") from error


def text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
