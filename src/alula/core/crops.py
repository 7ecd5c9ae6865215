"""The invertible map between an image and a network's input. Pixel centres lie on whole numbers in both."""

from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from alula.core.boxes import box_centres, box_sizes
from alula.core.peer_crops import peer_transform


class Preprocessing(BaseModel):
    """How a box becomes a network's input."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(default=256, ge=16, le=2048)
    height: int = Field(default=256, ge=16, le=2048)
    padding: float = Field(default=1.25, gt=0)
    # "centre" is symmetric under a flip. The others repeat MMPose's classic and unbiased (UDP) warps.
    alignment: Literal["centre", "mmpose", "udp"] = "centre"
    antialias: bool = True
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


def crop_transforms(boxes: np.ndarray, spec: Preprocessing, angles: np.ndarray | None = None) -> np.ndarray:
    """(N, 2, 3) affine maps from crop pixels to image pixels, for padded boxes grown to the crop's shape."""
    if spec.alignment != "centre" and angles is None:
        maps = [peer_transform(box, spec.width, spec.height, spec.padding, spec.alignment == "udp") for box in boxes]
        return np.reshape(maps, (-1, 2, 3))
    size = np.array([spec.width, spec.height], dtype=float)
    step = (np.maximum(box_sizes(boxes), 1) * spec.padding / size).max(-1, keepdims=True)
    steps = step * (size / (size - 1) if spec.alignment == "udp" else np.ones(2))
    linear = steps[:, None, :] * np.eye(2)
    if angles is not None:
        cos, sin = np.cos(angles), np.sin(angles)
        linear = np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2) @ linear
    middle = size / 2 if spec.alignment == "mmpose" else (size - 1) / 2
    return np.concatenate([linear, (box_centres(boxes) - linear @ middle)[..., None]], axis=-1)


def to_image(points: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """(N, K, 2) crop pixels to image pixels."""
    return points @ transforms[:, :, :2].swapaxes(1, 2) + transforms[:, None, :, 2]


def to_crop(points: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """(N, K, 2) image pixels to crop pixels."""
    return (points - transforms[:, None, :, 2]) @ np.linalg.inv(transforms[:, :, :2]).swapaxes(1, 2)


def cut_crop(image: np.ndarray, transform: np.ndarray, spec: Preprocessing) -> np.ndarray:
    """One (height, width, 3) crop. What lies outside the image is black."""
    if (factor := shrink_factor(transform, spec)) > 1:
        image, transform = _shrink(image, transform, spec, factor)
    return cv2.warpAffine(image, transform, (spec.width, spec.height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def shrink_factor(transform: np.ndarray, spec: Preprocessing) -> int:
    """The side of the blocks of image pixels to average before warping."""
    (a, b, _), (c, d, _) = transform.tolist()
    return max(int(abs(a * d - b * c) ** 0.5), 1) if spec.antialias else 1


def _shrink(
    image: np.ndarray, transform: np.ndarray, spec: Preprocessing, factor: int
) -> tuple[np.ndarray, np.ndarray]:
    """Average the region under a crop in blocks, since a bilinear warp alone would skip most of its pixels."""
    corners = transform @ [[0, spec.width, 0, spec.width], [0, 0, spec.height, spec.height], [1, 1, 1, 1]]
    limit = image.shape[1::-1]
    low = np.clip(corners.min(1) - factor, 0, limit).astype(int)
    blocks = (np.clip(corners.max(1) + 2 * factor, 0, limit).astype(int) - low) // factor
    if blocks.min() < 1:
        return image, transform
    high = low + blocks * factor
    small = cv2.resize(image[low[1] : high[1], low[0] : high[0]], blocks.tolist(), interpolation=cv2.INTER_AREA)
    moved = transform.copy()
    moved[:, 2] -= low + (factor - 1) / 2
    return small, moved / factor


def cell_geometry(spec: Preprocessing, columns: int, rows: int) -> tuple[list[float], list[float]]:
    """The x and y `stride` and `offset` for which a heatmap cell lies at crop pixel `cell * stride + offset`."""
    shrink = spec.alignment == "udp"
    stride = [(spec.width - shrink) / (columns - shrink), (spec.height - shrink) / (rows - shrink)]
    return stride, [(step - 1) / 2 if spec.alignment == "centre" else 0.0 for step in stride]
