"""Every posture of a prior from every side, and how well each explains some 2D keypoints.

A hypothesis is one posture seen from one direction. Under it the keypoints are Gaussian, and the map from the image
onto the posture (a shift, and a complex factor for roll and zoom) is linear. So one Cholesky factorisation gives both
the hypothesis's evidence and its 3D shape. All hypotheses are screened as rigid shapes; the best get their modes.
"""

from dataclasses import dataclass

import numpy as np

from alula.lifting.arrays import batches
from alula.lifting.prior import Prior, mirror

DIRECTIONS = 100
KEPT, KEPT_A_POSTURE = 32, 2  # hypotheses; the second counts for priors of many postures, which crowd the first
TILTED_CAMERAS = 0.1  # the share of pictures whose top says nothing about the animal's
_SCREENED = 128  # pairs of a pose and a posture at once


@dataclass
class Fits:
    """The best T hypotheses for each of N poses."""

    score: np.ndarray  # (N, T) log probability, up to a constant for each pose
    misfit: np.ndarray  # (N, T) squared error for each degree of freedom; about 1 for poses like the prior's
    posture: np.ndarray  # (N, T); from C on they are mirror images
    rotation: np.ndarray  # (N, T, 3, 3) from body to camera
    scale: np.ndarray  # (N, T) from the prior's units to those of the points
    shapes: np.ndarray  # (N, T, K, 3) in the camera's frame and the units of the points


