"""The frequency at which some points swing, by least squares on their own sample times."""

from dataclasses import dataclass

import numpy as np

FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class Rhythm:
    frequency: float  # Hz
    explained: float  # the share of the motion, less its drift, that the rhythm accounts for
    swing: np.ndarray  # (P,) each point's root mean square motion in that rhythm
    samples: float  # how many there are, weighting each point by its part in the rhythm


class Swings:
    """(T, P, 2) points at T increasing times, with NaN where unseen. Motion under `floor` counts as noise."""

    def __init__(self, times: np.ndarray, points: np.ndarray, floor: float) -> None:
        self.times, self.span = times - times.mean(), float(times[-1] - times[0])
        seen = np.isfinite(points[..., 0])
        self.seen = (seen & (seen.sum(0) >= FEWEST_SAMPLES)).astype(float)
        self.counts = self.seen.sum(0)
        values = np.nan_to_num(points) * self.seen[..., None]
        self.values = values - self.seen[..., None] * values.sum(0) / np.maximum(self.counts, 1)[:, None]
        self.trend = (self.times / self.span) ** np.arange(3)[:, None]
        self.drift = self._fitted(self.trend[None])[0]
        self.motion = np.maximum((self.values**2).sum((0, 2)) - self.drift, 0)
        self.total = self.motion + np.maximum(self.counts, 1) * floor**2

    def strongest(self, low: float, high: float, refine: bool = False) -> float:
        """The frequency between `low` and `high` whose sinusoid makes the points' paths most likely."""
        grid = np.linspace(low, high, int(4 * (high - low) * self.span) + 3)
        for _ in range(3 if refine else 1):
            unexplained = 1 - self._gain(grid[:, None]) / self.total
            best, step = grid[(np.log(unexplained) @ self.counts).argmin()], grid[1] - grid[0]
            grid = np.linspace(max(best - step, low), min(best + step, high), 17)
        return float(best)

    def rhythm(self, frequency: float, harmonics: int = 1) -> Rhythm:
        """How well a frequency and its overtones fit, beyond what as many terms would fit of noise."""
        gain = self._gain(frequency * np.arange(1, harmonics + 1)[None])[0]
        free = np.maximum(self.counts - len(self.trend) - 2 * harmonics, 1)
        gain = np.maximum(gain - (self.motion - gain) * 2 * harmonics / free, 0)
        weights = gain / (self.total - gain) + 1e-12  # a point that the model keeps losing has little say
        weights = np.minimum(weights, 1) * gain + 1e-12
        explained, samples = np.average([gain / self.total, self.counts], axis=1, weights=weights)
        return Rhythm(frequency, explained, np.sqrt(gain / np.maximum(self.counts, 1)), samples)

    def _gain(self, frequencies: np.ndarray) -> np.ndarray:
        """(F, P) the sum of squares that each row of (F, H) frequencies explains beyond the drift."""
        phase = 2 * np.pi * frequencies[..., None] * self.times
        trend = np.broadcast_to(self.trend, (len(phase), *self.trend.shape))
        fitted = self._fitted(np.concatenate([trend, np.cos(phase), np.sin(phase)], axis=1))
        return np.clip(fitted - self.drift, 0, self.motion)

    def _fitted(self, basis: np.ndarray) -> np.ndarray:
        """(F, P) the sum of squares in the span of each (F, M, T) basis."""
        count, terms, samples = basis.shape
        products = (basis[:, :, None] * basis[:, None]).reshape(-1, samples) @ self.seen
        gram = products.reshape(count, terms, terms, -1).transpose(0, 3, 1, 2) + 1e-6 * np.eye(terms)
        moments = (basis @ self.values.reshape(samples, -1)).reshape(count, terms, -1, 2).swapaxes(1, 2)
        return np.asarray((np.linalg.solve(gram, moments) * moments).sum((2, 3)))
