"""The plain vision transformer under both ViTPose and DINOv2."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from alula.nn.layers import split_axis, split_heads


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = split_heads(self.qkv(tokens), self.heads)
        return self.proj(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(tokens)))


class BranchScale(nn.Module):
    """What multiplies a residual branch: a learned scale per channel, and stochastic depth in training."""

    def __init__(self, width: int, learned: bool, drop: float) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width)) if learned else None
        self.drop = drop

    def forward(self, branch: Tensor) -> Tensor:
        if self.gamma is not None:
            branch = branch * self.gamma.to(branch.dtype)
        if self.training and self.drop:
            branch = branch * F.dropout(torch.ones_like(branch[:, :1, :1]), self.drop)
        return branch


class Block(nn.Module):
    def __init__(self, width: int, heads: int, layer_scale: bool, drop_path: float) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.attn = Attention(width, heads)
        self.ls1 = BranchScale(width, layer_scale, drop_path)
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.mlp = Mlp(width)
        self.ls2 = BranchScale(width, layer_scale, drop_path)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.ls1(self.attn(self.norm1(tokens)))
        return tokens + self.ls2(self.mlp(self.norm2(tokens)))


class ViT(nn.Module):
    """Images of `image_size` (height, width) to an (N, width, rows, columns) map, a cell a patch.

    Written here so that the names in a saved model do not move with another library's releases.
    """

    def __init__(
        self,
        image_size: tuple[int, int],
        patch: int,
        width: int,
        depth: int,
        heads: int,
        patch_padding: int = 0,
        class_token: bool = False,
        layer_scale: bool = False,
        drop_path: float = 0.0,
    ) -> None:
        super().__init__()
        rows, columns = ((side + 2 * patch_padding) // patch for side in image_size)
        self.grid = (rows, columns)
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, patch, patch, patch_padding)})
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, rows * columns, width))
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width)) if class_token else None
        self.blocks = nn.Sequential(
            *(Block(width, heads, layer_scale, drop_path * index / max(depth - 1, 1)) for index in range(depth))
        )
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.patch_embed["proj"](images).flatten(2).transpose(1, 2) + self.pos_embed
        if self.cls_token is None:
            tokens = self.blocks(tokens)
        else:
            tokens = self.blocks(torch.cat([self.cls_token.expand(tokens.shape[0], -1, -1), tokens], 1))[:, 1:]
        return split_axis(self.norm(tokens).transpose(1, 2), 2, self.grid)
