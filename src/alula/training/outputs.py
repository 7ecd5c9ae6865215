"""A network as the training loop calls it."""

from torch import Tensor, nn

from alula.core.crops import Preprocessing
from alula.nn.graph import Normalise
from alula.nn.hierarchical import HierarchicalNet


class Outputs(nn.Module):
    """A network's supervised maps by name, from RGB images between 0 and 255."""

    def __init__(self, net: nn.Module, spec: Preprocessing) -> None:
        super().__init__()
        self.net = net
        self.normalise = Normalise(spec.mean, spec.std)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        images = self.normalise(images)
        if isinstance(self.net, HierarchicalNet):
            return self.net.forward_supervised(images)
        return {"heatmaps": self.net(images)}
