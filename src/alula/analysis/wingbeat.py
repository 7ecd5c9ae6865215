"""Bouts of flapping, and the wingbeat frequency of each, from one bird's 2D track."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from math import hypot
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from alula.analysis.beat_search import (
    BATCH,
    FEWEST_BEATS,
    LEAST_EXPLAINED,
    LONGEST_GAP_FRAMES,
    SHORTEST_WINDOW,
    SURE_BEATS,
    Spell,
    find_spells,
)
from alula.analysis.rhythm import FEWEST_SAMPLES, Rhythm
from alula.analysis.wing_track import WingTrack, wing_track
from alula.core.skeleton import Skeleton, load_skeleton
from alula.core.statistics import mean_of_known, median_of_known, spread_evenly

FASTEST = 0.4
"""The highest frequency that is reported, as a share of the frame rate."""

TOO_FAST = "too near the frame rate's limit: film faster"
BACKWARDS = "the stroke seems to run backwards, so the beat is faster than the frame rate can show: film faster"
MAY_BE_ALIASED = "a beat of alias_hz would look the same"

_PIECE = 6  # beats over which the frequency is taken as steady
_MOST_SAMPLES = 96  # that are read of a piece
_LEAST_EVIDENCE = 13.0  # minus the logarithm of the chance that noise fits one frequency as well
# A wide stroke about a steady body is seldom noise, so it needs less evidence, and may be briefer.
_WIDE_SWING, _STEADY_BODY = 0.1, 0.4  # of the bird's extent; of that swing
_LEAST_WIDE_EVIDENCE, _FEWEST_NARROW_BEATS = 4.0, 2.0
_FEWEST_WIDE_SAMPLES, _LEAST_WIDE_COVERAGE = 16, 0.75
_AGREED_BEATS, _AGREED_SHARES = (3, 6), (0.8, 0.5)  # the fewer its beats, the better most wing points must show it
_HIDING_GAP = 0.5  # beats; a longer gap may hide a whole stroke
_LEAST_LAG, _MOST_LAG, _CLEAR_LAG = 0.05, 0.6, 3.0  # radians; radians; standard errors
_PURE_SWING = 0.9  # of a point's swing, the part that is no overtone
_FASTEST_BIRD_HZ = 30.0  # hummingbirds aside
_JUDGED_S, _LEAST_COVERAGE = 0.5, 0.6
_MOST_UNEXPLAINED = 0.25  # of the frames, with wide strokes; past it, finding no bout does not mean that there was none


@dataclass(frozen=True)
class Bout:
    """A spell of unbroken flapping.

    Attributes:
        start: Seconds.
        end: Seconds.
        frequency: Hz, the mean over the bout. NaN where the frame rate is too low to show it.
        uncertainty: Hz, half the width of a 95% interval, given that the beat is under half the frame rate.
        explained: The share of the wings' motion that is rhythmic.
        frame_rate: Of the frames in which a wing was seen.
        beats: Those that were seen, which leaves out any in a gap. NaN without a frequency.
        coverage: The share of the bout's frames in which a wing was seen.
        note: In plain words, why the frequency is empty or in doubt.
    """

    start: float
    end: float
    frequency: float
    uncertainty: float
    explained: float
    frame_rate: float
    beats: float = np.nan
    coverage: float = 1.0
    note: str = ""

    @property
    def refused(self) -> bool:
        return bool(np.isnan(self.frequency))


class _Piece(NamedTuple):
    """The fit to a few beats of a spell."""

    spell: int
    first: int  # rows of the track
    last: int
    frequency: float
    span: float
    explained: float
    independent: float  # samples
    evidence: float
    frame_rate: float
    swing: float  # the widest point's, in units of the bird's extent
    agreed: float  # the median point's share of rhythmic motion; 0 for a lone point
    lag: float  # radians by which the wingtips follow the inner wing; NaN if unknown
    lag_error: float


def wingbeats(
    times: np.ndarray, keypoints: np.ndarray, skeleton: str | Skeleton, confidence: np.ndarray | None = None
) -> list[Bout]:
    """Find the bouts of flapping in one bird's track, of any length.

    A beat faster than half the frame rate is filmed as a slower one. Up to the frame rate itself its stroke then runs
    backwards, and where two points on a wing show that, the bout gets no frequency.

    Args:
        times: (T,) increasing seconds, which need not be even.
        keypoints: (T, K, 2), NaN where a keypoint was not seen.
        skeleton: Says which keypoints are wings.
        confidence: (T, K). Keypoints under 0.3 are left out.

    Returns:
        Each bout in order, with its start, end, frequency in Hz and uncertainty.
    """
    track = wing_track(times, keypoints, load_skeleton(skeleton), confidence)
    if track is None:
        return []
    bouts = [_bout(track, pieces) for pieces in _rhythmic_runs(track, brief_too=False) if _is_clear(track, pieces)]
    return sorted(bouts + _wide_strokes(track, bouts), key=lambda bout: bout.start)


def judged_spans(times: np.ndarray, keypoints: np.ndarray, skeleton: str | Skeleton, bouts: list[Bout]) -> np.ndarray:
    """The spans of a track in which flapping could be told from its absence.

    Those are the bouts, and the times at which a wing is seen in most frames and keeps nearly still. The rest counts
    neither as flapping nor as not flapping. Without any span, `flapping_seconds` is empty. So it is where there is no
    bout although the wings often go widely up and down.

    Args:
        times: (T,) increasing seconds.
        keypoints: (T, K, 2), NaN where a keypoint was not seen.
        skeleton: Says which keypoints are wings.
        bouts: What `wingbeats` found in the same track. Each lies within a span.

    Returns:
        (S, 2) starts and ends in seconds, in order and without overlap.
    """
    track = wing_track(times, keypoints, load_skeleton(skeleton))
    if track is None:
        return np.empty((0, 2))
    interval, steps, samples = track.interval, np.diff(track.times), _judged_samples(track)
    if not bouts and _goes_widely(track).mean() > _MOST_UNEXPLAINED:
        return np.empty((0, 2))
    is_gap = steps > LONGEST_GAP_FRAMES * interval
    coverage = interval / uniform_filter1d(np.where(is_gap, interval, steps), samples)
    is_judged = ~is_gap & (coverage >= _LEAST_COVERAGE) & (track.restlessness(samples)[1:] < _WIDE_SWING)
    for bout in bouts:
        is_judged[slice(*np.searchsorted(track.times, [bout.start, bout.end]))] = True
    edges = np.flatnonzero(np.diff(is_judged, prepend=False, append=False)).reshape(-1, 2)
    return np.asarray(track.times[edges[edges[:, 1] - edges[:, 0] >= FEWEST_SAMPLES - 1]])


def _judged_samples(track: WingTrack) -> int:
    return max(round(_JUDGED_S / track.interval), FEWEST_SAMPLES)


def _goes_widely(track: WingTrack) -> np.ndarray:
    """(T,) whether a wing goes widely up and down at about that time."""
    return track.heights(slice(None)).restlessness(_judged_samples(track)) > _WIDE_SWING


def _wide_strokes(track: WingTrack, found: list[Bout]) -> list[Bout]:
    """Bouts too brief or too rough for the usual test, where the wings go widely up and down.

    A model that confuses left with right, or head with tail, throws its points sideways, so only their heights count.
    """
    is_open = maximum_filter1d(_goes_widely(track), _judged_samples(track))
    taken = np.zeros(len(is_open), bool)
    for bout in found:
        taken[np.searchsorted(track.times, bout.start) : np.searchsorted(track.times, bout.end, "right")] = True
    if len(rows := np.flatnonzero(is_open & ~taken)) < FEWEST_SAMPLES:
        return []
    rest = track.heights(rows)
    return [
        _bout(rest, pieces)
        for pieces in _rhythmic_runs(rest, brief_too=True)
        if _is_wide(rest, pieces) and not taken[rows[pieces[0].first] : rows[pieces[-1].last]].any()
    ]


def _rhythmic_runs(track: WingTrack, brief_too: bool) -> Iterator[list[_Piece]]:
    """The pieces of each spell. One without the rhythm parts it."""
    fitted = _fit_pieces(track, find_spells(track, brief_too))
    runs = groupby(fitted, lambda piece: piece.spell if piece.explained >= LEAST_EXPLAINED else None)
    return (list(pieces) for spell, pieces in runs if spell is not None)


def _is_beyond_chance(pieces: list[_Piece], least_evidence: float, fewest_beats: float) -> bool:
    return sum(piece.evidence for piece in pieces) >= least_evidence and _beats_in(pieces) >= fewest_beats


def _beats_in(pieces: list[_Piece]) -> float:
    return sum(piece.frequency * piece.span for piece in pieces)


def _fit_pieces(track: WingTrack, spells: Iterator[Spell]) -> Iterator[_Piece]:
    """Fit a sinusoid to each few beats, so that a changing pace still gives its mean."""
    parts = ((number, part) for number, spell in enumerate(spells) for part in _parts(track, spell))
    while batch := list(islice(parts, BATCH)):
        numbers, bounds = zip(*batch, strict=True)
        starts, stops, guesses = map(np.array, zip(*bounds, strict=True))
        strides = -((starts - stops) // _MOST_SAMPLES)
        offsets, lasts = np.arange(min((stops - starts).max(), _MOST_SAMPLES)), stops[:, None] - 1
        frame_rates = track.frame_rates(np.minimum(starts[:, None] + offsets, lasts))
        rows = np.minimum(starts[:, None] + strides[:, None] * offsets, lasts)
        swings, guesses = track.swings(rows), np.minimum(guesses, frame_rates / 2)
        leeway = np.clip(0.7 / swings.span, 0.22 * guesses, 0.4 * guesses)  # a guess from few beats is rough
        low, high = guesses - leeway, np.minimum(guesses + leeway, frame_rates / 2)
        swings = swings.without_outliers(swings.strongest(low, high, steps=24))
        fit = swings.rhythm(swings.strongest(low, high, steps=24, refinements=3), harmonics=2)
        # Errors in neighbouring frames are alike, so a beat counts for only so many independent samples.
        independent = np.minimum(fit.samples, 8 * fit.frequency * swings.span)
        # Choosing the frequency, and the samples to leave out, would flatter noise too, and is paid for.
        # A point that flips between two places can fit almost perfectly by chance, so a perfect fit earns no more.
        evidence = -np.log1p(-fit.explained.clip(max=0.93)) * (independent - 4) / 2
        evidence -= 4 * fit.outliers * independent / fit.samples.clip(1) + 3
        agreed = median_of_known(np.where(swings.counts > 0, fit.share, np.nan))
        columns = [starts, stops - 1, fit.frequency, swings.span, fit.explained, independent, evidence, frame_rates]
        columns += [
            fit.swing.max(1),
            np.where((swings.counts > 0).sum(1) > 1, agreed, 0),
            *_tip_lag(track, fit, independent),
        ]
        yield from map(_Piece, numbers, *(column.tolist() for column in columns))


def _parts(track: WingTrack, spell: Spell) -> list[Spell]:
    beats = (track.times[spell.stop - 1] - track.times[spell.start]) * spell.frequency
    count = max(int(min(beats / _PIECE, (spell.stop - spell.start) / SHORTEST_WINDOW)), 1)
    edges = [spell.start + (spell.stop - spell.start) * part // count for part in range(count + 1)]
    return [Spell(start, stop, spell.frequency) for start, stop in pairwise(edges)]


def _is_wide(track: WingTrack, pieces: list[_Piece]) -> bool:
    """Whether the wings beat widely, and far more than the body's own points stray."""
    swing, agreed = min(piece.swing for piece in pieces), min(piece.agreed for piece in pieces)
    first, last = pieces[0].first, pieces[-1].last
    least_agreed = np.interp(_beats_in(pieces), _AGREED_BEATS, _AGREED_SHARES)
    is_plain = swing >= _WIDE_SWING and agreed >= least_agreed and last + 1 - first >= _FEWEST_WIDE_SAMPLES
    is_plain &= track.coverage(first, last) >= _LEAST_WIDE_COVERAGE
    if not (is_plain and _is_beyond_chance(pieces, _LEAST_WIDE_EVIDENCE, FEWEST_BEATS)):
        return False
    return _body_strays(track, pieces) < _STEADY_BODY * swing


