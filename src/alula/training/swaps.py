"""Finding left/right swaps in labels, without a model: by how the animals of the most similar shape are labelled."""

import numpy as np

from alula.core.skeleton import Skeleton

_REFERENCES = 512  # a fixed number keeps the work linear
_NEIGHBOURS = 24
_FEWEST_VOTES = 8
_MAJORITY = 0.8  # of the neighbours that must contradict a label
_PREDICTABLE = 0.85  # share of a pair's labels that must agree with their neighbours for any to be doubted
_SHORTEST = 0.1  # of the animal's radius; nearer points have no direction to speak of
_BATCH = 2048


def likely_swaps(keypoints: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(N, P) whether most similar animals have a pair the other way round, or have only its other point.

    Shapes are compared by the midpoints of the pairs and the unpaired points, which a swap does not move. Where the
    same shape is seen from both sides, as with people from the front and the back, nothing is reported.
    """
    left, right = skeleton.pair_indices.T
    swapped = np.zeros((len(keypoints), len(left)), dtype=bool)
    points = keypoints @ [1, 1j]
    across = points[:, left] - points[:, right]
    sides = np.isfinite(points[:, left]).astype(int) - np.isfinite(points[:, right])
    filled = np.where(np.isnan(points), points[:, skeleton.flip_order], points)
    shapes = np.delete((filled + filled[:, skeleton.flip_order]) / 2, right, axis=1)
    rows = np.flatnonzero(np.isfinite(shapes).sum(1) >= 2)
    if len(rows) <= _FEWEST_VOTES or not len(left):
        return swapped
    shapes = shapes[rows] - np.nanmean(shapes[rows], axis=1, keepdims=True)
    radius = np.maximum(np.nanmax(np.abs(shapes), axis=1, keepdims=True), 1e-9)
    shapes, across = (shapes / radius).astype(np.complex64), np.nan_to_num(across[rows] / radius)
    sides, present = sides[rows], (sides[rows] != 0) | (across != 0)
    references = np.unique(np.linspace(0, len(rows) - 1, _REFERENCES).round().astype(int))
    dissent = np.empty((2, *across.shape))
    for batch in np.array_split(np.arange(len(rows)), len(rows) // _BATCH + 1):
        likeness, turns = _align(shapes[batch], shapes[references])
        likeness[batch[:, None] == references] = 0
        nearest = np.argpartition(-likeness, min(_NEIGHBOURS, len(references)) - 1, axis=1)[:, :_NEIGHBOURS]
        others, turns = references[nearest], np.take_along_axis(turns, nearest, 1)[..., None]
        alike = np.take_along_axis(likeness, nearest, 1)[..., None] > 0
        opposed = (across[others] * turns * across[batch, None].conj()).real < 0
        apart, one_sided = np.abs(across[batch, None]) > _SHORTEST, sides[batch, None] != 0
        dissent[0, batch] = _share(opposed, alike & apart & (across[others] != 0))
        dissent[1, batch] = _share(sides[others] * sides[batch, None] < 0, alike & one_sided & present[others])
    predictable = (dissent <= 0.5).sum(1) >= _PREDICTABLE * np.isfinite(dissent).sum(1)
    swapped[rows] = ((dissent >= _MAJORITY) & predictable[:, None]).any(0)
    return swapped


def _share(against: np.ndarray, voting: np.ndarray) -> np.ndarray:
    votes = voting.sum(1)
    return np.where(votes >= _FEWEST_VOTES, (against & voting).sum(1) / votes.clip(1), np.nan)


def _align(shapes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Procrustes fits on the points that both have: (N, R) likeness up to 1, and each reference's complex turn."""
    has, theirs = (np.isfinite(z).astype(np.float32) for z in (shapes, references.T))
    a, b = np.nan_to_num(shapes), np.nan_to_num(references.T).conj()
    count = (has @ theirs).clip(1)
    sum_a, sum_b = a @ theirs, has @ b
    covariance = a @ b - sum_a * sum_b / count
    spread_a = np.abs(a) ** 2 @ theirs - np.abs(sum_a) ** 2 / count
    spread_b = has @ np.abs(b) ** 2 - np.abs(sum_b) ** 2 / count
    likeness = np.abs(covariance) ** 2 / (spread_a * spread_b).clip(1e-6)
    return likeness * (count >= 0.75 * has.sum(1, keepdims=True)), covariance
