"""What the page can ask about the frames to label."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from starlette.routing import Route

from alula.app.assistant import Assistant
from alula.app.endpoints import routes
from alula.app.labelled import Animal, FrameLabels, LabelledFrame, animals_of
from alula.app.study import NewFrame, Study
from alula.core.errors import AlulaError
from alula.media.discovery import printable
from alula.media.images import read_image
from alula.media.seeking import FrameSeeker
from alula.media.sources import is_video
from alula.media.video import video_info


class LabelApi:
    def __init__(self, study: Study, assistant: Assistant) -> None:
        self._study, self._assistant = study, assistant
        self._seeker, self._seeking = lru_cache(maxsize=1)(FrameSeeker), threading.Lock()

    def routes(self) -> list[Route]:
        reads = (self.frames, self.frame, self.picture, self.footage_length, self.footage_picture)
        return routes("label", reads, [self.save, self.remove, self.predict, self.pick])

    def frames(self) -> list[dict[str, Any]]:
        return [
            {"id": number, "source": printable(Path(source).name), "frame": frame, "status": status, "role": role}
            for number, source, frame, status, role in self._study.listing()
        ]

    def frame(self, id: int) -> dict[str, Any]:
        return self._described(self._study.frame(id))

    def picture(self, id: int) -> np.ndarray:
        return read_image(self._study.folder / self._study.frame(id).picture)

    def save(self, id: int, labels: FrameLabels, revision: int) -> dict[str, Any]:
        return self._described(self._study.save_frame(id, labels, revision))

    def remove(self, id: int, removed: bool) -> None:
        self._study.set_removed(id, removed)

    def predict(self, id: int, box: tuple[float, float, float, float] | None = None) -> list[Animal]:
        """The model's animals in a frame, or the one in a box. Nothing is saved."""
        with self._assistant.model() as model:
            poses = model.predict(self.picture(id), None if box is None else [box])
        return animals_of(poses, self._study.skeleton, self._study.settings.renamed)

    def footage_length(self, file: int) -> int | None:
        """As far as the file says."""
        path = self._footage(file)
        return video_info(path).frames if is_video(path) else 1

    def footage_picture(self, file: int, frame: int) -> np.ndarray:
        if not is_video(path := self._footage(file)):
            return read_image(path)
        with self._seeking:
            return self._seeker(path).read(frame).image

    def pick(self, file: int, frame: int) -> int:
        """Add a frame of the footage to those to label, and return its id."""
        return self._study.add_frames([NewFrame.of(self._footage(file), frame, self.footage_picture(file, frame))])[0]

    def _footage(self, place: int) -> Path:
        if not 0 <= place < len(files := self._study.settings.footage):
            raise AlulaError(f"The study has no photo or video number {place}")
        return Path(files[place])

    def _described(self, frame: LabelledFrame) -> dict[str, Any]:
        status = frame.labels.status(self._study.skeleton)
        return {"id": frame.id, "labels": frame.labels, "revision": frame.revision, "status": status}
