"""Where in a track the wings may be beating, and roughly how fast."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from alula.analysis.rhythm import FEWEST_SAMPLES, Rhythm, Swings
from alula.analysis.wing_track import SMALLEST_SWING, WingTrack
from alula.core.statistics import median_of_known

FEWEST_BEATS, SURE_BEATS = 1.5, 3.0
LEAST_EXPLAINED = 0.4
SHORTEST_WINDOW = 24  # samples
BATCH = 256  # windows that are fitted at once

LONGEST_GAP_BEATS, LONGEST_GAP_FRAMES = 1.25, 7.5
"""A bout ends where the wings are lost for longer than both. A fast beat seems to pause when frames miss its ends."""

_WINDOWS = SHORTEST_WINDOW << np.arange(7)  # each looks for slower beats than the one before
_MOST_SAMPLES = 48  # that are read of a window
_STEPS, _MOST_BEATS = 48, 20  # frequencies that are tried, and the most beats that they make in a window
_CLEAR = 7.0  # minus the logarithm of the chance that noise fits as well, for taking a peak to be an overtone
_RESTING, _STILL_STEP = 0.4, 0.3  # of the usual stroke, and of the usual step
_LONGEST_REST_BEATS = 0.5  # a stroke is judged over a beat, so this is a pause of over one
_CHANGE_OF_PACE = 0.3


class Spell(NamedTuple):
    """Rows of a track that may be one bout."""

    start: int
    stop: int
    frequency: float


class _Guess(NamedTuple):
    """The rhythm of one window."""

    first: int
    last: int
    frequency: float
    beats: float
    explained: float
    swing: float


def find_spells(track: WingTrack, brief_too: bool) -> Iterator[Spell]:
    """Stretches of one rhythm in which the wings neither rest nor vanish for much over a beat.

    Those under three beats are looked for only with `brief_too`, or where they are the whole track.
    """
    times, guesses = track.times, _guess_frequencies(track, brief_too)
    rhythmic = np.flatnonzero(np.isfinite(guesses))
    if len(rhythmic) < FEWEST_SAMPLES:
        return
    interval = np.median(np.diff(times))
    shortest_break = LONGEST_GAP_FRAMES * interval
    rates = median_filter(guesses[rhythmic], 2 * SHORTEST_WINDOW + 1, mode="reflect")
    breaks = np.diff(times[rhythmic]) > np.maximum(LONGEST_GAP_BEATS / rates[1:], shortest_break)
    breaks |= np.abs(np.diff(np.log(rates))) > _CHANGE_OF_PACE
    for first, last in _runs(breaks):
        start, stop, rate = rhythmic[first], rhythmic[last] + 1, float(np.median(rates[first : last + 1]))
        when = times[start:stop]
        pace = np.interp(when, times[rhythmic[first : last + 1]], rates[first : last + 1])
        strokes = _stroke_sizes(when, track.wings[start:stop], pace, max(1 / rate, shortest_break))
        strokes /= track.extent[start:stop]
        moving = np.flatnonzero(strokes > _RESTING * _usual(strokes))
        rests = (np.diff(moving) - 1) * interval
        is_break = rests > max(_LONGEST_REST_BEATS / rate, shortest_break)
        is_break |= np.diff(when[moving]) - rests > max(LONGEST_GAP_BEATS / rate, shortest_break)
        for first, last in _runs(is_break):
            spell = Spell(start + moving[first], start + moving[last] + 1, float(pace[moving[[first, last]]].mean()))
            if (spell := _trimmed(track, spell)).stop - spell.start >= FEWEST_SAMPLES:
                yield spell


def _trimmed(track: WingTrack, spell: Spell) -> Spell:
    """Without the still frames at its ends, which a stroke's size takes in as it is judged over a whole beat."""
    times, wings = track.times[spell.start : spell.stop], track.wings[spell.start : spell.stop]
    lag = min(max(round(0.2 / spell.frequency / np.median(np.diff(times))), 1), len(times) - 1)
    steps = wings[lag:] - wings[:-lag]
    steps = median_of_known(np.hypot(steps[..., 0], steps[..., 1]))
    is_still = steps < _STILL_STEP * _usual(np.nan_to_num(steps))
    first, last = np.flatnonzero(~is_still)[[0, -1]]
    # A step lies midway between its two frames. Where the track ends, a wing may merely have been turning about.
    before, after = (
        still + lag // 2 if still >= (lag if is_track_end else 1) else 0
        for still, is_track_end in ((first, spell.start == 0), (len(steps) - 1 - last, spell.stop == len(track.times)))
    )
    return Spell(spell.start + before, spell.stop - after, spell.frequency)


