"""The weights and notes in a `torch.save` file, of either layout, without unpickling it."""

import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from alula.core.errors import AlulaError
from alula.formats.pickles import Call, Pickle, read_pickle

MAX_BYTES = 16_000_000_000
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
}


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The state dict, and the "meta" mapping or an empty one. Optimiser state and logs are passed over."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        try:
            pickle, read = _open_zip(file) if is_zip else _open_legacy(file)
            state = pickle.value.get("state_dict", pickle.value)
            tensors = {name: tensor for name, entry in state.items() if (tensor := _tensor(entry, read)) is not None}
            return tensors, dict(pickle.value.get("meta") or {})
        except Exception as error:  # a damaged file can fail in any way
            raise AlulaError(f"{path}: not a whole PyTorch checkpoint: {str(error)[:200]}") from error


def _open_zip(file: IO[bytes]) -> tuple[Pickle, Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
    folder = archive.namelist()[0].split("/")[0]
    return read_pickle(archive.open(f"{folder}/data.pkl")), lambda key: archive.read(f"{folder}/data/{key}")


def _open_legacy(file: IO[bytes]) -> tuple[Pickle, Callable[[str], bytes]]:
    """Five pickles, of which the fourth is the content and the fifth orders the storages that follow."""
    if read_pickle(file).value != _LEGACY_MAGIC:
        raise ValueError("it does not start as one")
    _, _, pickle, order = (read_pickle(file) for _ in range(4))
    sizes = {key: count * _TYPES[kind].itemsize for _, kind, key, _, count, *_ in pickle.references}
    starts, position = {}, file.tell()
    for key in order.value:
        starts[key] = position + 8  # after the count
        position = starts[key] + sizes[key]
    if position > file.seek(0, 2):
        raise ValueError("it ends early")

    def read(key: str) -> bytes:
        file.seek(starts[key])
        return file.read(sizes[key])

    return pickle, read


def _tensor(entry: Any, read: Callable[[str], bytes]) -> Tensor | None:
    if isinstance(entry, Call) and entry.name == "torch._utils._rebuild_parameter":
        entry = entry.arguments[0]
    if not (isinstance(entry, Call) and entry.name == "torch._utils._rebuild_tensor_v2"):
        return None
    (_, kind, key, *_), offset, shape, strides, *_ = entry.arguments
    storage = torch.frombuffer(bytearray(read(key)), dtype=_TYPES[kind])
    if math.prod(map(int, shape)) > len(storage):
        raise ValueError("a tensor is larger than its data")
    return storage.as_strided(shape, strides, offset).clone()
