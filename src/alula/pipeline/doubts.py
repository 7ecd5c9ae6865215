"""The likely errors in a video's tracks, worst first."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alula.core.boxes import box_centres, box_sizes
from alula.core.poses import Poses, times_or_assumed
from alula.formats.run.corrected_source import CorrectedSource
from alula.formats.run.edits import DELETED, AddTrack, DoubtKind, Edit, MarkChecked, MovePoint, SwapSides
from alula.formats.run.links import previous_rows
from alula.formats.run.source_table import Outline, SourceTable

_DOUBTFUL_LINK = 0.9
_JUMP_SIZES, _JUMP_OVER_LAST_STEP = 0.6, 3.0  # body sizes in a frame, and times the step before
_REVERSED = -0.5  # the cosine between a direction in two frames
_SHORTEST_AXIS, _SHORTEST_SPAN = 0.3, 0.15  # body sizes; a shorter one points at the camera, and may swing freely
_SHORT_TRACK_S = 0.5
_FAINT = 0.1  # a track's mean confidence
_LONG_GAP_S = 2.0
_BREAK_WITHIN_S, _BREAK_WITHIN_SIZES = 3.0, 4.0
_SAME_EVENT_S = 0.25  # between doubts of one kind about one track
_SCANNED_POSES = 1000  # at a time


class Doubt(NamedTuple):
    """A place worth a person's look.

    Attributes:
        kind: `link`: the track may pass to another animal here. `break`: it starts near where `other` ended. `jump`:
            it leaps. `flip`: head and tail change ends. `sides`: left and right do. `gap`: the animal was missing.
            `short`: the whole track is brief. `faint`: the model sees hardly a keypoint on it.
        severity: From 0 to 1. It orders the doubts, and is no probability.
        track: Its corrected number.
        frame: Where to look.
        before: The frame of the pose to compare with.
        other: For a break, the track that ended. Else -1.
        predicted_track: The pose's number before any correction.
    """

    kind: DoubtKind
    severity: float
    track: int
    frame: int
    before: int
    other: int
    predicted_track: int


class Postures:
    """What the doubts need of each pose's keypoints. `scan` reads them all, which takes a while in a long video.

    A row holds the mean confidence, the direction from tail to head, and that from right to left.
    """

    def __init__(self, table: SourceTable) -> None:
        self._table = table
        self._predicted = np.full((len(table.outline.frame), 5), np.nan, np.float32)
        self._edited: dict[int, tuple[object, np.ndarray]] = {}  # by frame: what they were measured after, and rows
        self._scanned = 0

    @property
    def share_scanned(self) -> float:
        return self._scanned / len(self._predicted) if len(self._predicted) else 1.0

    def scan(self) -> Iterator[None]:
        """Measure the predicted poses, pausing after each piece."""
        outline = self._table.outline
        while self._scanned < len(outline.frame):
            first, last = outline.frame[self._scanned :][:_SCANNED_POSES][[0, -1]].tolist()
            rows = outline.rows(first, last)
            self._predicted[rows], self._scanned = _measure(self._table.poses(first, last)), rows.stop
            yield

    def corrected(self, source: CorrectedSource) -> np.ndarray:
        """(N, 5) for the rows of the source's outline. NaN where the scan has yet to come."""
        outline, (_, is_added) = source.outline(), source.uncorrected()
        values = np.full((len(is_added), 5), np.nan, np.float32)
        values[~is_added] = self._predicted
        edits: dict[int, list[Edit]] = {}
        for edit in source.corrections.edits[self._table.name]:
            if isinstance(edit, AddTrack | MovePoint | SwapSides):
                for frame in [pose.frame for pose in edit.poses] if isinstance(edit, AddTrack) else [edit.frame]:
                    edits.setdefault(frame, []).append(edit)
        for frame, own in edits.items():
            rows = outline.rows(frame, frame)
            kept = outline.track[rows] != DELETED
            if self._edited.get(frame, [None])[0] != (state := (own, kept.tolist())):
                self._edited[frame] = state, _measure(source.poses(frame, frame))
            values[rows][kept] = self._edited[frame][1]
        return values


def find_doubts(source: CorrectedSource, postures: np.ndarray, limit: int | None = None) -> list[Doubt]:
    """The worst doubts that nobody has marked as checked. `source` must keep its links."""
    table, outline, (predicted, _) = source.table, source.outline(), source.uncorrected()
    if len(table.frames) < 2 or not len(outline.frame):
        return []
    seconds = times_or_assumed(table.frames, table.times)
    place = np.searchsorted(table.frames, outline.frame).clip(max=len(seconds) - 1)
    actions = source.corrections.actions[table.name]
    checked = {(each.frame, each.predicted_track) for each in actions if isinstance(each, MarkChecked)}
    doubts: dict[tuple[int, int], Doubt] = {}  # one for each pose: a jump is often a doubtful link too
    for kind, rows, earlier, severity in _Steps(outline, place, seconds[place], postures).suspects(np.ptp(seconds)):
        # The worst of each moment, so that one scuffle does not fill the queue.
        moment = outline.track[rows].astype(np.int64) << 32 | (seconds[place[rows]] / _SAME_EVENT_S).astype(np.int64)
        order = np.argsort(-severity, kind="stable")
        worst = order[np.sort(np.unique(moment[order], return_index=True)[1])]
        for index in worst[: None if limit is None else limit + len(checked)]:
            row, before = rows[index], earlier[index]
            pose = int(outline.frame[row]), int(predicted.track[row])
            if pose not in checked and (pose not in doubts or doubts[pose].severity < severity[index]):
                doubts[pose] = Doubt(
                    kind,
                    float(severity[index]),
                    track=int(outline.track[row]),
                    frame=pose[0],
                    before=int(outline.frame[before]),
                    other=int(outline.track[before]) if kind == "break" else -1,
                    predicted_track=pose[1],
                )
    return sorted(doubts.values(), key=lambda doubt: (-doubt.severity, doubt.frame))[:limit]


