"""How far a detector's proposals are from the labelled boxes.

Each animal is taught to the cells that already propose it best, as in TOOD (Feng et al., 2021). A cell's score is
taught to be its box's overlap, so that the best box also scores highest.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from alula.nn.detector import STRIDES

_CELLS_PER_ANIMAL = 10
_SCORE_POWER, _OVERLAP_POWER = 0.5, 5
_BOX_WEIGHT = 4


def cell_centres(height: int, width: int) -> Tensor:
    """(cells, 2) x and y in pixels, in the order of the detector's proposals."""
    grids = [
        torch.cartesian_prod(torch.arange(height // stride), torch.arange(width // stride)).add(0.5) * stride
        for stride in STRIDES
    ]
    return torch.cat(grids).flip(1)


def detector_loss(proposals: Tensor, cells: Tensor, boxes: Tensor, wanted: Tensor, ignored: Tensor) -> Tensor:
    """Of (N, M, 4) `boxes`, the (N, M) `wanted` ones are animals, and the `ignored` ones neither those nor ground."""
    logits, centres, sizes = proposals[..., 0], proposals[..., 1:3], proposals[..., 3:]
    proposed = torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
    with torch.no_grad():
        # Even the smallest animal has a cell.
        reach = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1.5 * STRIDES[0])[:, :, None] / 2
        within = ((cells - (boxes[..., :2] + boxes[..., 2:])[:, :, None] / 2).abs() < reach).all(-1)
        overlap = _overlaps(boxes[:, :, None], proposed[:, None])[0]
        fitness = logits.sigmoid()[:, None] ** _SCORE_POWER * (overlap + 1e-3) ** _OVERLAP_POWER
        fitness = fitness * (within & wanted[..., None])
        taken = (fitness >= fitness.topk(_CELLS_PER_ANIMAL).values[..., -1:]) & (fitness > 0)
        owner = (overlap * taken + taken).argmax(1)
        taken = taken & (owner[:, None] == torch.arange(boxes.shape[1], device=boxes.device)[:, None])
        fitness = fitness * taken
        best = (overlap * taken).amax(-1, keepdim=True).clamp(min=0.05)
        scores = (best * fitness / fitness.amax(-1, keepdim=True).clamp(min=1e-30)).amax(1)
        counted = taken.any(1) | ~(within & ignored[..., None]).any(1)
    iou, spare = _overlaps(boxes.gather(1, owner[..., None].expand(-1, -1, 4)), proposed)
    score_loss = F.binary_cross_entropy_with_logits(logits, scores, reduction="none") * counted
    return (score_loss + _BOX_WEIGHT * (1 - iou + spare) * scores).sum() / scores.sum().clamp(min=1)


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the share of the box around both that neither covers, which draws distant boxes together."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    (low, high), (other_low, other_high) = first.chunk(2, -1), second.chunk(2, -1)
    shared = area(torch.maximum(low, other_low), torch.minimum(high, other_high))
    union = area(low, high) + area(other_low, other_high) - shared + 1e-6
    return shared / union, 1 - union / (area(torch.minimum(low, other_low), torch.maximum(high, other_high)) + 1e-6)
