"""Small layers that several networks share."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn


def conv_bn(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
    activation: type[nn.Module] | None = None,
) -> nn.Sequential:
    """A padded convolution without bias, batch normalisation and, if given, an activation."""
    layers = nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)
    )
    return layers.append(activation()) if activation else layers


def enlarge(x: Tensor, like: Tensor, mode: str = "nearest") -> Tensor:
    """Resize to another map's size. A fixed factor would fail where halving has rounded, as at 328 pixels."""
    return F.interpolate(x, size=like.shape[-2:], mode=mode)


def split_axis(x: Tensor, axis: int, sizes: Sequence[int]) -> Tensor:
    """`Tensor.unflatten` for any axis but the first. That method would fix the batch size in a traced graph."""
    shape = [int(size) for size in (*x.shape[1:axis], *sizes, *x.shape[axis + 1 :])]
    return x.reshape(-1, *shape)


def split_heads(qkv: Tensor, heads: int) -> list[Tensor]:
    """(N, L, 3C) tokens to an attention's query, key and value, each (N, heads, L, C / heads)."""
    width = int(qkv.shape[2]) // 3
    return [split_axis(part, 2, (heads, width // heads)).transpose(1, 2) for part in qkv.split(width, 2)]


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each pixel of an (N, C, H, W) map."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-6)

    def forward(self, x: Tensor) -> Tensor:
        # OpenVINO makes nothing of this transposition, but would really carry out a permutation of four axes.
        tokens = super().forward(x.flatten(2).transpose(1, 2))
        return split_axis(tokens, 1, x.shape[2:]).permute(0, 3, 1, 2)
