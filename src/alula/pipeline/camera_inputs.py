"""The inputs of `alula triangulate`: opening each run or table, and telling whose camera it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats import load_labels
from alula.formats.frames import actual_size, available
from alula.formats.run import POSES, RECORD, Run, load_run
from alula.multiview.views import View

_FOLDERS_UP = 3
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class CameraInput:
    """One camera's keypoints."""

    label: str  # for messages
    names: list[str]  # those that may hold the camera's name, likeliest first
    size: tuple[int, int] | None
    view: View


class InputReader:
    """Reads inputs one after another into a scratch folder, all in one skeleton: the one given, or else the first's."""

    def __init__(self, scratch: Path, skeleton: Skeleton | None, fps: float | None) -> None:
        self.scratch, self.skeleton, self.fps = scratch, skeleton, fps
        self._count = 0

    def read(self, path: Path) -> list[CameraInput]:
        """A table gives one input, and a run one for each of its videos."""
        folder = path.parent if path.name == POSES else path
        places = [place.name for place in (path.absolute(), *path.absolute().parents)][: _FOLDERS_UP + 1]
        if (folder / RECORD).is_file():
            return self._read_run(load_run(folder), places)
        labels = load_labels(path, predictions=True)
        videos = {image.path for image in labels.images}
        if len(videos) != 1 or labels.images[0].frame is None:
            raise AlulaError(f"{path}: must hold the frames of one video, but has {len(videos):,} photos or videos")
        rows = np.flatnonzero(labels.is_one_animal())
        pieces = (labels.select(part) for part in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1))
        names = [*places, labels.images[0].path.name]
        return [CameraInput(str(path), names, _size(labels.images[0]), self._view(pieces, str(path)))]

    def _read_run(self, run: Run, places: list[str]) -> list[CameraInput]:
        videos = [source for source in run.sources if source.kind == "video"]
        if not videos or not run.complete:
            fault = "is not finished; repeat its command to resume it" if videos else "holds no video"
            raise AlulaError(f"{run.folder}: {fault}")
        inputs = []
        for video in videos:
            own = list(reversed(Path(video.name).parts))
            label, names = (f"{run.folder}", places + own) if len(videos) == 1 else (f"{run.folder}: {video.name}", own)
            pieces = (poses.select(poses.source == video.name) for poses in run.iter_animals())
            size = (video.width, video.height) if video.width and video.height else None
            inputs.append(CameraInput(label, names, size, self._view(pieces, label)))
        return inputs

    def _view(self, pieces: Iterable[Poses], label: str) -> View:
        self._count += 1
        return View(self._prepared(pieces, label), self.scratch / f"view-{self._count}", label)

    def _prepared(self, pieces: Iterable[Poses], label: str) -> Iterator[Poses]:
        for poses in pieces:
            self.skeleton = self.skeleton or poses.skeleton
            if (poses.skeleton.indices(self.skeleton.names) < 0).all():
                raise AlulaError(f"{label}: has none of the keypoints {', '.join(self.skeleton.names[:8])}")
            time = (
                poses.time if self.fps is None else np.where(np.isnan(poses.time), poses.frame / self.fps, poses.time)
            )
            yield replace(poses.renamed(self.skeleton), time=time)


def assign_cameras(inputs: Sequence[CameraInput], names: Sequence[str], in_order: bool) -> list[int]:
    """Each input's place among the cameras' names. With `in_order`, inputs that name no camera go by their order."""
    found = [_camera_of(each, names) for each in inputs]
    if in_order and all(place is None for place in found) and len(inputs) == len(names):
        return list(range(len(names)))
    places: list[int] = []
    for each, place in zip(inputs, found, strict=True):
        if place is None:
            other_way = f", or give all {len(names)} inputs in the order of the columns" if in_order else ""
            raise AlulaError(f"{each.label}: put one of {', '.join(names)} in its name or its folder's{other_way}")
        if place in places:
            raise AlulaError(f"{inputs[places.index(place)].label} and {each.label} both belong to {names[place]}")
        places.append(place)
    return places


def _camera_of(camera_input: CameraInput, names: Sequence[str]) -> int | None:
    for text in camera_input.names:
        found = [name for name in names if _has_word(text, name)]
        found = [name for name in found if not any(name != other and _has_word(other, name) for other in found)]
        if len(found) == 1:
            return names.index(found[0])
    return None


def _has_word(text: str, word: str) -> bool:
    """`top` is in `topDLC_resnet50` and `mouseTop`, but not in `Desktop`; and `cam1` is not in `cam10`."""
    inside_word = re.compile(r"[a-zA-Z][a-z]|\d\d|[A-Z](?!DLC)[A-Z]")
    return any(
        not any(edge > 0 and inside_word.match(text, edge - 1) for edge in match.span())
        for match in re.finditer(re.escape(word), text, re.IGNORECASE)
    )


def _size(image: ImageRef) -> tuple[int, int] | None:
    if image.width and image.height:
        return image.width, image.height
    with suppress(AlulaError):  # the keypoints are good without their video
        return actual_size(image) if available([image])[0] else None
    return None