_Suspects = tuple[DoubtKind, np.ndarray, np.ndarray, np.ndarray]  # rows, the rows to compare with, and severities


class _Steps:
    """Each pose beside its track's previous one."""

    def __init__(self, outline: Outline, place: np.ndarray, time: np.ndarray, postures: np.ndarray) -> None:
        self._outline, self._time, self._postures = outline, time, postures
        self._previous = previous_rows(outline.frame, outline.track)
        self._centre = box_centres(outline.boxes.astype(np.float32))
        self._size = np.maximum(np.maximum(*box_sizes(outline.boxes.astype(np.float32)).T), 1)
        self._continues = self._previous >= 0
        self._is_next_frame = self._continues & (place - place[self._previous] == 1)

    def suspects(self, duration: float) -> Iterator[_Suspects]:
        links, time, previous = self._outline.link_confidence, self._time, self._previous
        yield self._where("link", self._continues & (links < _DOUBTFUL_LINK), 1 - links / 2)
        step = np.hypot(*(self._centre - self._centre[previous]).T) / self._size * self._is_next_frame
        sudden = step > np.maximum(_JUMP_SIZES, _JUMP_OVER_LAST_STEP * step[previous])
        yield self._where("jump", sudden & self._is_next_frame[previous], np.minimum(0.4 + 0.2 * step, 0.8))
        flipped = self._reverses(self._postures[:, 1:3], _SHORTEST_AXIS)
        yield self._where("flip", flipped, 0.5)
        yield self._where("sides", self._reverses(self._postures[:, 3:], _SHORTEST_SPAN) & ~flipped, 0.3)
        missed = np.minimum((time - time[previous]) / _LONG_GAP_S, 1)
        yield self._where("gap", self._continues & ~self._is_next_frame, 0.2 + 0.3 * missed)

        is_last = self._outline.track >= 0
        firsts = np.flatnonzero(is_last & ~self._continues)
        is_last[previous[self._continues]] = False
        firsts, lasts = (rows[np.argsort(self._outline.track[rows])] for rows in (firsts, np.flatnonzero(is_last)))
        short = time[lasts] - time[firsts] < min(_SHORT_TRACK_S, duration / 4)
        yield "short", firsts[short], lasts[short], np.full(short.sum(), 0.45)
        scored = (self._outline.track >= 0) & np.isfinite(self._postures[:, 0])
        tracks, length = self._outline.track[scored], self._outline.track.max() + 1
        totals, counts = (np.bincount(tracks, each, max(length, 0)) for each in (self._postures[scored, 0], None))
        faint = firsts[(totals < _FAINT * counts)[self._outline.track[firsts]]]
        yield "faint", faint, faint, np.ones(len(faint))  # first, since deleting it settles its other doubts
        yield self._breaks(firsts, np.sort(lasts))

    def _where(self, kind: DoubtKind, mask: np.ndarray, severity: np.ndarray | float) -> _Suspects:
        rows = np.flatnonzero(mask)
        return kind, rows, self._previous[rows], np.broadcast_to(severity, mask.shape)[rows]

    def _reverses(self, direction: np.ndarray, shortest: float) -> np.ndarray:
        length = np.hypot(*direction.T)
        clear = length > shortest * self._size
        product = np.einsum("ij,ij->i", direction, direction[self._previous])
        reversed_ = product < _REVERSED * length * length[self._previous]
        return np.asarray(self._is_next_frame & clear & clear[self._previous] & reversed_)

    def _breaks(self, firsts: np.ndarray, lasts: np.ndarray) -> _Suspects:
        """Each track's start, with the nearest end of another shortly before it."""
        found, end_times = [], self._time[lasts]
        for row in firsts:
            ended = lasts[slice(*np.searchsorted(end_times, self._time[row] - np.array([_BREAK_WITHIN_S, 0])))]
            distance = np.hypot(*(self._centre[ended] - self._centre[row]).T) / self._size[row]
            if (distance < _BREAK_WITHIN_SIZES).any():
                nearest = np.nanargmin(distance)
                found.append((row, ended[nearest], 0.85 - 0.1 * distance[nearest]))
        rows, before, severity = np.reshape(found, (-1, 3)).T
        return "break", rows.astype(int), before.astype(int), severity


def _measure(poses: Poses) -> np.ndarray:
    skeleton, seen = poses.skeleton, poses.seen_keypoints
    head, tail = np.union1d(skeleton.role("front"), skeleton.role("head")), skeleton.role("tail")
    left, right = skeleton.pair_indices.T
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the mean of nothing is rightly NaN
        axis = np.nanmean(seen[:, head], 1) - np.nanmean(seen[:, tail], 1)
        span = np.nanmean(seen[:, left] - seen[:, right], 1)
        return np.column_stack([np.nanmean(poses.confidence, 1), axis, span])
