"""SLEAP's files, and what their readers and their writer share."""

from pathlib import Path
from types import ModuleType
from typing import Any

from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton, find_pairs, skeleton_for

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
