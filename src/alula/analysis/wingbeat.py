"""Bouts of flapping, and the wingbeat frequency of each, from one bird's 2D track."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from alula.analysis.motion import body_path, centroid
from alula.analysis.rhythm import FEWEST_SAMPLES, Rhythm, Swings
from alula.core.errors import AlulaError
from alula.core.poses import SEEN
from alula.core.skeleton import Skeleton, load_skeleton

FASTEST = 0.4
"""The highest frequency that is reported, as a share of the frame rate."""

TOO_FAST = "too near the frame rate's limit: film faster"

FEWEST_BEATS = 2.0
_WINDOWS = (24, 48, 96, 192, 384, 768, 1536)  # samples; each looks for slower beats than the one before
_SMALLEST_SWING = 0.02  # of the bird's extent
_LEAST_EXPLAINED = 0.4
_LEAST_EVIDENCE = 13.0  # minus the logarithm of the chance that noise fits one frequency as well
_CLEAR = 7.0  # the same, for taking a peak to be an overtone
_PIECE = 6  # beats over which the frequency is taken as steady


@dataclass(frozen=True)
class Bout:
    """A spell of unbroken flapping. Near the frame rate's limit its frequency and uncertainty are NaN.

    Tables take `beats`, `coverage` and `note` as they are. The uncertainty alone can be NaN too, with a `note`.
    """

    start: float  # seconds
    end: float
    frequency: float  # Hz, the mean over the bout
    uncertainty: float  # Hz, half the width of a 95% interval
    explained: float  # the share of the wings' motion that is rhythmic
    frame_rate: float  # of the frames in which a wing was seen
    beats: float = np.nan  # those that were seen, which leaves out any in a gap; NaN without a frequency
    coverage: float = 1.0  # the share of the bout's frames in which a wing was seen
    note: str = ""  # in plain words, why the frequency is empty or in doubt

    @property
    def refused(self) -> bool:
        return bool(np.isnan(self.frequency))


@dataclass(frozen=True)
class WingTrack:
    """The frames in which a wing was seen, with the body's travel taken out. Lengths are in the bird's extent."""

    times: np.ndarray  # (T,)
    wings: np.ndarray  # (T, W, 2) the middles of the left/right pairs, then the wings' own points
    pairs: int
    body: np.ndarray  # (T, B, 2)
    leverage: float  # how much farther from the body's centre the wings are than its own points

    def swings(self, rows: slice) -> Swings:
        return Swings(self.times[rows], self.wings[rows], _SMALLEST_SWING / 2)

    def frame_rate(self, rows: slice) -> float:
        steps = np.diff(self.times[rows])
        return float(1 / steps[steps < 1.6 * np.median(steps)].mean())  # a mean, since containers round their times

    def turns(self, rows: slice, rhythm: Rhythm) -> bool:
        """Whether the whole bird rocks or circles at this frequency, and merely carries its wings along."""
        body = Swings(self.times[rows], self.body[rows], _SMALLEST_SWING)
        sways = body.rhythm(rhythm.frequency).swing[body.counts > 0]
        carried = 2 * np.median(sways) if len(sways) > 1 else 0
        return bool(rhythm.swing.max() < carried * self.leverage and (rhythm.swing[: self.pairs] < carried).all())


def wingbeats(
    times: np.ndarray, keypoints: np.ndarray, skeleton: str | Skeleton, confidence: np.ndarray | None = None
) -> list[Bout]:
    """Find the bouts of flapping in one bird's track.

    A beat faster than half the frame rate is filmed as a slower one, and the keypoints cannot tell the two apart.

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
    guesses = _scan(track)
    return [bout for rows in _spells(track, guesses) if (bout := _measure(track, rows, np.nanmedian(guesses[rows])))]


def judged_spans(times: np.ndarray, keypoints: np.ndarray, skeleton: str | Skeleton, bouts: list[Bout]) -> np.ndarray:
    """The spans of a track in which flapping could be told from its absence.

    Time outside them is unknown: it counts neither as flapping nor as not flapping. Without any span,
    `flapping_seconds` is empty.

    Args:
        times: (T,) increasing seconds.
        keypoints: (T, K, 2), NaN where a keypoint was not seen.
        skeleton: Says which keypoints are wings.
        bouts: What `wingbeats` found in the same track. Each lies within a span.

    Returns:
        (S, 2) starts and ends in seconds, in order and without overlap.
    """
    shown = times[np.isfinite(keypoints[:, load_skeleton(skeleton).wing_mask, 0]).any(1)]
    if len(shown) < FEWEST_SAMPLES:
        return np.empty((0, 2))
    runs = np.split(shown, np.flatnonzero(np.diff(shown) > 7.5 * np.median(np.diff(times))) + 1)
    return np.reshape([(run[0], run[-1]) for run in runs if len(run) >= FEWEST_SAMPLES], (-1, 2))


