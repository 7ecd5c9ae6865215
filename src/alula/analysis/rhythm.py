"""The frequency at which some points swing, by least squares on their own sample times, in many windows at once."""

from dataclasses import dataclass

import numpy as np

FEWEST_SAMPLES = 8

_TREND_TERMS = 3  # a parabola takes up each point's drift
_RIDGE = 1e-3  # keeps a wave that the samples cannot show, as at half the frame rate, from fitting their noise
_FINE_STEPS = 9
_OUTLIER_IN_THE_PLANE, _OUTLIER_ON_A_LINE = 3.5, 6.0  # median misses; either is four standard deviations of noise


@dataclass(frozen=True)
class Rhythm:
    """How well a frequency fits in each of B windows of P points."""

    frequency: np.ndarray  # (B,) Hz
    swing: np.ndarray  # (B, P) each point's root mean square motion in that rhythm
    share: np.ndarray  # (B, P) of each point's motion, less its drift, that the rhythm accounts for
    waves: np.ndarray  # (B, P, 2) complex: x and y follow the real part of this times exp(2 pi i f t)
    # The rest are (B,) weighted means over the points.
    explained: np.ndarray  # of `share`
    samples: np.ndarray
    outliers: np.ndarray  # samples left out
    clarity: np.ndarray  # minus the logarithm of the chance that white noise fits as well


