"""Random changes to where a crop is cut: zoom, shift, turn, mirror and half-body."""

import numpy as np

from alula.core.boxes import box_centres, box_sizes, boxes_around, boxes_from
from alula.core.crops import Preprocessing, crop_transforms
from alula.training.recipe import Augmentation

_BACKGROUND_SIDES = (0.06, 1.0)  # of the image's shorter side
_SMALLEST_BACKGROUND = 16  # pixels
_BACKGROUND_TRIES = 24


def random_transforms(
    boxes: np.ndarray, spec: Preprocessing, settings: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2, 3) crop transforms, and (N,) which of them mirror."""
    count, sizes = len(boxes), box_sizes(boxes)
    shift = settings.shift * _bounded_normal(rng, count, 2) * (rng.random((count, 1)) < settings.shift_chance)
    scale = np.interp(_bounded_normal(rng, count, 1), [-1, 0, 1], [settings.scale[0], 1, settings.scale[1]])
    angles = (
        np.radians(settings.rotation) * _bounded_normal(rng, count) * (rng.random(count) < settings.rotation_chance)
    )
    angles = np.where(rng.random(count) < (settings.spin or 0), rng.uniform(-np.pi, np.pi, count), angles)
    transforms = crop_transforms(boxes_from(box_centres(boxes) + shift * sizes, sizes * scale), spec, angles)
    mirrored = (rng.random(count) < 0.5) & bool(settings.flip)
    transforms[mirrored, :, 2] += transforms[mirrored, :, 0] * (spec.width - 1)
    transforms[mirrored, :, 0] *= -1
    return transforms, mirrored


def half_body_boxes(
    boxes: np.ndarray, keypoints: np.ndarray, upper: np.ndarray, chance: float, rng: np.random.Generator
) -> np.ndarray:
    """Replace some boxes by one around the `upper` (K,) keypoints or the others, as MMPose does."""
    labelled = np.isfinite(keypoints).all(-1)
    has_upper, has_lower = (labelled & upper).sum(1) >= 2, (labelled & ~upper).sum(1) >= 3
    chosen = (rng.random(len(boxes)) < chance) & (labelled.sum(1) >= 9) & (has_upper | has_lower)
    take_upper = has_upper & (~has_lower | (rng.random(len(boxes)) < 0.7))
    half = np.where((upper == take_upper[:, None])[..., None], keypoints, np.nan)[chosen]
    boxes = boxes.copy()
    boxes[chosen] = boxes_from(np.nanmean(half, axis=1), 1.5 * box_sizes(boxes_around(half)))
    return boxes


def background_box(image: np.ndarray, animals: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A square that touches none of the (N, 4) boxes, if one is found. Plain ground has little to teach, so of a few
    squares it is the one whose middle stands out most, as an animal's does."""
    size = np.array(image.shape[1::-1])
    side = int(size.min() * np.exp(rng.uniform(*np.log(_BACKGROUND_SIDES))))
    # Some reach past the image, lest a black edge become a sign of an animal.
    corners = rng.uniform(-0.2 * side, size - 0.8 * side, (_BACKGROUND_TRIES, 2)).astype(int)
    free = corners[((corners[:, None] >= animals[:, 2:]) | (corners[:, None] + side <= animals[:, :2])).any(-1).all(-1)]
    if side < _SMALLEST_BACKGROUND or not len(free):
        return None
    x, y = (free[:, None] + np.linspace(0, side - 1, 8)[:, None]).clip(0, size - 1).astype(int).transpose(2, 0, 1)
    samples = image[y[:, :, None], x[:, None]]
    best = free[np.abs(samples[:, 2:6, 2:6].mean((1, 2)) - samples.mean((1, 2))).sum(-1).argmax()]
    return np.concatenate([best, best + side]).astype(float)


def _bounded_normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    values = rng.standard_normal(shape)
    while (outside := np.abs(values) > 1).any():
        values[outside] = rng.standard_normal(outside.sum())
    return values
