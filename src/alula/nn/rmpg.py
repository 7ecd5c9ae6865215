"""RMPG: refine a feature map by splitting it into a tree and letting siblings attend to each other (Eq. 4 to 10)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.nn.layers import split_axis

_MODES = ("channel", "spatial")
_MOST_FUSED = 8192  # tokens, past which OpenVINO's fused attention outgrows a core's cache
_BLOCK = 1024  # queries


def attend(query: Tensor, key: Tensor, value: Tensor, pieces: int) -> Tensor:
    """Cut each of (N, L, C) into `pieces` along C, attend over all L x pieces tokens at once, and rejoin them.

    Attention does not depend on the order of its tokens, so a reshape stands for the paper's slicing and stacking.
    """
    _, length, channels = value.shape
    width = int(channels) // pieces
    tokens = [x.reshape(-1, 1, length * pieces, width) for x in (query, key, value)]
    if torch.jit.is_tracing() and int(length) * pieces > _MOST_FUSED:
        return _attend_in_blocks(*tokens).reshape(-1, length, channels)
    if value.is_cuda and width % 8:
        # Other widths miss the fused kernels, and the fallback holds the whole score matrix.
        tokens = [F.pad(x, (0, -width % 8)) for x in tokens]
    mixed = F.scaled_dot_product_attention(tokens[0], tokens[1], tokens[2], scale=width**-0.5)
    return mixed[..., :width].reshape(-1, length, channels)


def _attend_in_blocks(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Plain products for a block of queries at a time. A fifth axis keeps OpenVINO from fusing them again."""
    key, value = (key * int(key.shape[-1]) ** -0.5).transpose(2, 3)[None], value[None]
    return torch.cat([(block @ key).softmax(-1) @ value for block in query[None].split(_BLOCK, 3)], 3)


class Node(nn.Module):
    """An inner node of the parse graph, on (N, L, C) tokens. Leaves have no weights."""

    def __init__(self, channels: int, levels: Sequence[tuple[int, str]], context: bool) -> None:
        super().__init__()
        (self.count, self.mode), below = levels[0], levels[1:]
        self.pieces = self.count if self.mode == "channel" else 1
        if channels % self.pieces:
            raise AlulaError(f"RMPG cannot split {channels} channels into {self.count} equal parts")
        self.context = context
        self.nodes = nn.ModuleList(Node(channels // self.pieces, below, context) for _ in range(self.count) if below)
        self.norm = nn.LayerNorm(channels)
        self.qkv = nn.Linear(channels, channels * (3 if context else 1))
        self.proj = nn.Linear(channels, channels)

    def descend(self, x: Tensor) -> Tensor:
        """Top-down: each child refines its own share of the tokens."""
        if not self.nodes:
            return x
        axis = 2 if self.mode == "channel" else 1
        size = int(x.shape[axis])
        if size < self.count:
            raise AlulaError(f"RMPG cannot split {size} positions into {self.count} parts")
        shares = x.split([(size + index) // self.count for index in range(self.count)], axis)
        return torch.cat([node(share) for node, share in zip(self.nodes, shares, strict=True)], axis)

    def compose(self, x: Tensor) -> Tensor:
        """Bottom-up: add the context among the children."""
        y = self.qkv(self.norm(x))
        if self.context:
            query, key, value = y.chunk(3, -1)
            y = attend(query, key, value, self.pieces)
        return x + self.proj(y)

    def forward(self, x: Tensor) -> Tensor:
        return self.compose(self.descend(x))


class RMPG(nn.Module):
    """The refinement module based on a parse graph: (N, channels, H, W) in and out.

    Args:
        gp: How many children a node has at each level, from the root down.
        mode: Split along "channel" or "spatial" (bands of rows), or one of these for each level.
        context: Without it each token sees only itself, which is the paper's ablation.
    """

    def __init__(
        self, channels: int, gp: Sequence[int] = (2, 2), mode: str | Sequence[str] = "channel", context: bool = True
    ) -> None:
        super().__init__()
        if not gp or min(gp) < 1:
            raise AlulaError(f"RMPG's gp is a list of counts of 1 or more, such as [2, 2], not {gp}")
        modes = [mode] * len(gp) if isinstance(mode, str) else mode
        if len(modes) != len(gp) or not set(modes) <= set(_MODES):
            raise AlulaError(f"RMPG's mode is 'channel', 'spatial' or one of them for each level of {gp}, not {mode!r}")
        self.root = Node(channels, list(zip(gp, modes, strict=True)), context)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 4 * channels),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(4 * channels, channels),
            nn.Dropout(0.1),
        )

    def refine(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The refined map, and the root's children side by side as they were before they met, in the same shape."""
        tokens = x.flatten(2).transpose(1, 2)
        children = self.root.descend(tokens)
        tokens = tokens + self.root.compose(children)
        tokens = tokens + self.mlp(tokens)
        refined, apart = (split_axis(each, 1, x.shape[2:]).permute(0, 3, 1, 2) for each in (tokens, children))
        return refined, apart

    def forward(self, x: Tensor) -> Tensor:
        return self.refine(x)[0]