class Swings:
    """(B, P, 2, L) points at (B, L) times in order, with NaN where unseen. Motion under `floor` counts as noise."""

    def __init__(self, times: np.ndarray, points: np.ndarray, floor: float, offered: np.ndarray | None = None) -> None:
        self.span, self.floor, self.points = times[:, -1] - times[:, 0], floor, points
        self.times = (times - (times[:, :1] + times[:, -1:]) / 2).astype(np.float32)
        seen = np.isfinite(points[:, :, 0])
        seen &= seen.sum(-1, keepdims=True) >= FEWEST_SAMPLES
        self.seen = seen.astype(np.float32)
        self.counts = self.seen.sum(-1)
        self.outliers = 0 * self.counts if offered is None else offered - self.counts
        # Each point's orthonormal trend, and then its x and y without that: all that a wave is projected on.
        self._rows = np.empty((*self.counts.shape, _TREND_TERMS + 2, times.shape[1]), np.float32)
        term, scaled = self.seen, (self.times / self.span[:, None].astype(np.float32))[:, None]
        for power in range(_TREND_TERMS):
            term = _without(term[:, :, None], self._rows[:, :, :power])[:, :, 0]
            self._rows[:, :, power] = term / np.sqrt(_squares(term) + 1e-12)[..., None]
            term = self._rows[:, :, power] * scaled
        self._trend, self._values = self._rows[:, :, :_TREND_TERMS], self._rows[:, :, _TREND_TERMS:]
        self._values[:] = _without(np.where(seen[:, :, None], points, 0).astype(np.float32), self._trend)
        self.motion = _squares(self._values).sum(-1)
        self.total = self.motion + np.maximum(self.counts, 1) * floor**2

    def select(self, windows: np.ndarray) -> "Swings":
        offered = self.counts + self.outliers
        return Swings(self.times[windows], self.points[windows], self.floor, offered[windows])

    def strongest(self, low: np.ndarray, high: np.ndarray, steps: int, refinements: int = 0) -> np.ndarray:
        """(B,) the frequency between `low` and `high` whose sinusoid makes the points' paths most likely."""
        grid = np.linspace(low, high, steps, axis=1)
        for _ in range(refinements + 1):
            unexplained = np.log(1 - self._gains(grid) / self.total[..., None])
            best = np.take_along_axis(grid, (self.counts[:, None] @ unexplained).argmin(-1), 1)[:, 0]
            step = grid[:, 1] - grid[:, 0]
            grid = np.linspace(np.maximum(best - step, low), np.minimum(best + step, high), _FINE_STEPS, axis=1)
        return best

    def rhythm(self, frequency: np.ndarray, harmonics: int = 1) -> Rhythm:
        """How well (B,) frequencies and their overtones fit, beyond what as many terms would fit of noise."""
        coefficients, gain, _ = self._fit(frequency, harmonics)
        free = np.maximum(self.counts - _TREND_TERMS - 2 * harmonics, 1)
        gain = np.maximum(gain - (self.motion - gain) * 2 * harmonics / free, 0)
        share = gain / self.total
        # Each point has a say by how clearly it shows the rhythm: little for one that the model keeps losing.
        clarity = -np.log1p(-share) * free / 2
        weights = clarity**3 + 1e-12
        means = (np.average(each, 1, weights) for each in (share, self.counts, self.outliers, clarity))
        waves = coefficients[..., 0] - 1j * coefficients[..., harmonics]
        return Rhythm(frequency, np.sqrt(gain / self.counts.clip(1)), share, waves, *means)

    def without_outliers(self, frequency: np.ndarray) -> "Swings":
        """Less the samples that lie far from the rhythm of these (B,) frequencies."""
        coefficients, _, waves = self._fit(frequency, 2)
        path = _without(coefficients @ waves[:, None] * self.seen[:, :, None], self._trend)
        offsets = self._values - path
        misses = np.where(self.seen, offsets[:, :, 0] ** 2 + offsets[:, :, 1] ** 2, np.inf)
        usual = np.take_along_axis(np.sort(misses), self.counts.astype(int)[..., None] // 2, -1)
        medians = _OUTLIER_IN_THE_PLANE if self._values[:, :, 0].any() else _OUTLIER_ON_A_LINE
        kept = misses < np.maximum(medians**2 * usual, (2 * self.floor) ** 2)
        return Swings(self.times, np.where(kept[:, :, None], self.points, np.nan), self.floor, self.counts)

    def _gains(self, frequencies: np.ndarray) -> np.ndarray:
        """(B, P, F) the sum of squares that each of (B, F) frequencies explains beyond the drift, in closed form."""
        phase = self.times[..., None] * (2 * np.pi * frequencies[:, None]).astype(np.float32)
        cos, sin = np.cos(phase), np.sin(phase)
        on_cos, on_sin, cos_cos = self._project(cos), self._project(sin), self.seen @ (cos * cos)
        trend, values = slice(_TREND_TERMS), slice(_TREND_TERMS, None)

        def dot(first: np.ndarray, second: np.ndarray, rows: slice) -> np.ndarray:
            return np.asarray(np.einsum("bprf,bprf->bpf", first[:, :, rows], second[:, :, rows]))

        sin_sin = self.counts[..., None] - cos_cos - dot(on_sin, on_sin, trend) + _RIDGE
        cos_sin = self.seen @ (cos * sin) - dot(on_cos, on_sin, trend)
        cos_cos += _RIDGE - dot(on_cos, on_cos, trend)
        gains = sin_sin * dot(on_cos, on_cos, values) + cos_cos * dot(on_sin, on_sin, values)
        gains -= 2 * cos_sin * dot(on_cos, on_sin, values)
        return np.asarray(
            (gains / np.maximum(cos_cos * sin_sin - cos_sin**2, _RIDGE**2)).clip(0, self.motion[..., None])
        )

    def _fit(self, frequency: np.ndarray, harmonics: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(B, P, 2, M) coefficients, the (B, P) sum of squares that they explain, and the (B, M, L) waves."""
        rates = (2 * np.pi * frequency[:, None] * np.arange(1, harmonics + 1)).astype(np.float32)
        phase = rates[..., None] * self.times[:, None]
        waves = np.concatenate([np.cos(phase), np.sin(phase)], 1)
        windows, terms, length = waves.shape
        on_trend, moments = np.split(self._project(waves.swapaxes(1, 2)), [_TREND_TERMS], 2)
        products = (waves[:, :, None] * waves[:, None]).reshape(windows, terms**2, length)
        gram = (self.seen @ products.swapaxes(1, 2)).reshape(*self.counts.shape, terms, terms)
        gram += _RIDGE * np.eye(terms, dtype=np.float32) - on_trend.swapaxes(2, 3) @ on_trend
        coefficients = np.linalg.solve(gram, moments.swapaxes(2, 3)).swapaxes(2, 3)
        return coefficients, np.einsum("bpdm,bpdm->bp", coefficients, moments).clip(0, self.motion), waves

    def _project(self, waves: np.ndarray) -> np.ndarray:
        """(B, P, 5, M) each point's trend and values on (B, L, M) waves."""
        windows, points, rows, length = self._rows.shape
        projected = self._rows.reshape(windows, points * rows, length) @ waves
        return np.asarray(projected.reshape(windows, points, rows, waves.shape[-1]))


def _without(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """(..., N, L) values less their parts along an orthonormal (..., M, L) basis."""
    return np.asarray(values - values @ basis.swapaxes(-1, -2) @ basis) if basis.shape[-2] else values


def _squares(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...l,...l->...", values, values))
