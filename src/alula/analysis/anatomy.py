"""Which keypoints make up which part of an animal, and how large one animal is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alula.analysis.motion import centroid, lengths
from alula.core.boxes import box_sizes
from alula.core.errors import AlulaError
from alula.core.skeleton import Skeleton
from alula.core.statistics import extent_of_known, mean_of_known, spread_evenly

_HEAD = r"bill|beak|mouth|eye|(^|[\W_]|left|right)ear|crown|head|nose|snout|nape|throat|neck"
_LIMB = r"leg|shin|foot|feet|toe|knee|ankle|paw|tars|elbow|wrist|hand"
_UNDERSIDE = r"leg|shin|foot|feet|toe|knee|ankle|paw|tars|belly|breast"

_EDGE = 0.1  # of the animal's size: an end this near the picture's edge may stand for one that lies beyond it
_LEAST_OF_BOX = 0.25  # of its box's longer side, which a body exceeds even between long wings
_LEAST_OF_KEYPOINTS = 0.4  # of the extent of its keypoints without the wings, which a body exceeds even on long legs
_FEWEST_FRAMES = 5  # for a body length, unless they are half of the track
_UNDERSIDE_DROP = 0.03  # body lengths below the trunk's middle, in three frames out of four


@dataclass(frozen=True)
class Anatomy:
    """(K,) masks of a skeleton's parts, from its roles and its keypoints' names."""

    skeleton: Skeleton
    body: np.ndarray  # all but the wings
    head: np.ndarray
    face: np.ndarray  # the front and the eyes
    trunk: np.ndarray  # without head, tail, limbs and wings. There may be none
    tail: np.ndarray
    underside: np.ndarray
    wings: np.ndarray
    wingtips: np.ndarray  # or, without any, all of the wings
    end_pairs: list[tuple[int, int]]  # a front and a tail, the best first
    is_bird: bool
    can_glide: bool  # an insect holds its wings out while it walks

    @classmethod
    def of(cls, skeleton: Skeleton) -> "Anatomy":
        def named(pattern: str) -> np.ndarray:
            return np.array([bool(re.search(pattern, name, re.IGNORECASE)) for name in skeleton.names])

        def among(*groups: np.ndarray) -> np.ndarray:
            return np.isin(np.arange(len(skeleton)), np.concatenate(groups))

        wings, front, rear = skeleton.wing_mask, skeleton.role("front"), skeleton.role("tail")
        head = (named(_HEAD) | among(front, skeleton.role("eyes"), skeleton.role("ears"))) & ~wings
        tail, tips = (named("tail") | among(rear)) & ~wings, wings & named("tip|wrist")
        trunk = ~(head | tail | wings | named(_LIMB))
        return cls(
            skeleton,
            body=np.ones_like(wings) if wings.all() else ~wings,
            head=head,
            face=among(front, skeleton.role("eyes")),
            trunk=trunk,
            tail=tail,
            underside=named(_UNDERSIDE),
            wings=wings,
            wingtips=tips if tips.any() else wings,
            end_pairs=[(a, b) for b in rear.tolist() for a in front.tolist()],
            is_bird=skeleton.category == "bird" or bool(named("bill|beak").any()),
            can_glide=bool(wings.any() and not named("thorax|abdomen").any()),
        )

    def middle(self, points: np.ndarray) -> np.ndarray:
        """(T, D) the middle of the trunk, or else of head and tail. A mean of all points would lean to the head."""
        between = (centroid(points[:, self.head]) + centroid(points[:, self.tail])) / 2
        return centroid(points[:, self.trunk]) if self.trunk.any() else between


@dataclass(frozen=True)
class Build:
    """What holds for one animal throughout its track. Lengths are NaN where they could not be measured."""

    ends: tuple[int, int] | None  # the keypoints that `length` lies between
    length: float
    coverage: float  # the share of frames that gave a length
    size: float  # what thresholds scale with: the whole body's length, or else the longer side of its box
    is_upright: bool  # whether its underside is below it in the picture


def keypoint_indices(skeleton: Skeleton, names: Sequence[str], count: int) -> list[int]:
    """The positions of exactly `count` different keypoints that a user named."""
    found: list[int] = skeleton.indices(names).tolist()
    if len(set(found)) != count or len(found) != count or -1 in found:
        raise AlulaError(f"{', '.join(names)}: expected {count} different keypoints among {', '.join(skeleton.names)}")
    return found


def measure_build(
    points: np.ndarray, boxes: np.ndarray, to_edge: np.ndarray, anatomy: Anatomy, between: tuple[int, int] | None = None
) -> Build:
    """One animal's body length, from the frames that show all of its body.

    Args:
        points: (T, K, 2 or 3), NaN where not seen.
        boxes: (T, 4), NaN without one.
        to_edge: (T, K) how far inside the picture each point lies.
        anatomy: The skeleton's parts.
        between: The ends to measure between, in place of the front and the tail.
    """
    box_side, extent = box_sizes(boxes).max(1), extent_of_known(points[:, anatomy.body])
    whole = np.fmax(box_side, extent)
    inside = np.where((to_edge > _EDGE * np.nan_to_num(whole)[:, None])[..., None], points, np.nan)
    shortest = np.fmax(_LEAST_OF_BOX * box_side, _LEAST_OF_KEYPOINTS * extent)
    # Most pictures show the body foreshortened, unlike points in 3D.
    percentile = 90 if points.shape[-1] == 2 else 50

    def measured(pairs: Sequence[tuple[int, int]], least: np.ndarray) -> tuple[tuple[int, int] | None, float, float]:
        for first, second in pairs:
            apart = lengths(inside[:, first] - inside[:, second])
            seen = apart > 0
            if (seen & ~(apart < least)).sum() >= min(_FEWEST_FRAMES, len(points) / 2):
                length = float(np.percentile(apart[seen], percentile))
                if not length < np.median(least[seen]):
                    return (first, second), length, float(seen.mean())
        return None, np.nan, 0.0

    ends, length, coverage = measured(anatomy.end_pairs or _farthest_apart(points, anatomy.body), shortest)
    sizes = np.where(box_side > 0, box_side, extent)
    size = length if ends or not (sizes > 0).any() else float(np.median(sizes[sizes > 0]))
    if between:
        ends, length, coverage = measured([between], np.zeros(len(points)))
    return Build(ends, length, coverage, size, _is_upright(points, anatomy, size))


def _farthest_apart(points: np.ndarray, body: np.ndarray) -> list[tuple[int, int]]:
    sample = points[:: len(points) // 50 + 1, body]
    apart = np.nan_to_num(mean_of_known(lengths(sample[:, :, None] - sample[:, None]), 0))
    first, second = np.flatnonzero(body)[list(np.unravel_index(apart.argmax(), apart.shape))].tolist()
    return [(first, second)] if apart.any() else []


def _is_upright(points: np.ndarray, anatomy: Anatomy, size: float) -> bool:
    if points.shape[-1] == 3 or not (anatomy.is_bird or anatomy.skeleton.category == "person"):
        return False
    sample = spread_evenly(points, 500)
    back = anatomy.trunk & ~anatomy.underside
    upper = centroid(sample[:, back]) if back.any() else anatomy.middle(sample)
    drop = centroid(sample[:, anatomy.underside])[:, 1] - upper[:, 1]
    known = np.isfinite(drop)
    # From above, the underside is hardly ever seen.
    return bool(known.mean() >= 0.1 and (drop[known] > _UNDERSIDE_DROP * size).mean() >= 0.75)
