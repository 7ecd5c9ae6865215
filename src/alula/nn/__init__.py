"""Blocks, backbones and heads. PyTorch only."""
