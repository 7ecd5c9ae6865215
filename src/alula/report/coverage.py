"""Which frames of each source were read, and which of them hold animals: one pass over the frames table."""

import numpy as np

from alula.formats.run import Run, Source
from alula.formats.run.rows import FRAME_COLUMNS, numbers, texts

MAX_EMPTY_FRAMES = 40_000


class Coverage:
    """Arrays with a row for each of `sources`."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self._places = {source.name: place for place, source in enumerate(sources)}
        self.videos = np.array([source.kind == "video" for source in sources], dtype=bool)
        self.first = np.full((len(sources), 2), np.nan)  # frame and time
        self.last = self.first.copy()
        self.frames, self.occupied, self.animals = np.zeros((3, len(sources)), dtype=int)
        self.empty = np.empty((0, 3))  # source, frame and time of video frames without an animal, evenly thinned

    def places(self, names: np.ndarray) -> np.ndarray:
        """Each name's position in `sources`; -1 for one that an interrupted run did not finish."""
        return np.array([self._places.get(name, -1) for name in names], dtype=int)


def read_coverage(run: Run) -> Coverage:
    coverage = Coverage(run.sources)
    stride = sum(source.frames for source in run.sources if source.kind == "video") // MAX_EMPTY_FRAMES + 1
    previous, empty = np.full((1, 2), np.nan), [coverage.empty]
    for batch in run.iter_frames():
        rows = np.c_[coverage.places(texts(batch["source"])), numbers(batch.select(list(FRAME_COLUMNS[1:5])))]
        rows = rows[rows[:, 0] >= 0]
        place, found = rows[:, 0].astype(int), np.isfinite(rows[:, 3:]).any(1)
        keys = np.vstack([previous, rows[:, :2]])
        fresh, previous = (keys[1:] != keys[:-1]).any(1), keys[-1:]
        np.fmin.at(coverage.first, place, rows[:, 1:3])
        np.fmax.at(coverage.last, place, rows[:, 1:3])
        np.add.at(coverage.frames, place, fresh)
        np.add.at(coverage.occupied, place, fresh & found)
        np.add.at(coverage.animals, place, found)
        empty.append(rows[~found & coverage.videos[place] & (rows[:, 1] % stride == 0), :3])
    coverage.empty = np.vstack(empty)
    return coverage
