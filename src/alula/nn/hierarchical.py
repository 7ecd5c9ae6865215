"""The RMPG paper's own network (Fig. 2a and 3): body, then parts, then joints."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from alula.core.errors import AlulaError
from alula.nn.hrnet import HRNet
from alula.nn.layers import conv_bn
from alula.nn.posenet import heatmap_head
from alula.nn.resnet import BasicBlock
from alula.nn.rmpg import RMPG

PARTS = 5


class HierarchicalNet(nn.Module):
    """HRNet, two RMPG modules whose five branches are supervised as the five parts, and a free one.

    Args:
        parts: The keypoint indices of each part. Only `forward_supervised` needs them. The last part, the torso,
            takes any keypoint that is in none.
        width: Channels after the backbone, a multiple of 20.
        blocks: BasicBlocks before each RMPG module. Small and large differ in this alone.
        gp: The tree of the free module, which Table 4 varies.
        context: False removes attention from all three modules.
    """

    membership: Tensor | None

    def __init__(
        self,
        keypoints: int,
        parts: Sequence[Sequence[int]] | None = None,
        width: int = 240,
        blocks: int = 2,
        gp: Sequence[int] = (2, 2),
        context: bool = True,
        backbone_width: int = 32,
        modules: Sequence[int] = (1, 4, 3),
    ) -> None:
        super().__init__()
        self.backbone = HRNet(backbone_width, modules)
        self.widen = conv_bn(backbone_width, width, activation=nn.ReLU)
        self.convs = nn.ModuleList(nn.Sequential(*(BasicBlock(width, width) for _ in range(blocks))) for _ in range(3))
        self.part_rmpg = RMPG(width, (PARTS, 2), context=context)
        self.joint_rmpg = RMPG(width, (PARTS, 2), context=context)
        self.free_rmpg = RMPG(width, gp, context=context)
        self.body_head = heatmap_head(backbone_width, 1)
        self.part_head = heatmap_head(width, PARTS, groups=PARTS)
        self.joint_head = heatmap_head(width // PARTS, keypoints)
        self.head = heatmap_head(width, keypoints)
        self.register_buffer("membership", None if parts is None else _membership(parts, keypoints), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self._run(images)[0]

    def forward_supervised(self, images: Tensor) -> dict[str, Tensor]:
        """The final "heatmaps", and the "body" (N, 1, h, w), "parts" (N, 5, h, w) and "joints" (N, K, h, w) maps."""
        if self.membership is None:
            raise AlulaError("Supervising the hierarchical network needs `parts`: five lists of keypoint indices")
        heatmaps, body, parts, joints = self._run(images)
        # Each joint is read from the branch of its own part.
        by_part = torch.stack([self.joint_head(branch) for branch in joints.chunk(PARTS, 1)], 1)
        return {
            "heatmaps": heatmaps,
            "body": self.body_head(body),
            "parts": self.part_head(parts),
            "joints": (by_part * self.membership[..., None, None]).sum(1),
        }

    def _run(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        body = self.backbone(images)
        x, parts = self.part_rmpg.refine(self.convs[0](self.widen(body)))
        x, joints = self.joint_rmpg.refine(self.convs[1](x))
        return self.head(self.free_rmpg(self.convs[2](x))), body, parts, joints


def _membership(parts: Sequence[Sequence[int]], keypoints: int) -> Tensor:
    """(5, K) shares that sum to 1 for each keypoint."""
    if len(parts) != PARTS or not all(0 <= index < keypoints for part in parts for index in part):
        raise AlulaError(f"`parts` must be {PARTS} lists of keypoint indices below {keypoints}, not {parts}")
    member = torch.tensor([[index in part for index in range(keypoints)] for part in parts])
    member[-1] |= ~member.any(0)
    return member / member.sum(0)


def context_relations(joints: Tensor) -> Tensor:
    """Fig. 4b: Eq. 4's attention with each joint's (N, K, h, w) Gaussian heatmap as one token, as (N, K, K).

    Each row sums to 1. A joint with a strong peak attends to itself, and a faint one to the others.
    """
    tokens = joints.flatten(2).float()
    return (tokens @ tokens.mT).softmax(-1)