class Views:
    """The tables of one prior."""

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self.cameras = _cameras(DIRECTIONS)
        shapes = np.concatenate([prior.modes, prior.means[:, None]], axis=1).astype(np.float32)
        shapes = np.concatenate([shapes, mirror(shapes, prior.flip)])
        seen = self.cameras[None, :, None] @ shapes.swapaxes(-1, -2)[:, None]
        # (2C, V, rows, 3, K): what can be added to a posture, and last the posture itself.
        self.rows = np.concatenate([_camera_modes(seen[:, :, -1]), seen], axis=2)
        self.variance = np.concatenate([prior.noise, prior.noise[:, prior.flip]]).astype(np.float32) ** 2
        self.up = np.einsum("vij,cj->cvi", self.cameras, np.concatenate([prior.up, prior.up * [-1, 1, 1]]))
        self.up = self.up.astype(np.float32)
        self.log_weights = np.log(np.tile(prior.weights, 2), dtype=np.float32)

        # The screen lets a posture shift and tilt, and takes all its modes for independent noise.
        self.screen_variance = self.variance + (shapes[:, :-1] ** 2).sum(1).mean(-1)
        self.screen_rows = self.rows[:, :, [0, 1, 2, 3, -1], :2].transpose(0, 2, 1, 3, 4).copy()
        x, y = self.screen_rows[..., 0, :], self.screen_rows[..., 1, :]
        self.screen_products = x[:, :, None] * x[:, None] + y[:, :, None] * y[:, None]

    def fit(self, points: np.ndarray, doubt: np.ndarray, rng: np.random.Generator | None = None) -> Fits:
        """Fit (N, K, 2) points of radius about one, each with an extra variance `doubt` that is infinite if missing.

        The shapes are posterior means, or samples if `rng` is given.
        """
        points, doubt = np.nan_to_num(points).astype(np.float32).swapaxes(1, 2), doubt.astype(np.float32)
        data = np.stack([points, np.stack([-points[:, 1], points[:, 0]], axis=1)], axis=1)  # and a quarter turn
        best = np.concatenate([self._best(data[rows], doubt[rows]) for rows in batches(len(data), _SCREENED)])
        posture, view = np.divmod(best, DIRECTIONS)
        parts = [
            self._solve(posture[rows], view[rows], data[rows], doubt[rows], rng) for rows in batches(len(data), 16)
        ]
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))

    def _best(self, data: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """(N, T) the hypotheses that pass the screen."""
        # With few poses, several postures go at once, or NumPy's overhead would be most of the time.
        groups = batches(len(self.rows), max(_SCREENED // len(data), 1))
        scores = np.concatenate([self._screen(postures, data, doubt) for postures in groups]).reshape(-1, len(data))
        kept = max(KEPT, KEPT_A_POSTURE * len(self.prior.means))
        return np.argpartition(-scores.T, kept, axis=1)[:, :kept]

    def _screen(self, postures: slice, data: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """(C, V, N) approximate scores of some postures."""
        weights = 1 / (self.screen_variance[postures, None] + doubt)
        rows, count = self.screen_rows[postures], len(data)
        group, size = rows.shape[:2]
        weighted = (data * weights[:, :, None, None]).reshape(group, count, 2, -1)
        gram = np.empty((group, size + 2, size + 2, DIRECTIONS, count), np.float32)

        def fill(row: int, left: np.ndarray, right: np.ndarray) -> None:
            out = gram[:, row, : left.shape[1]].reshape(group, -1, count)
            np.matmul(left.reshape(*out.shape[:2], -1), right.swapaxes(1, 2), out=out)

        for row in range(size):
            fill(row, self.screen_products[postures, row, : row + 1], weights)
        for turn in (0, 1):
            fill(size + turn, rows, weighted[:, :, turn])
        gram = np.moveaxis(gram, 0, 2)
        gram[-2, -2] = gram[-1, -1] = (weighted[:, :, 0] * data[:, 0].reshape(count, -1)).sum(-1)[:, None]
        gram[-1, -2] = 0
        score, _, factor = _evidence(gram, weights[:, None])
        return score + self.log_weights[postures, None, None] + _upright(self.up[postures, :, None], factor)

    def _solve(
        self,
        posture: np.ndarray,
        view: np.ndarray,
        data: np.ndarray,
        doubt: np.ndarray,
        rng: np.random.Generator | None,
    ) -> tuple[np.ndarray, ...]:
        """The fields of `Fits` for (N, T) hypotheses."""
        rows = self.rows[posture, view]
        weights = 1 / (self.variance[posture] + doubt[:, None])
        design = np.concatenate([rows[:, :, :, :2], data[:, None].repeat(view.shape[1], axis=1)], axis=2)
        design = design.reshape(*design.shape[:3], -1)
        weighted = design * np.tile(weights, 2)[:, :, None]
        gram = (weighted @ design.swapaxes(-1, -2)).transpose(2, 3, 0, 1).copy()
        score, misfit, (a, b) = _evidence(gram, weights)
        score += self.log_weights[posture] + _upright(self.up[posture, view], (a, b))

        amounts = a * gram[-2, :-3] + b * gram[-1, :-3] - gram[-3, :-3]
        if rng is not None:
            amounts += rng.standard_normal(amounts.shape, np.float32)
        for row in reversed(range(len(amounts))):
            amounts[row] /= gram[row, row]
            amounts[:row] -= gram[row, :row] * amounts[row]
        amounts = np.concatenate([amounts, np.ones_like(amounts[:1])]).transpose(1, 2, 0)
        shapes = (amounts[:, :, None].copy() @ rows.reshape(*rows.shape[:3], -1)).reshape(*posture.shape, 3, -1)

        scale = 1 / np.hypot(a, b)
        cos, sin, zero = a * scale, b * scale, np.zeros_like(a)
        roll = np.stack([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1], -1).reshape(*a.shape, 3, 3)
        shapes = (roll @ shapes).swapaxes(-1, -2) * scale[..., None, None]
        return score, misfit, posture, roll @ self.cameras[view], scale, shapes


def _evidence(gram: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Log evidence, misfit and the factor a + ib that takes the points onto the posture.

    `gram` is (R, R, ...), over the modes, the mean, the points and the turned points. Only its lower triangle is read,
    and its mode columns become their Cholesky factor. With the batch last, this is several times faster than LAPACK.
    """
    modes = len(gram) - 3
    pivots = np.arange(modes)
    gram[pivots, pivots] += 1
    for column in range(modes + 3):
        done = min(column, modes)
        gram[column:, column] -= np.einsum("ik...,k...->i...", gram[column:, :done], gram[column, :done])
        if column < modes:
            gram[column:, column] /= np.sqrt(np.maximum(gram[column, column], 1))
    mean, p, q = gram[-3, -3], gram[-2, -3], gram[-1, -3]
    aa, ab, bb = gram[-2, -2] + 0.1, gram[-1, -2], gram[-1, -1] + 0.1

    # Zooming by |a + ib| stretches the density of each coordinate, which keeps the points from shrinking to nothing.
    present = weights > 0
    freedom = (2 * present.sum(-1) - 4).astype(np.float32)
    a, b = bb * p - ab * q + 1e-6, aa * q - ab * p
    length = np.sqrt(a * a + b * b)
    a, b = a / length, b / length
    square, linear = np.maximum(aa * a * a + 2 * ab * a * b + bb * b * b, 0.1), p * a + q * b
    zoom = (linear + np.sqrt(linear * linear + 4 * square * freedom)) / (2 * square)
    error = mean + zoom * (zoom * square - 2 * linear)
    volume = np.log(gram[pivots, pivots]).sum(0) + np.log(np.maximum(aa * bb - ab * ab, 0.01)) / 2
    score = freedom * np.log(zoom) - error / 2 - volume + np.log(np.where(present, weights, 1)).sum(-1)
    return score, error / freedom, (a * zoom, b * zoom)


def _upright(up: np.ndarray, factor: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Log density of the camera's roll and pitch: von Mises-Fisher about `up`, plus a uniform share."""
    a, b = factor
    sureness = np.linalg.norm(up, axis=-1) + 1e-3
    agreement = (up[..., 0] * b - up[..., 1] * a) / np.sqrt(a * a + b * b)
    peak = (1 - TILTED_CAMERAS) * 2 * sureness / -np.expm1(-2 * sureness)
    return np.log(peak * np.exp(agreement - sureness) + TILTED_CAMERAS)


def _cameras(count: int) -> np.ndarray:
    """(V, 3, 3) rotations whose lines of sight cover the sphere evenly."""
    height = 1 - (2 * np.arange(count) + 1) / count
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    right = np.stack([np.sin(turn), -np.cos(turn), 0 * turn], -1)
    away = np.stack([np.cos(turn), np.sin(turn), 0 * turn], -1) * np.sqrt(1 - height**2)[:, None]
    away[:, 2] = height
    return np.stack([right, np.cross(away, right), away], axis=1).astype(np.float32)


def _camera_modes(means: np.ndarray) -> np.ndarray:
    """(..., 4, 3, K) free shifts along x and y, and the tilts that reach from one direction to its neighbours."""
    tilt = 0.5 * np.sqrt(4 * np.pi / DIRECTIONS)
    modes = np.zeros((*means.shape[:-2], 4, *means.shape[-2:]), np.float32)
    for axis in (0, 1):
        modes[..., axis, axis, :] = 3
        modes[..., 2 + axis, axis, :] = tilt * means[..., 2, :]
        modes[..., 2 + axis, 2, :] = -tilt * means[..., axis, :]
    return modes
