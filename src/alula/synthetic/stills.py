"""Labelled photos of single rendered birds, varied enough to train on."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from alula.core.boxes import box_centres, box_sizes, boxes_around
from alula.core.files import atomic_write
from alula.core.labels import ImageRef, Labels
from alula.core.skeleton import Skeleton, load_skeleton
from alula.formats.assemble import assemble
from alula.synthetic import backdrops
from alula.synthetic.bird import Bird
from alula.synthetic.postures import random_flying, random_perched
from alula.synthetic.raster import Light, Placement
from alula.synthetic.scene import Actor, Sighting, draw_scene, view
from alula.synthetic.species import random_species


def render_stills(
    folder: str | Path,
    count: int,
    skeleton: str | Skeleton = "bird",
    seed: int = 0,
    backgrounds: Sequence[np.ndarray] = (),
    flying: float = 0.75,
    side: int = 300,
) -> Labels:
    """Write square WebP images of one rendered bird each.

    Args:
        folder: Where to write them.
        count: How many.
        skeleton: "bird", "cub", "animal-kingdom", or a part of one.
        seed: The same one gives the same images.
        backgrounds: RGB images without birds. Parts of them stand behind half of the birds.
        flying: The share of birds in flight.
        side: Pixels across an image.

    Returns:
        Exact labels, with `xyz`. Their `animal_class` is "flying bird" or "perched bird".
    """
    skeleton = load_skeleton(skeleton)
    images, sightings = [], []
    airborne = np.random.default_rng(seed).random(count) < flying
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        image, sighting = render_still(rng, skeleton, bool(airborne[index]), side, backgrounds)
        images.append(ImageRef(Path(folder) / f"{index:05d}.webp", width=side, height=side, id=index + 1))
        sightings.append(sighting)
        with atomic_write(images[-1].path) as temporary:
            Image.fromarray(image).save(temporary, quality=int(rng.integers(58, 82)), method=4)
    xyz = np.concatenate([sighting.xyz for sighting in sightings])
    visibility = np.concatenate([sighting.visibility for sighting in sightings])
    boxes = np.concatenate([sighting.boxes for sighting in sightings])
    return assemble(
        skeleton,
        images,
        range(count),
        xyz[..., :2],
        visibility,
        boxes,
        xyz=xyz,
        animal_class=np.where(airborne, "flying bird", "perched bird"),
    )


def render_still(
    rng: np.random.Generator, skeleton: Skeleton, flying: bool, side: int, backgrounds: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, Sighting]:
    """One RGB image, in which a random bird spans about three quarters of the side."""
    species = random_species(rng, None if flying or rng.random() < 0.5 else "songbird")
    figure = Bird(species).pose(random_flying(rng) if flying else random_perched(rng))
    # Photographers keep the shots in which the wings show well.
    points, turns = figure.points(), [_random_view(rng, flying) for _ in range(rng.integers(1, 4) if flying else 1)]
    turn = max(turns, key=lambda turn: np.linalg.det(np.cov(turn[:2] @ points[::7].T)))
    box = boxes_around(points @ turn[:2].T)
    scale = side * rng.uniform(0.68, 0.8) / box_sizes(box).max()
    centre = side * rng.uniform(0.46, 0.54, 2) - scale * box_centres(box)
    actor = Actor(figure, Placement(turn, scale, np.append(centre, 0)), species.plumage.mottle, perched=not flying)
    image = _background(rng, side, flying, backgrounds)
    sighting = draw_scene(image, [actor], _random_light(rng), skeleton)
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.8)), sighting


def _random_view(rng: np.random.Generator, flying: bool) -> np.ndarray:
    """Most often side-on or coming towards the camera."""
    heading = rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else rng.normal(-0.35, 0.5)
    heading = heading if rng.random() < 0.5 else np.pi - heading
    if flying:
        return view(heading, rng.normal(-0.15, 0.4), rng.normal(0, 0.4), rng.normal(0.05, 0.2))
    return view(heading, rng.normal(0.05, 0.25))


def _random_light(rng: np.random.Generator) -> Light:
    sun = rng.normal([0, -0.7, -0.5], [0.6, 0.3, 0.5])
    warmth = rng.normal(0.01, 0.04)
    direct = rng.uniform(0.15, 0.75)
    ambient = rng.uniform(0.75, 1.05) - 0.6 * direct
    return Light(tuple(sun / np.linalg.norm(sun)), direct, ambient, (1 + warmth, 1, 1 - warmth))


def _background(rng: np.random.Generator, side: int, flying: bool, photos: Sequence[np.ndarray]) -> np.ndarray:
    size = side, side
    if len(photos) and rng.random() < 0.5:
        photo = photos[int(rng.integers(len(photos)))]
        span = min(photo.shape[:2])
        top, left = rng.integers(np.array(photo.shape[:2]) - span + 1)
        return cv2.resize(photo[top : top + span, left : left + span], size, interpolation=cv2.INTER_CUBIC)
    kind = rng.choice(3, p=[0.6, 0.27, 0.13] if flying else [0.2, 0.1, 0.7])
    if kind == 0:
        return backdrops.sky(rng, size, overcast=rng.random() ** 2)
    return backdrops.water(rng, size) if kind == 1 else backdrops.foliage(rng, size)
