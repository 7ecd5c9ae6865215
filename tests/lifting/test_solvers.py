"""Both solvers against SciPy."""

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import multivariate_normal

from alula import load_skeleton
from alula.lifting import lift
from alula.lifting.arrays import normalise
from alula.lifting.paper import Energy
from alula.lifting.prior import Prior
from alula.lifting.views import Views

KINGDOM = load_skeleton("animal-kingdom")
RATIOS = np.array([0.8, 1, 0.5, 0.5, 0.3, 0.3, 0.7, 0.7, 0.8, 0.8, 0.25, 0.25, 0.5, 0.5, 0.4, 0.4, 0.15, 0.15, 0.25])
RATIOS = np.append(RATIOS, [0.1] * 3)


def residuals(flat, keypoints):
    """Eq. 5 to 9 as printed, with the authors' base length."""
    xyz = flat.reshape(23, 3)
    base = max(np.linalg.norm(keypoints[13] - keypoints[20]), np.linalg.norm(keypoints[13] - keypoints[0]))
    first, second = KINGDOM.edge_indices.T
    reach = np.linalg.norm(xyz[KINGDOM.pair_indices] - xyz[13], axis=-1)
    bones = np.linalg.norm(xyz[first] - xyz[second], axis=-1) - RATIOS * base
    terms = [(20, (xyz[:, :2] - keypoints).ravel()), (2, bones), (5, reach[:, 0] - reach[:, 1]), (0.5, xyz[:, 2])]
    return np.concatenate([weight**0.5 * term for weight, term in terms])


def test_paper_reaches_scipys_energy(stage):
    keypoints = stage.film(stage.birds(10, "animal-kingdom"))[..., :2]
    energy = Energy(KINGDOM, KINGDOM.edge_indices, RATIOS)
    solved, starts = energy.minimise(keypoints, np.ones((10, 23), bool)), energy.start(keypoints)[0]
    for points, xyz, start in zip(keypoints, solved, starts, strict=True):
        theirs = least_squares(residuals, start.ravel(), method="lm", args=(points,)).cost
        assert (residuals(xyz, points) ** 2).sum() / 2 < 1.005 * theirs
    lifted = lift(keypoints, KINGDOM, method="paper")
    np.testing.assert_allclose(lifted, solved - solved[:, 13:14] * [0, 0, 1], atol=0.5)


def test_paper_needs_neither_prior_nor_edges(stage):
    keypoints = stage.film(stage.dogs(30))[..., :2]
    keypoints[:, 0] = np.nan
    xyz = lift(keypoints, stage.dog, method="paper")
    assert np.isnan(xyz[:, 0]).all()
    np.testing.assert_allclose(xyz[:, 1:, :2], keypoints[:, 1:], atol=25)
    assert xyz[:, 1:, 2].std() > 5


def test_hypotheses_are_gaussian_conditionals(stage):
    views = Views(Prior.from_dict(load_skeleton("cub").prior, "cub"))
    points = normalise(stage.film(stage.birds(1, "cub"))[..., :2])[0]
    doubt = np.where(np.arange(15) % 5, 0.003, np.inf)
    fits, seen = views.fit(points, doubt[None]), np.isfinite(doubt)
    for index in range(8):
        posture, rotation, scale = fits.posture[0, index], fits.rotation[0, index], fits.scale[0, index]
        view = (views.cameras[:, 2] @ rotation[2]).argmax()
        rows = scale * (rotation @ views.cameras[view].T @ views.rows[posture, view]).astype(float)
        modes, mean = rows[:-1, :2, seen].reshape(len(rows) - 1, -1), rows[-1, :2, seen].T.ravel()
        covariance = modes.T @ modes + scale**2 * np.diag(np.tile((views.variance[posture] + doubt)[seen], 2))
        offset = points[0, seen].T.ravel() - mean
        depths = rows[-1, 2] + rows[:-1, 2].T @ modes @ np.linalg.solve(covariance, offset)
        np.testing.assert_allclose(fits.shapes[0, index, :, 2], depths, atol=2e-3)
        density = multivariate_normal(cov=covariance)
        squared_error = 2 * (density.logpdf(0 * offset) - density.logpdf(offset))
        np.testing.assert_allclose(fits.misfit[0, index] * (2 * seen.sum() - 4), squared_error, atol=0.3)