def _is_clear(track: WingTrack, pieces: list[_Piece]) -> bool:
    """Whether the rhythm is no chance. A pose that hops between the birds of a huddle can mimic a beat or two."""
    if not _is_beyond_chance(pieces, _LEAST_EVIDENCE, _FEWEST_NARROW_BEATS):
        return False
    return _beats_in(pieces) >= SURE_BEATS or not _body_strays(track, pieces) > _WIDE_SWING


def _body_strays(track: WingTrack, pieces: list[_Piece]) -> float:
    """How far the body's own points move against each other, in units of the bird's extent. NaN without any."""
    body = track.sways(spread_evenly(np.arange(pieces[0].first, pieces[-1].last + 1), _MOST_SAMPLES)[None])
    return float(median_of_known(np.sqrt(body.motion[body.counts > 0] / body.counts[body.counts > 0])))


def _tip_lag(track: WingTrack, fit: Rhythm, independent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(B,) the phase by which the wingtips follow the inner wing, and its standard error.

    It shows only where the stroke is seen from the side or the front: as one wide swing, with the tip nearly in step.
    """
    inner, tip = track.spars.T
    lags = np.angle((fit.waves[:, inner] * fit.waves[:, tip].conj()).sum(-1))
    share = np.minimum(fit.share[:, inner], fit.share[:, tip])
    swing = np.linalg.norm(fit.waves[:, tip], axis=-1) / np.sqrt(2)  # without the overtone
    is_clear = (share >= LEAST_EXPLAINED) & (np.abs(lags) < _MOST_LAG)
    is_clear &= swing > np.maximum(_WIDE_SWING, _PURE_SWING * fit.swing[:, tip])
    lags = np.where(is_clear, lags, np.nan)
    variances = np.where(is_clear, (1 - share) / share.clip(LEAST_EXPLAINED), np.nan)
    return mean_of_known(lags), np.sqrt(mean_of_known(variances) / independent.clip(1))


def _bout(track: WingTrack, pieces: list[_Piece]) -> Bout:
    frequency, span, explained, independent, frame_rates = np.array(
        [(each.frequency, each.span, each.explained, each.independent, each.frame_rate) for each in pieces]
    ).T
    mean, frame_rate = float(frequency @ span / span.sum()), float(frame_rates @ span / span.sum())
    # The Cramer-Rao bound of each piece; or, where the pieces differ by more, their scatter.
    bound = 3 * (1 - explained) / (np.pi**2 * explained * independent * span**2)
    uncertainty = float(1.96 * np.sqrt(np.maximum(bound, (frequency - mean) ** 2) @ span**2) / span.sum())
    note = TOO_FAST if mean > FASTEST * frame_rate else _doubt_of_aliasing(pieces, frame_rate - mean)
    times = track.times[pieces[0].first : pieces[-1].last + 1]
    steps, duration = np.diff(times), times[-1] - times[0]
    hidden = steps[steps > max(_HIDING_GAP / mean, 1.5 / frame_rate)] - 1 / frame_rate
    if note in (TOO_FAST, BACKWARDS):
        mean = uncertainty = np.nan
    return Bout(
        start=float(times[0]),
        end=float(times[-1]),
        frequency=mean,
        uncertainty=uncertainty,
        explained=float(explained.mean()),
        frame_rate=frame_rate,
        beats=float(mean * (duration - hidden.sum())),
        coverage=track.coverage(pieces[0].first, pieces[-1].last),
        note=note,
    )


def _doubt_of_aliasing(pieces: list[_Piece], alias_hz: float) -> str:
    """A wing bends as it beats, so its tip follows the inner wing. At the alias, the film shows the tip leading."""
    if alias_hz > _FASTEST_BIRD_HZ:
        return ""
    if shown := [piece for piece in pieces if not np.isnan(piece.lag)]:
        lag = fmean(piece.lag for piece in shown)
        error = hypot(*(piece.lag_error for piece in shown)) / len(shown)
        if abs(lag) > max(_LEAST_LAG, _CLEAR_LAG * error):
            return BACKWARDS if lag < 0 else ""
    return MAY_BE_ALIASED
