"""Reading maps of logits: where each keypoint is, and how likely it is to be visible and there."""

import torch
from torch import Tensor

# As shares of the crop's side.
SMOOTHING = 0.045
REACH = 0.07  # about a tenth of the unpadded box


def presence_logits(maps: Tensor) -> Tensor:
    """(N, K) log-odds that each keypoint is visible: the level of its map, which a softmax ignores."""
    flat = maps.flatten(2)
    peak = flat.amax(-1, keepdim=True).detach()
    return (flat - peak).exp().mean(-1).log() + peak[..., 0]


def decode_softmax(maps: Tensor) -> tuple[Tensor, Tensor]:
    """(N, K, 2) positions in cells and (N, K) confidences, from (N, K, H, W) logits.

    No matrix product is used, because OpenVINO then keeps all of this in float32.
    """
    height, width = int(maps.shape[2]), int(maps.shape[3])
    side = max(height, width)
    columns = torch.arange(width, dtype=maps.dtype, device=maps.device)
    rows = torch.arange(height, dtype=maps.dtype, device=maps.device)
    mass = maps.flatten(2).softmax(-1).reshape_as(maps)
    x = mass.amax(2).argmax(-1, keepdim=True).to(maps.dtype)
    y = mass.amax(3).argmax(-1, keepdim=True).to(maps.dtype)

    # Mean shift climbs to the mode between cells, and is not pulled aside by a second mode.
    sharpness = -0.5 / max(SMOOTHING * side, 1.0) ** 2
    for _ in range(2):
        near = (
            mass
            * ((columns - x).pow(2) * sharpness).exp()[:, :, None]
            * ((rows - y).pow(2) * sharpness).exp()[..., None]
        )
        by_column, by_row = near.sum(2), near.sum(3)
        total = by_row.sum(-1, keepdim=True) + 1e-12
        x = (by_column * columns).sum(-1, keepdim=True) / total
        y = (by_row * rows).sum(-1, keepdim=True) / total

    reach = REACH * side + 0.5
    within = (reach - (columns - x).abs()).clamp(0, 1)[:, :, None] * (reach - (rows - y).abs()).clamp(0, 1)[..., None]
    return torch.cat([x, y], -1), (mass * within).sum((2, 3)).clamp(max=1) * presence_logits(maps).sigmoid()
