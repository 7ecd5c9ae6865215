"""HRFormer: HRNet's layout, with window attention in its branches."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alula.nn.hrnet import Exchange, HRNet
from alula.nn.layers import conv_bn, split_heads
from alula.nn.vit import BranchScale

_WINDOW = 7
_HEAD_WIDTH = 32


class WindowAttention(nn.Module):
    """Attention within 7x7 windows of an (N, H, W, C) map, with a learned bias for each offset between two cells."""

    offsets: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = max(channels // _HEAD_WIDTH, 1)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        span = 2 * _WINDOW - 1
        self.relative_position_bias_table = nn.Parameter(0.02 * torch.randn(span**2, self.heads))
        cells = (torch.arange(_WINDOW)[:, None] * span + torch.arange(_WINDOW)).flatten()
        self.register_buffer("offsets", cells[:, None] - cells + span**2 // 2, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        height, width, channels = (int(size) for size in x.shape[1:])
        tall, wide = -height % _WINDOW, -width % _WINDOW
        top, left = tall // 2, wide // 2
        rows, columns = (height + tall) // _WINDOW, (width + wide) // _WINDOW

        x = F.pad(x, (0, 0, left, wide - left, top, tall - top))
        windows = x.reshape(-1, _WINDOW, columns, _WINDOW * channels).transpose(1, 2).reshape(-1, _WINDOW**2, channels)
        query, key, value = split_heads(self.qkv(windows), self.heads)
        bias = self.relative_position_bias_table.T[None, :, self.offsets].to(query.dtype).contiguous()
        windows = self.proj(F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2))
        x = windows.reshape(-1, columns, _WINDOW, _WINDOW * channels).transpose(1, 2)
        return x.reshape(-1, rows * _WINDOW, columns * _WINDOW, channels)[:, top : top + height, left : left + width]


class HRFormerBlock(nn.Module):
    """Window attention, then a feed-forward layer whose depth-wise convolution links the windows."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = 4 * channels
        self.norm1 = nn.LayerNorm(channels, eps=1e-6)
        self.attn = WindowAttention(channels)
        self.norm2 = nn.LayerNorm(channels, eps=1e-6)
        self.ffn = nn.Sequential()
        for conv in (
            nn.Conv2d(channels, hidden, 1),
            nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden),
            nn.Conv2d(hidden, channels, 1),
        ):
            self.ffn.extend([conv, nn.BatchNorm2d(conv.out_channels), nn.GELU()])
        self.drop_path = BranchScale(channels, learned=False, drop=0.0)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self._dropped(self.attn(self.norm1(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2))
        return x + self._dropped(self.ffn(self.norm2(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)))

    def _dropped(self, branch: Tensor) -> Tensor:
        return self.drop_path(branch.flatten(2)).view_as(branch) if self.training else branch


def _separable_step(inputs: int, outputs: int) -> nn.Sequential:
    return conv_bn(inputs, inputs, 3, 2, groups=inputs) + conv_bn(inputs, outputs)


class HRFormer(HRNet):
    """Images to an (N, width, H/4, W/4) map. The chance of dropping a block grows with depth, up to `drop_path`."""

    def __init__(self, width: int = 32, modules: Sequence[int] = (1, 4, 2), drop_path: float = 0.1) -> None:
        super().__init__(width, modules, 2, lambda _, channels: HRFormerBlock(channels), 2, _separable_step, "bilinear")
        exchanges = [module for module in self.modules() if isinstance(module, Exchange)]
        for index, exchange in enumerate(exchanges):
            blocks = [module for module in exchange.modules() if isinstance(module, HRFormerBlock)]
            for position, block in enumerate(blocks):
                block.drop_path.drop = drop_path * (2 * index + position % 2) / (2 * len(exchanges) - 1)
