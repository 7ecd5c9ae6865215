"""Cutting crops on a PyTorch device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from alula.core.crops import Preprocessing, shrink_factor


def cut_crops(image: np.ndarray, transforms: np.ndarray, spec: Preprocessing, device: torch.device) -> Tensor:
    """(N, height, width, 3) crops of one image, as `core.crops.cut_crop` cuts them, but on a device."""
    pixels = torch.tensor(np.ascontiguousarray(image), device=device).permute(2, 0, 1)[None].float()
    factors = np.array([min(shrink_factor(transform, spec), *image.shape[:2]) for transform in transforms])
    crops = torch.empty(len(transforms), spec.height, spec.width, 3, device=device)
    for factor in set(factors.tolist()):
        rows = np.flatnonzero(factors == factor)
        source = F.avg_pool2d(pixels, factor) if factor > 1 else pixels
        # Both ends of a sampling grid run from -1 to 1 between the outer edges of their pixels.
        into = _from_unit(spec.width, spec.height)
        out_of = np.linalg.inv(_from_unit(source.shape[3] * factor, source.shape[2] * factor))
        theta = out_of[:2, :2] @ transforms[rows] @ into
        theta[..., 2] += out_of[:2, 2]
        grid = F.affine_grid(
            torch.tensor(theta, dtype=torch.float32, device=device), [len(rows), 3, spec.height, spec.width], False
        )
        sampled = F.grid_sample(source.expand(len(rows), -1, -1, -1), grid, align_corners=False)
        crops[slice(None) if len(rows) == len(crops) else rows] = sampled.permute(0, 2, 3, 1)
    return crops


def _from_unit(width: int, height: int) -> np.ndarray:
    return np.array([[width / 2, 0, (width - 1) / 2], [0, height / 2, (height - 1) / 2], [0, 0, 1]])
