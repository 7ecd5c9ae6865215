"""The frequency at which some points swing, by least squares on their own sample times."""

from dataclasses import dataclass

import numpy as np

FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class Rhythm:
    frequency: float  # Hz
    swing: np.ndarray  # (P,) each point's root mean square motion in that rhythm
    # The rest are weighted means over the points.
    explained: float  # the share of the motion, less its drift, that the rhythm accounts for
    samples: float
    outliers: float  # samples left out
    clarity: float  # minus the logarithm of the chance that white noise fits as well


class Swings:
    """(T, P, 2) points at T increasing times, with NaN where unseen. Motion under `floor` counts as noise."""

    def __init__(self, times: np.ndarray, points: np.ndarray, floor: float, offered: np.ndarray | None = None) -> None:
        self.times, self.span, self.floor = times - times.mean(), float(times[-1] - times[0]), floor
        seen = np.isfinite(points[..., 0])
        self.seen = (seen & (seen.sum(0) >= FEWEST_SAMPLES)).astype(float)
        self.counts = self.seen.sum(0)
        self.outliers = 0 * self.counts if offered is None else offered - self.counts
        values = np.nan_to_num(points) * self.seen[..., None]
        self.values = values - self.seen[..., None] * values.sum(0) / np.maximum(self.counts, 1)[:, None]
        self.trend = (self.times / self.span) ** np.arange(3)[:, None]
        self.drift = self._solve(self.trend[None])[1][0]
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
        # Each point has a say by how clearly it shows the rhythm: little for one that the model keeps losing.
        clarity = -np.log1p(-gain / self.total) * free / 2
        measures = [gain / self.total, self.counts, self.outliers, clarity]
        return Rhythm(frequency, np.sqrt(gain / self.counts.clip(1)), *np.average(measures, 1, clarity**3 + 1e-12))

    def without_outliers(self, low: float, high: float) -> "Swings":
        """Less the samples that lie far from the strongest rhythm between `low` and `high`."""
        basis = self._basis(self.strongest(low, high) * np.array([[1, 2]]))
        path = np.einsum("mt,pmd->tpd", basis[0], self._solve(basis)[0][0])
        misses = np.where(self.seen, np.linalg.norm(self.values - path, axis=-1), np.inf)
        usual = np.take_along_axis(np.sort(misses, axis=0), self.counts.astype(int)[None] // 2, axis=0)
        kept = misses < np.maximum(3.5 * usual, 2 * self.floor)
        return Swings(self.times, np.where(kept[..., None], self.values, np.nan), self.floor, self.counts)

    def _gain(self, frequencies: np.ndarray) -> np.ndarray:
        """(F, P) the sum of squares that each row of (F, H) frequencies explains beyond the drift."""
        return np.clip(self._solve(self._basis(frequencies))[1] - self.drift, 0, self.motion)

    def _basis(self, frequencies: np.ndarray) -> np.ndarray:
        phase = 2 * np.pi * frequencies[..., None] * self.times
        trend = np.broadcast_to(self.trend, (len(phase), *self.trend.shape))
        return np.concatenate([trend, np.cos(phase), np.sin(phase)], axis=1)

    def _solve(self, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each (F, M, T) basis, the (F, P, M, 2) coefficients and the (F, P) sum of squares that they explain."""
        count, terms, samples = basis.shape
        products = (basis[:, :, None] * basis[:, None]).reshape(-1, samples) @ self.seen
        gram = products.reshape(count, terms, terms, -1).transpose(0, 3, 1, 2) + 1e-6 * np.eye(terms)
        moments = (basis @ self.values.reshape(samples, -1)).reshape(count, terms, -1, 2).swapaxes(1, 2)
        coefficients = np.linalg.solve(gram, moments)
        return coefficients, (coefficients * moments).sum((2, 3))
