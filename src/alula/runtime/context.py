"""The context relations that a model finds among one animal's joints."""

from pathlib import Path

from alula.core.extras import require_train_extra

require_train_extra("Plotting context relations")

import numpy as np
import torch
from numpy.typing import ArrayLike

from alula.core.crops import crop_transforms, cut_crop
from alula.drawing.context import plot_context
from alula.media.images import read_image
from alula.nn.decoding import decode_softmax
from alula.nn.graph import Normalise
from alula.nn.hierarchical import HierarchicalNet, context_relations
from alula.runtime.card import read_card
from alula.runtime.folder import find_model
from alula.runtime.pytorch.weights import load_network


@torch.no_grad()
def save_context_plot(
    model: str | Path, photo: str | Path, path: str | Path, box: ArrayLike | None = None
) -> np.ndarray:
    """Draw the RMPG paper's Fig. 4: how strongly a model relates each joint of one animal to each other.

    A hierarchical network is read at its supervised joint maps, as in the paper, and any other at its heatmaps.

    Args:
        model: A bundled model's name, or a model folder.
        photo: The photo's path.
        path: Where to save the picture.
        box: x1, y1, x2, y2 of the animal; by default the whole photo.

    Returns:
        The (K, K) values.
    """
    folder = find_model(model)
    card, net, image = read_card(folder), load_network(folder), read_image(Path(photo))
    spec = card.preprocessing
    boxes = np.array([[0, 0, *image.shape[1::-1]] if box is None else box], float).reshape(1, 4)
    crop = cut_crop(image, crop_transforms(boxes, spec)[0], spec)
    images = Normalise(spec.mean, spec.std)(torch.from_numpy(crop).permute(2, 0, 1)[None])
    maps = net.forward_supervised(images)["joints"] if isinstance(net, HierarchicalNet) else net(images)
    maps = maps[:, : len(card.skeleton)]
    bumps = card.bumps(maps[0].numpy(), decode_softmax(maps)[1][0].numpy())
    relations = context_relations(torch.from_numpy(bumps)[None])[0].numpy()
    plot_context(crop, relations, card.skeleton.names, Path(path))
    return relations
