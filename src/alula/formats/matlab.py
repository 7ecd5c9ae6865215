"""The .mat files of LSP, LSP extended and MPII."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import Visibility
from alula.core.skeleton import load_skeleton
from alula.formats.assemble import assemble, check_bytes
from alula.formats.labelfile import LabelFile
from alula.formats.mpii import parse_release

_LSP_IMAGES = 2000  # the first half is for training


def load_matlab(file: LabelFile) -> Labels:
    path, folders = file.path, file.folders
    check_bytes(path.stat().st_size, path)
    try:
        content = loadmat(path, simplify_cells=True, variable_names=["RELEASE", "joints"])
    except (MatReadError, NotImplementedError, OSError) as error:
        raise AlulaError(f"{path}: cannot be read as a MATLAB file: {error}") from error
    if "RELEASE" in content:
        return parse_release(content["RELEASE"], folders)
    joints = np.atleast_3d(content.get("joints", []))
    if joints.shape[:2] not in ((3, 14), (14, 3)):
        raise AlulaError(f"{path}: holds neither LSP's 'joints' nor MPII's 'RELEASE'")
    return _parse_lsp(joints, folders)


def _parse_lsp(joints: np.ndarray, folders: Sequence[Path]) -> Labels:
    """The original is (3, 14, N) and flags occluded joints. The extended set is (14, 3, N) and flags labelled ones."""
    original = len(joints) == 3
    triples = joints.T if original else joints.transpose(2, 0, 1)
    count, flags = len(triples), triples[..., 2] > 0
    if original:
        visibility = np.where(flags, Visibility.OCCLUDED, Visibility.VISIBLE)
    else:
        visibility = np.where(flags, Visibility.VISIBLE, Visibility.UNLABELLED)
    listings = (sorted(folder.absolute().glob("im[0-9]*.*")) for folder in folders)
    paths = next(filter(None, listings), [])
    if len(paths) != count:  # the high-resolution release skips numbers, so a complete listing comes first
        folder = paths[0].parent if paths else folders[0].absolute() / "images"
        paths = [folder / f"im{number:0{4 if original else 5}}.jpg" for number in range(1, count + 1)]
    columns: dict[str, Any] = (
        {"split": np.repeat(["train", "test"], count // 2)} if original and count == _LSP_IMAGES else {}
    )
    images = [ImageRef(path) for path in paths]
    return assemble(load_skeleton("lsp"), images, range(count), triples[..., :2], visibility, **columns)
