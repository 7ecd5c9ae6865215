"""Finding the images and videos that a label file names, also after a move to another computer."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_SAMPLE = 16


def usual_folders(label_file: Path) -> list[Path]:
    """Where COCO, CrowdPose, MPII, Animal Kingdom and label tools keep images, likeliest first."""
    here = Path(os.path.abspath(label_file)).parent
    split = label_file.stem.rpartition("_")[2].replace("-dev", "")
    inner = ["", f"images/{split}", "images", "images/default", split]
    above = here.parent.parent
    return [folder / name for folder in (here, here.parent) for name in inner] + [above / "dataset", above / "images"]


def locate(names: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    """A path for each name, all under the one of `folders` that holds most of a sample of them."""
    names = [name.replace("\\", "/") for name in names]
    relative = [name for name in names if not _ABSOLUTE.match(name)]
    sample = relative[:: len(relative) // _SAMPLE + 1]
    root = max(folders, key=lambda folder: sum(os.path.isfile(folder / name) for name in sample))
    moved = _find_moved({name for name in names if _ABSOLUTE.match(name)}, folders)
    return [moved.get(name) or Path(os.path.abspath(os.path.join(root, name))) for name in names]


def locate_videos(names: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    """A path for each video. One that is not where its name says is looked for by file name, if no other shares it."""
    paths = locate(names, folders)
    counts = Counter(path.name for path in set(paths))
    places = [folder / inner for folder in folders for inner in ("", "videos")]
    moved = {
        path: next((place.absolute() / path.name for place in places if os.path.isfile(place / path.name)), path)
        for path in paths
        if counts[path.name] == 1 and not os.path.isfile(path)
    }
    return [moved.get(path, path) for path in paths]


def relative_name(path: Path, folder: Path) -> str:
    """How a label file in `folder` refers to `path`."""
    name = absolute_name(path)
    return Path(os.path.relpath(name, folder)).as_posix() if Path(name).anchor == folder.absolute().anchor else name


def absolute_name(path: Path) -> str:
    """The full path. One from another operating system stays as it is."""
    return path.as_posix() if _ABSOLUTE.match(path.as_posix()) else path.absolute().as_posix()


def _find_moved(names: set[str], folders: Sequence[Path]) -> dict[str, Path]:
    """Absolute names that no longer exist are cut after their shared folder, so that no two become one."""
    found = {name: Path(name) for name in names}
    lost = [name.split("/") for name in sorted(names) if not os.path.exists(name)]
    levels = zip(*(parts[:-1] for parts in lost), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    sample = lost[:: len(lost) // _SAMPLE + 1]
    for cut in range(1, shared + 1):
        for folder in folders:
            if any(os.path.isfile(folder.joinpath(*parts[cut:])) for parts in sample):
                return found | {"/".join(parts): folder.joinpath(*parts[cut:]).absolute() for parts in lost}
    return found
