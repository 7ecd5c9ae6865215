"""SLEAP's files, and what their readers and their writer share."""

import re
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from alula.core.errors import AlulaError
from alula.core.poses import PlacedBy
from alula.core.skeleton import Skeleton, find_pairs, skeleton_for
from alula.formats.footage import find_video
from alula.formats.labelfile import LabelFile

OCCLUDED_KEY = "invisible_points_are_occluded"
"""In a file's provenance: the positions of invisible points are meant, not just left where the editor put them."""


def import_sleap_io() -> ModuleType:
    try:
        import sleap_io
    except ImportError:
        raise AlulaError("SLEAP files need the 'sleap' extra: pip install sleap-io") from None
    return sleap_io


def read_skeleton(names: list[str], edges: list[tuple[str, str]], symmetries: list[Any], path: Path) -> Skeleton:
    """SLEAP's symmetries are optional and have no sides, so the names come first."""
    stated = {name: set(pair) for pair in symmetries for name in pair}
    pairs = [pair for pair in find_pairs(names) if all(stated.get(name, set(pair)) == set(pair) for name in pair)]
    for pair in symmetries:
        if not any(name in known for known in pairs for name in pair):
            pairs.append(tuple(sorted(pair)))
    return skeleton_for(names, path, edges=list(dict.fromkeys(edges)), pairs=pairs)


def read_scores(scores: np.ndarray) -> dict[str, Any]:
    """`confidence` and `placed_by` from the (N, K) scores of an analysis file, where a person's animals have none."""
    by_person = np.isnan(scores).all(1, keepdims=True)
    if by_person.all():
        return {}
    placed_by = np.where(by_person, PlacedBy.PERSON, PlacedBy.MODEL).repeat(scores.shape[1], 1)
    return {"confidence": np.nan_to_num(scores, nan=1.0), "placed_by": placed_by}


def analysed_video(file: LabelFile) -> Path:
    """The video of an analysis file that names none: PROJECT.000_VIDEO.analysis.csv, or VIDEO.mp4.predictions.csv."""
    name = file.path.stem.removesuffix(".analysis")
    stems = [name[match.end() :] for match in re.finditer(r"\.\d{3}_", name)]
    stems += [name.rsplit(".", cuts)[0] for cuts in range(name.count(".") + 1)]
    return find_video(stems, file.folders) or file.path.absolute().parent / f"{stems[0]}.mp4"
