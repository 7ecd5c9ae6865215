"""Blocks, backbones and heads. PyTorch only."""

from alula.nn.architectures import ARCHITECTURES, build
from alula.nn.gated import GatedLSBlock, LSConv
from alula.nn.rmpg import RMPG

__all__ = ["ARCHITECTURES", "RMPG", "GatedLSBlock", "LSConv", "build"]
