"""The folder that `alula predict` and `alula lift` write: two tables, a record of the run, overlays and corrections."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alula.core.camera_motion import CameraMotion
from alula.core.errors import AlulaError
from alula.core.files import write_text
from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats.run.camera_table import load_camera_motion
from alula.formats.run.corrections import Corrections
from alula.formats.run.reading import (
    corrected_frames,
    iter_frame_batches,
    iter_poses,
    read_table,
    relinked_frames,
    to_data_frame,
    with_added,
    with_boxes,
)
from alula.formats.run.record import (
    FRAMES,
    POSES,
    RECORD,
    SOURCES,
    Record,
    Source,
    read_record,
    read_sources,
    write_record,
)
from alula.formats.run.rows import CERTAINTY_COLUMNS, FRAME_COLUMNS, POSE_COLUMNS

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

__all__ = ["FRAMES", "POSES", "RECORD", "Run", "Source", "load_run", "save_run"]


class Run:
    """The results in a run's folder, with any corrections applied. `load_run` makes one.

    Attributes:
        folder: Where it lies.
        sources: Each photo and video, with its size, rate and any error.
        skeleton: The keypoints' names and relations.
        settings: What ran: the options, and the model and detector with their digests.
        complete: False while it is running, or after an interruption.
        corrections: A person's edits, or None if the run was loaded without them.
    """

    def __init__(self, folder: Path, record: Record, sources: list[Source], corrections: Corrections | None) -> None:
        self.folder, self.sources, self.corrections = folder, sources, corrections
        self.skeleton, self.settings, self.complete = record.skeleton, record.settings, record.complete

    @property
    def failed(self) -> list[Source]:
        """The sources that were skipped or cut short."""
        return [source for source in self.sources if source.error]

    @cached_property
    def poses(self) -> "pd.DataFrame":
        """The whole of `poses.csv`. With corrections, it also has the columns `track_name` and `placed_by`."""
        return self.load_poses().to_pandas() if self.corrections else read_table(self.folder / POSES, POSE_COLUMNS)

    @cached_property
    def frames(self) -> "pd.DataFrame":
        """A row of `frames.csv` for each box and each frame without an animal. `load_poses` has the certainties."""
        # Scripts take the box as this table's last four columns.
        return to_data_frame(self.iter_frames(), FRAME_COLUMNS, escaped=True).drop(columns=list(CERTAINTY_COLUMNS))

    def load_poses(self, source: str | None = None) -> Poses:
        """All poses as arrays, or those of one photo or video.

        Raises:
            AlulaError: If the run has no source of that name.
        """
        if source is not None:
            self.source(source)
        pieces = (poses if source is None else poses.select(source=source) for poses in self.iter_animals())
        return Poses.concatenate([Poses.empty(self.skeleton), *pieces])

    def iter_animals(self) -> Iterator[Poses]:
        """The poses in pieces of some hundred, in order of source and frame, for runs too large to load."""
        frames = self._frame_batches() if (self.folder / FRAMES).is_file() else ()
        pieces = iter_poses(self.folder / POSES, self.skeleton)
        if not self.corrections:
            yield from with_boxes(pieces, frames)
            return
        added, sources_so_far = self.corrections.added(self.skeleton), set()
        for piece in with_boxes(with_added(pieces, added), frames):
            sources_so_far.update(piece.source.tolist())
            if len(corrected := self.corrections.apply_to_part(piece)):
                yield corrected
        # A source in which the model found nothing has no place in the poses table, so its added poses come last.
        if len(rest := self.corrections.apply(added.select(source=set(added.source) - sources_so_far))):
            yield rest

    def iter_frames(self) -> Iterator["pa.RecordBatch"]:
        """The frames table in pieces. `rows.texts` and `rows.numbers` turn their columns into arrays."""
        batches = self._frame_batches()
        return corrected_frames(batches, self.corrections) if self.corrections else batches

    def source(self, name: str) -> Source:
        """The photo or video that the tables call `name`."""
        if found := next((source for source in self.sources if source.name == name), None):
            return found
        names = ", ".join(source.name for source in self.sources[:8])
        raise AlulaError(f"{self.folder}: has no source named {name!r}; its first ones are {names}")

    def camera_motion(self, source: str) -> CameraMotion:
        """How the camera moved in a video. Where the run does not say, it is assumed to be fixed.

        Raises:
            AlulaError: If the run has no source of that name, or the file with its camera's motion is damaged.
        """
        return load_camera_motion(self.folder, self.source(source))

    def _frame_batches(self) -> Iterator["pa.RecordBatch"]:
        path = self.folder / FRAMES
        if not self.corrections:
            return iter_frame_batches(path)
        return relinked_frames(path, self.corrections, self.corrections.added(self.skeleton))


def load_run(folder: str | Path, corrected: bool = True) -> Run:
    """Open the folder that `alula predict` or `alula lift` wrote. The tables are read when they are asked for.

    Args:
        folder: The run's folder.
        corrected: Apply a person's corrections. Without them, the tables are as the model wrote them.

    Raises:
        AlulaError: If the folder holds no run, or one from a newer Alula.
    """
    folder = Path(folder)
    record = read_record(folder)
    sources = {source.name: source for source in read_sources(folder, Source)}
    corrections = Corrections(folder) if corrected else None
    for name in sources.keys() & corrections.undrawn if corrections is not None else ():
        sources[name].overlay_outdated = sources[name].overlay is not None
    return Run(folder, record, list(sources.values()), corrections)


def save_run(folder: Path, skeleton: Skeleton, settings: dict[str, Any], sources: list[Source]) -> None:
    """Describe a finished run whose tables are in `folder`."""
    write_text(folder / SOURCES, "".join(f"{source.model_dump_json()}\n" for source in sources))
    write_record(folder, Record(settings=settings, skeleton=skeleton))
