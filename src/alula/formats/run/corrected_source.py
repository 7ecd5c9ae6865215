"""One source of a run as its corrections stand now, kept up to date edit by edit."""

import numpy as np

from alula.core.poses import Poses
from alula.formats.run.corrections import Corrections
from alula.formats.run.edits import AddTrack, RenumberTracks
from alula.formats.run.links import renumbered_links
from alula.formats.run.source_table import Outline, SourceTable


class CorrectedSource:
    """Not for several threads at once, though several of these can share a table."""

    def __init__(self, table: SourceTable, with_links: bool = False) -> None:
        """Link confidences take far longer to keep than tracks, so they stay as predicted unless `with_links`."""
        self.table, self._with_links = table, with_links
        self.corrections = Corrections(table.folder)
        self._additions: list[AddTrack] = []
        self._added = Poses.empty(table.skeleton)
        self._uncorrected = self._outline = table.outline
        self._is_added = np.zeros(len(table.outline.frame), bool)
        self._applied: list[RenumberTracks] = []  # to `_outline`

    def refresh(self) -> None:
        """Take in what other editors have added."""
        if not self.corrections.is_current():
            self.corrections = Corrections(self.table.folder)

    def uncorrected(self) -> tuple[Outline, np.ndarray]:
        """The predicted and the added poses under their first numbers, and (N,) which ones were added."""
        self._take_additions()
        return self._uncorrected, self._is_added

    def outline(self) -> Outline:
        """The same rows with their corrected tracks. Those of deleted poses are `DELETED`."""
        self._take_additions()
        edits = self.corrections.renumberings(self.table.name)
        if edits[: len(self._applied)] != self._applied:
            self._outline, self._applied = self._uncorrected, []
        for edit in edits[len(self._applied) :]:
            frame, before, _, _, links = self._outline
            after = edit.applied(frame, before)
            links = renumbered_links(links, frame, before, after) if self._with_links else links
            self._outline = self._outline._replace(track=after, link_confidence=links)
        self._applied = edits
        return self._outline

    def poses(self, first: int, last: int) -> Poses:
        """The corrected poses of some frames, but for their link confidences, in the outline's order."""
        self._take_additions()
        added = self._added.select((first <= self._added.frame) & (self._added.frame <= last))
        poses = Poses.concatenate([self.table.poses(first, last), added])
        return self.corrections.apply_to_part(poses.select(np.argsort(poses.frame, kind="stable")))

    def track_names(self) -> dict[int, str]:
        names = self.table.track_names | self.corrections.track_names(self.table.name)
        return {number: name for number, name in names.items() if name}

    def _take_additions(self) -> None:
        if (additions := self.corrections.additions(self.table.name)) == self._additions:
            return
        self._additions, self._added = additions, self.corrections.added(self.table.skeleton, self.table.name)
        predicted = self.table.outline
        places = np.searchsorted(predicted.frame, self._added.frame, side="right")
        columns = zip(predicted, Outline.of(self._added), strict=True)
        self._uncorrected = self._outline = Outline(*(np.insert(old, places, new, axis=0) for old, new in columns))
        self._is_added, self._applied = np.insert(np.zeros(len(predicted.frame), bool), places, True), []