def wing_track(
    times: np.ndarray, keypoints: np.ndarray, skeleton: Skeleton, confidence: np.ndarray | None = None
) -> WingTrack | None:
    """None where wings are seen too seldom."""
    times, points = np.asarray(times, float), np.array(keypoints, float)
    if points.shape != (len(times), len(skeleton), 2) or not (np.diff(times) > 0).all():
        raise AlulaError(f"expected T increasing times and (T, {len(skeleton)}, 2) keypoints, not {points.shape}")
    points[~np.isfinite(points).all(-1) | (False if confidence is None else np.less(confidence, SEEN))] = np.nan
    mask = skeleton.wing_mask
    shown = np.isfinite(points[:, mask, 0]).any(1)
    if shown.sum() < FEWEST_SAMPLES:
        return None
    path = body_path(times, points[:, ~mask])[shown]
    times, points = times[shown], points[shown]
    extent = np.median(np.linalg.norm(np.nanmax(points, 1) - np.nanmin(points, 1), axis=1))
    reach = np.ma.masked_invalid(np.linalg.norm(points - centroid(points[:, ~mask])[:, None], axis=-1)).mean(0)
    leverage = np.ma.filled(np.ma.divide(reach[mask].max(), np.ma.median(reach[~mask])), 0) if not mask.all() else 0
    points = (points - path[:, None]) / max(extent, 1e-9)
    # The middle of a pair is unharmed when the model swaps left and right.
    middles = points[:, skeleton.pair_indices[mask[skeleton.pair_indices].all(1)]].mean(2)
    return WingTrack(times, np.hstack([middles, points[:, mask]]), middles.shape[1], points[:, ~mask], float(leverage))


