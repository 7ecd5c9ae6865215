"""Drawing posed birds into an image, and reading off the truth about them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alula.core.boxes import boxes_around
from alula.core.errors import AlulaError
from alula.core.poses import Visibility
from alula.core.skeleton import Skeleton
from alula.synthetic.bird import Figure
from alula.synthetic.raster import Canvas, Light, Placement
from alula.synthetic.surfaces import Sheets, rotation, tube

_SIDE_VIEW = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # facing right, so the bird's left side is the far one


@dataclass(frozen=True)
class Actor:
    figure: Figure
    place: Placement
    mottle: float
    perched: bool = False


@dataclass(frozen=True)
class Sighting:
    """The truth about N birds in one image."""

    xyz: np.ndarray  # (N, K, 3) image pixels, with the skeleton's root at z = 0
    visibility: np.ndarray  # (N, K) VISIBLE, or OCCLUDED when covered or outside the image
    boxes: np.ndarray  # (N, 4) cut to the image; NaN for a bird outside it


def view(heading: float, elevation: float = 0.0, bank: float = 0.0, climb: float = 0.0) -> np.ndarray:
    """A bird's axes to the camera's. Heading 0 faces right and pi/2 away; a positive elevation looks from above."""
    return _SIDE_VIEW @ rotation(roll=elevation) @ rotation(heading, climb, bank)


def draw_scene(image: np.ndarray, actors: Sequence[Actor], light: Light, skeleton: Skeleton) -> Sighting:
    """Paint the birds into `image`. A nearer bird passes wholly in front of a farther one."""
    size = image.shape[1], image.shape[0]
    xyz, boxes = np.zeros((len(actors), len(skeleton), 3)), np.empty((len(actors), 4))
    seen = np.zeros(xyz.shape[:2], bool)
    for index, actor in sorted(enumerate(actors), key=lambda item: -item[1].place.position[2]):
        figure, place = actor.figure, actor.place
        if unknown := set(skeleton.names) - set(figure.landmarks):
            raise AlulaError(f"{skeleton.name}: rendered birds have no keypoints {sorted(unknown)}")
        points, slack = map(np.array, zip(*(figure.landmarks[name] for name in skeleton.names), strict=True))
        xyz[index], boxes[index] = place(points), boxes_around(place(figure.points())[:, :2])
        props = [_branch(figure)] if actor.perched else []
        corners = np.vstack([boxes[index].reshape(2, 2), *(place(p.points).reshape(-1, 3)[:, :2] for p in props)])
        canvas = Canvas(boxes_around(corners), size)
        for sheets in figure.sheets:
            canvas.draw(sheets, place, light, actor.mottle)
        for sheets in props:
            canvas.draw(sheets, place, light, 0.3)
        canvas.paste(image)
        surface = canvas.depth_at(xyz.reshape(-1, 3)).reshape(seen.shape)
        seen &= np.isinf(surface)
        seen[index] = xyz[index, :, 2] - surface[index] < slack * place.scale
    edge = np.array(size) - 0.5
    seen &= ((xyz[..., :2] >= -0.5) & (xyz[..., :2] <= edge)).all(-1)
    boxes = np.clip(boxes, -0.5, np.tile(edge, 2))
    boxes[(boxes[:, 2:] <= boxes[:, :2]).any(1)] = np.nan
    xyz[..., 2] -= xyz[:, skeleton.indices([skeleton.root or skeleton.names[0]]), 2]
    return Sighting(xyz, np.where(seen, Visibility.VISIBLE, Visibility.OCCLUDED).astype(np.int8), boxes)


def _branch(figure: Figure) -> Sheets:
    """A crooked branch under the feet."""
    middle = figure.landmarks["left_foot"][0] * [1, 0, 1] + [0.03, 0, -0.075]
    along, reach = np.linspace(-1, 1, 40), np.array([1.9, 1.3, 0.0])
    points = tube(middle - reach, middle + reach, 0.06 * (1 - 0.5 * along) * np.sqrt(1 - along**40), 9)
    points[..., 2] += (0.12 * along * np.sin(4 * along) + 0.2 * along**3)[:, None]
    return Sheets(points, np.array([0.42, 0.34, 0.27]), grain=(2.0, 2.0))
