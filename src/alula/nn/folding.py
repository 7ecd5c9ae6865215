"""Taking batch norms out of a trained network."""

from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norms(net: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution that its module lists just before it."""
    for module in list(net.modules()):
        for (first, conv), (second, norm) in pairwise(list(module.named_children())):
            paired = isinstance(module, nn.Sequential) or second == first.replace("conv", "bn")
            if paired and isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, first, fuse_conv_bn_eval(conv, norm))
                setattr(module, second, nn.Identity())
    return net