def _scan(track: WingTrack) -> np.ndarray:
    """(T,) a rough frequency wherever some window shows a rhythm. Short windows go first, and keep their frames."""
    count = len(track.times)
    guesses = np.full(count, np.nan)
    for length in _WINDOWS:
        found, best = guesses.copy(), np.where(np.isnan(guesses), _LEAST_EXPLAINED, np.inf)
        for start in np.linspace(0, max(count - length, 0), max(-(-2 * count // length) - 1, 1)).astype(int):
            rows = slice(start, start + length)
            if np.isnan(guesses[rows]).any() and (guess := _guess(track, rows)):
                better = guess[1] > best[rows]
                found[rows][better], best[rows][better] = guess
        guesses = found
        if length >= count:
            break
    return guesses


def _guess(track: WingTrack, rows: slice) -> tuple[float, float] | None:
    """A window's frequency, and the share of the motion that it explains."""
    swings, frame_rate = track.swings(rows), track.frame_rate(rows)
    low, high = 1 / swings.span, min(frame_rate / 2, 24 / swings.span)
    if (swings.motion <= swings.counts * _SMALLEST_SWING**2).all():
        return None
    swings = swings.without_outliers(low, high)
    peak = swings.rhythm(swings.strongest(low, high))
    if peak.frequency * swings.span < FEWEST_BEATS or peak.explained < _LEAST_EXPLAINED:
        return None
    if peak.swing.max() < _SMALLEST_SWING or track.turns(rows, peak):
        return None
    beat = _fundamental(swings, peak, frame_rate, track.pairs)
    # In part of a track, two ripples may be a detail of one slow beat: leave them to a longer window.
    fewest = FEWEST_BEATS + (len(swings.times) < len(track.times))
    return (beat.frequency, beat.explained) if beat.frequency * swings.span >= fewest else None


def _fundamental(swings: Swings, peak: Rhythm, frame_rate: float, pairs: int) -> Rhythm:
    """The beat whose overtone `peak` is, or else `peak`.

    From above or below a wing looks shortest at both ends of its stroke, so the overtone can be the stronger.
    A frequency past half the frame rate shows mirrored about it, which gives a second candidate.
    """
    overtone = min(2 * peak.frequency, frame_rate - 2 * peak.frequency)
    for half in (peak.frequency / 2, (frame_rate - peak.frequency) / 2):
        alone, both = swings.rhythm(half), swings.rhythm(half, harmonics=2)
        if abs(half - overtone) * swings.span < 0.7:
            # Each is the other's overtone. The true overtone cancels out in the middle of the two wings.
            is_beat = alone.swing[:pairs].sum() > peak.swing[:pairs].sum()
        else:
            helps = both.explained > peak.explained + 0.05 and both.clarity > peak.clarity + _CLEAR
            is_beat = helps or (alone.explained > _LEAST_EXPLAINED and alone.clarity > _CLEAR)
        if is_beat and abs(half - peak.frequency) * swings.span > 0.7:
            return both
    return peak


def _spells(track: WingTrack, guesses: np.ndarray) -> Iterator[slice]:
    """Stretches of one rhythm in which the wings neither rest nor vanish for much over a beat."""
    times = track.times
    shortest_rest = 7.5 / track.frame_rate(slice(None))  # a fast beat seems to pause when frames keep missing its ends

    def runs(rows: np.ndarray, rates: np.ndarray) -> list[np.ndarray]:
        breaks = np.diff(times[rows]) > np.maximum(1.25 / rates[1:], shortest_rest)
        breaks |= np.abs(np.diff(np.log(rates))) > 0.3
        return [run for run in np.split(rows, np.flatnonzero(breaks) + 1) if len(run) >= FEWEST_SAMPLES]

    rhythmic = np.flatnonzero(np.isfinite(guesses))
    for run in runs(rhythmic, median_filter(guesses[rhythmic], 2 * _WINDOWS[0] + 1, mode="reflect")):
        rate = np.median(guesses[run])
        later = np.searchsorted(times, times[run] + 0.25 / rate).clip(max=len(times) - 1)
        steps = np.ma.masked_invalid(np.linalg.norm(track.wings[later] - track.wings[run], axis=-1)).mean(1).filled(0)
        moving = run[steps > 0.3 * np.percentile(steps, 75)]
        yield from (slice(rows[0], rows[-1] + 2) for rows in runs(moving, np.full(len(moving), rate)))


def _measure(track: WingTrack, rows: slice, guess: float) -> Bout | None:
    """Fit a sinusoid to each few beats, so that a changing pace still gives its mean."""
    times, frame_rate = track.times[rows], track.frame_rate(rows)
    count = int(np.clip((times[-1] - times[0]) * guess / _PIECE, 1, max(len(times) // _WINDOWS[0], 1)))
    low, high, fits = 0.8 * min(guess, frame_rate / 2), min(1.25 * guess, frame_rate / 2), []
    for piece in np.array_split(np.arange(len(times)) + rows.start, count):
        swings = track.swings(slice(piece[0], piece[-1] + 1)).without_outliers(low, high)
        fit = swings.rhythm(swings.strongest(low, high, refine=True), harmonics=2)
        fits.append((fit.frequency, swings.span, fit.explained, fit.samples, fit.outliers))
    frequency, span, explained, samples, outliers = np.array(fits).T
    good = explained >= _LEAST_EXPLAINED
    # Errors in neighbouring frames are alike, so a beat counts for only so many independent samples.
    independent = np.minimum(samples, 8 * frequency * span)
    # Choosing the frequency, and the samples to leave out, would flatter noise too, and is paid for.
    # A point that flips between two places can fit almost perfectly by chance, so a perfect fit earns no more.
    evidence = good @ (
        -np.log1p(-explained.clip(max=0.93)) * (independent - 4) / 2 - 4 * outliers * independent / samples - 3
    )
    if evidence < _LEAST_EVIDENCE or frequency @ (span * good) < FEWEST_BEATS:
        return None
    frequency, span, explained, independent = frequency[good], span[good], explained[good], independent[good]
    mean = float(np.average(frequency, weights=span))
    # The Cramer-Rao bound of each piece; or, where the pieces differ by more, their scatter.
    variance = np.maximum(3 * (1 - explained) / (np.pi**2 * explained * independent * span**2), (frequency - mean) ** 2)
    uncertainty = float(1.96 * np.sqrt(variance @ span**2) / span.sum())
    if mean > FASTEST * frame_rate:
        mean = uncertainty = np.nan
    start, end = float(times[0]), float(times[-1])
    coverage = min((len(times) - 1) / frame_rate / (end - start), 1.0)
    note = TOO_FAST if np.isnan(mean) else ""
    return Bout(
        start, end, mean, uncertainty, float(explained.mean()), frame_rate, mean * (end - start), coverage, note
    )
