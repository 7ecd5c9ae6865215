"""Blocks, backbones and heads. PyTorch only."""

from alula.core.extras import require_train_extra

require_train_extra("alula.nn")

from alula.nn.architectures import ARCHITECTURES, build
from alula.nn.cost import count_gflops, count_parameters
from alula.nn.gated import GatedLSBlock, LSConv
from alula.nn.hierarchical import context_relations
from alula.nn.rmpg import RMPG

__all__ = [
    "ARCHITECTURES",
    "RMPG",
    "GatedLSBlock",
    "LSConv",
    "build",
    "context_relations",
    "count_gflops",
    "count_parameters",
]