def _runs(breaks: np.ndarray) -> list[tuple[int, int]]:
    """The first and last of each long enough run of samples, given the (N - 1,) breaks between them."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [(start, stop - 1) for start, stop in pairwise(edges) if stop - start >= FEWEST_SAMPLES]


def _usual(strokes: np.ndarray) -> float:
    return float(np.partition(strokes, 3 * len(strokes) // 4)[3 * len(strokes) // 4])


def _stroke_sizes(times: np.ndarray, wings: np.ndarray, pace: np.ndarray, duration: float) -> np.ndarray:
    """(T,) how far the wings swing at their `pace` in the `duration` around each sample. Jitter hardly adds to it."""
    starts = (times - duration / 2).clip(times[0], max(times[-1] - duration, times[0]))
    first, stop = np.searchsorted(times, starts), np.searchsorted(times, starts + duration, "right")

    def local_mean(values: np.ndarray) -> np.ndarray:
        sums = np.cumsum(values, axis=-1)
        return np.asarray((sums[..., stop - 1] - sums[..., first] + values[..., first]) / (stop - first))

    wave = np.exp(2j * np.pi * np.cumsum(pace * np.diff(times, prepend=times[0])))
    mean_wave, power = local_mean(wave), np.zeros(len(times))
    for point in wings.swapaxes(0, 1):
        if (seen := np.isfinite(point[:, 0])).sum() >= FEWEST_SAMPLES:
            path = np.array([np.interp(times, times[seen], axis) for axis in point[seen].T])
            power += (np.abs(local_mean(path * wave) - local_mean(path) * mean_wave) ** 2).sum(0)
    return np.sqrt(power)


def _guess_frequencies(track: WingTrack, brief_too: bool) -> np.ndarray:
    """(T,) a rough frequency wherever some window shows a rhythm. Short windows go first, and keep their frames."""
    count = len(track.times)
    guesses, brief = np.full(count, np.nan), []
    for length in np.unique(_WINDOWS.clip(max=count)).tolist():
        starts = np.linspace(0, count - length, max(-(-2 * count // length) - 1, 1)).astype(int)
        unclaimed = np.append(0, np.cumsum(np.isnan(guesses)))
        starts = starts[unclaimed[starts + length] - unclaimed[starts] > length // 8]
        offsets = np.linspace(0, length - 1, min(length, _MOST_SAMPLES)).round().astype(int)
        found = [
            window
            for batch in range(0, len(starts), BATCH)
            for window in _guess(track, starts[batch : batch + BATCH, None] + offsets)
        ]
        # Two ripples may be a detail of one slow beat, so they count only where nothing else is found.
        brief += [window for window in found if window.beats < SURE_BEATS and (brief_too or length == count)]
        _claim(guesses, sorted((each for each in found if each.beats >= SURE_BEATS), key=attrgetter("explained")))
    _claim(guesses, sorted(brief, key=lambda window: window.swing * (window.last - window.first)))
    return guesses


def _claim(guesses: np.ndarray, windows: list[_Guess]) -> None:
    """Give the samples that have no frequency that of the last window around them."""
    found = np.full(len(guesses), np.nan)
    for window in windows:
        found[window.first : window.last + 1] = window.frequency
    np.copyto(guesses, found, where=np.isnan(guesses))


def _guess(track: WingTrack, rows: np.ndarray) -> Iterator[_Guess]:
    """Those of the (B, L) windows that have a rhythm."""
    swings = track.swings(rows)
    moves = (swings.motion > swings.counts * SMALLEST_SWING**2).any(1)
    if not moves.any():
        return
    rows, swings = rows[moves], swings if moves.all() else swings.select(moves)
    frame_rate = track.frame_rates(rows)
    low, high = 1 / swings.span, np.minimum(frame_rate / 2, _MOST_BEATS / swings.span)
    swings = swings.without_outliers(swings.strongest(low, high, _STEPS))
    peak = swings.rhythm(swings.strongest(low, high, _STEPS))
    is_rhythmic = (peak.frequency * swings.span >= FEWEST_BEATS) & (peak.explained >= LEAST_EXPLAINED)
    is_rhythmic &= peak.swing.max(1) >= SMALLEST_SWING
    if not is_rhythmic.any():
        return
    if not is_rhythmic.all():
        rows, swings, frame_rate = rows[is_rhythmic], swings.select(is_rhythmic), frame_rate[is_rhythmic]
        peak = swings.rhythm(peak.frequency[is_rhythmic])
    frequency, explained = _fundamental(swings, peak, frame_rate, track.pairs)
    beats = frequency * swings.span
    frequency = np.where(beats < FEWEST_BEATS, peak.frequency, frequency)  # a slower one is for a longer window to find
    columns, kept = (rows[:, 0], rows[:, -1], frequency, beats, explained, peak.swing.max(1)), ~track.turns(rows, peak)
    yield from map(_Guess, *(column[kept].tolist() for column in columns))


def _fundamental(swings: Swings, peak: Rhythm, frame_rate: np.ndarray, pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """(B,) the frequency whose overtone `peak` is, or else its own; and the share of the motion that it explains.

    From above or below a wing looks shortest at both ends of its stroke, so the overtone can be the stronger.
    A frequency past half the frame rate shows mirrored about it, which gives a second candidate.
    """
    frequency, explained = peak.frequency, peak.explained
    overtone = np.minimum(2 * peak.frequency, frame_rate - 2 * peak.frequency)
    for half in ((frame_rate - peak.frequency) / 2, peak.frequency / 2):  # the likelier last
        alone, both = swings.rhythm(half), swings.rhythm(half, harmonics=2)
        helps = (both.explained > peak.explained + 0.05) & (both.clarity > peak.clarity + _CLEAR)
        is_beat = np.where(
            np.abs(half - overtone) * swings.span < 0.7,
            # Each is the other's overtone. The true overtone cancels out in the middle of the two wings.
            alone.swing[:, :pairs].sum(1) > peak.swing[:, :pairs].sum(1),
            helps | ((alone.explained > LEAST_EXPLAINED) & (alone.clarity > _CLEAR)),
        )
        is_beat &= np.abs(half - peak.frequency) * swings.span > 0.7
        frequency, explained = np.where(is_beat, half, frequency), np.where(is_beat, both.explained, explained)
    return frequency, explained
