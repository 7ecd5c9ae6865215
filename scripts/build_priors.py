"""Rebuild the 3D priors of the built-in skeletons from training labels: `python scripts/build_priors.py`."""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import prior_figures as figures
from prior_figures import Figure

from alula.core.files import atomic_write
from alula.core.skeleton import SKELETONS, Skeleton, load_skeleton
from alula.formats import load_labels
from alula.lifting.arrays import has_points, normalise
from alula.lifting.mixture import standardise
from alula.lifting.prior import Prior
from alula.lifting.samples import Sample, draw_shapes
from alula.synthetic.bird import Bird
from alula.synthetic.postures import Posture, random_flying, random_perched
from alula.synthetic.species import random_species

BIRD, LSP = load_skeleton("bird"), load_skeleton("lsp")
BIRD_POSTURES = {"bird": (8, 6), "cub": (8, 4), "animal-kingdom": (8, 6)}  # with folded and with open wings


def sample_of(figure: Figure, name: str, ups: np.ndarray | list[float]) -> Sample:
    skeleton = load_skeleton(name)
    shapes = standardise(np.stack([figure[name] for name in skeleton.names], axis=1), skeleton.edge_indices)
    return Sample(shapes, np.zeros(len(shapes), int), np.broadcast_to(ups, (len(shapes), 3)))


def figure_of(sample: Sample, name: str) -> Figure:
    return dict(zip(load_skeleton(name).names, sample.shapes.swapaxes(0, 1), strict=True))


def pick(sample: Sample, rows: np.ndarray) -> Sample:
    return Sample(*(values[rows] for values in vars(sample).values()))


def save(name: str, prior: Prior) -> None:
    with atomic_write(SKELETONS / f"{name}.prior.json") as path:
        path.write_text(json.dumps(prior.to_dict(), separators=(",", ":")) + "\n")


def bird_labels(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """CUB's normalised keypoints, with those of Aves where it has them, and the rows that have them."""
    cub, aves = (load_labels(data / f"birds/{name}_train.json", BIRD) for name in ("cub15", "aves18"))
    row_of = {cub.images[image].path: row for row, image in enumerate(cub.image_index)}
    rows = np.array([row_of[aves.images[image].path] for image in aves.image_index])
    cub.keypoints[rows] = np.where(np.isnan(cub.keypoints[rows]), aves.keypoints, cub.keypoints[rows])
    flight = json.loads(Path(__file__).with_name("flight_wingtips.json").read_text())["wingtips"]
    tipped = [row for row, image in enumerate(cub.image_index) if str(cub.images[image].id) in flight]
    for row in tipped:
        for name, point in flight[str(cub.images[cub.image_index[row]].id)].items():
            cub.keypoints[row, BIRD.names.index(name)] = point or np.nan
    return normalise(cub.keypoints)[0], rows


def learn_birds(data: Path, rng: np.random.Generator) -> tuple[Sample, Sample]:
    """3D shapes of CUB's birds with folded wings, and of those with open ones."""
    points, aves = bird_labels(data)
    usable = np.flatnonzero(has_points(points, 9))
    start = figures.fidget(figures.template_bird(data, 2000), rng)
    perched = sample_of(start, "bird", [0, 0.3, 0.7])
    flying = sample_of(figures.spread_wings(start, rng), "bird", [0, 0.1, 0.7]).clustered(BIRD.flip_order, 3, rng)
    perched.postures[:], flying.postures[:] = rng.integers(4, size=2000), flying.postures + 4
    jointed = perched + flying

    def draw(sample: Sample, rows: np.ndarray) -> Sample:
        # CUB labels no hidden point. Unless each posture is symmetric, it learns a near side and a far side.
        return draw_shapes(sample.symmetric(BIRD.flip_order).prior(BIRD, 30), points[rows], rng)

    sample = replace(jointed, shapes=jointed.shapes + rng.normal(0, 0.08, jointed.shapes.shape))
    for _ in range(40):
        # Few photos have Aves' keypoints or open wings, so the jointed figures keep a small say.
        sample = draw(sample, np.r_[aves, rng.choice(usable, 700)]) + pick(jointed, rng.choice(4000, 120))
    drawn = draw(sample, np.r_[np.tile(aves, 8), usable])
    return pick(drawn, drawn.postures < 4), pick(drawn, drawn.postures >= 4)


def rendered_birds(posture: Callable[[np.random.Generator], Posture], rng: np.random.Generator) -> Figure:
    """The renderer's birds, with the keypoints of both bird skeletons."""
    birds = [Bird(random_species(rng)) for _ in range(100)]
    marks = [bird.pose(posture(rng)).landmarks for bird in birds * 8]
    return {name: np.array([mark[name][0] for mark in marks])[:, [1, 0, 2]] * [-1, 1, 1] for name in marks[0]}


def to_animal_kingdom(bird: Figure, rendered: Figure, rng: np.random.Generator) -> Figure:
    """Animal Kingdom's keypoints, each as the blend of the bird's that gives it on rendered birds."""
    names = load_skeleton("animal-kingdom").names

    def offsets(figure: Figure, names: list[str]) -> np.ndarray:
        return np.stack([(figure[name] - figure["back"]).ravel() for name in names], axis=1)

    known, wanted = offsets(rendered, BIRD.names), offsets(rendered, names)
    blends = np.linalg.solve(known.T @ known + 1e-3 * len(known) * np.eye(len(BIRD)), known.T @ wanted)
    blended = (offsets(bird, BIRD.names) @ blends).T.reshape(len(names), -1, 3) + bird["back"]
    figure = bird | dict(zip(names, blended, strict=True))
    # The data set's paper calls the wrists wingtips, so wings range from the true joints out to centre and tip.
    outward = rng.uniform(-1, 2, len(bird["back"])).clip(0, 1)
    for side in figures.SIDES:
        for joint, part in (("Elbow", "wing"), ("Wrist", "wingtip")):
            name = f"{joint}_{side.title()}"
            figure[name] = figures.slide(figure, name, f"{side}_{part}", outward)
    return figure


def with_legs_swapped(sample: Sample, skeleton: Skeleton, rng: np.random.Generator) -> Sample:
    """One more posture for the commonest slip of people and models, which would otherwise mirror the whole bird."""
    sample = pick(sample, rng.choice(len(sample.shapes), len(sample.shapes) // 25))
    sample = sample.mirrored(skeleton.flip_order, rng.random(len(sample.shapes)) < 0.5)
    legs = skeleton.indices(skeleton.parts["left_leg"] + skeleton.parts["right_leg"])
    sample.shapes[:, legs] = sample.shapes[:, skeleton.flip_order[legs]]
    return replace(sample, postures=np.full(len(sample.shapes), -1))


def build_birds(data: Path, rng: np.random.Generator) -> None:
    perched, flying = learn_birds(data, rng)
    few = pick(perched, rng.choice(len(perched.shapes), 1500))
    varied = figures.relabel(figures.fidget(figure_of(perched, "bird"), rng), rng)
    opened = figures.spread_wings(figures.fidget(figure_of(few, "bird"), rng, 0.5), rng)
    # Each figure comes with the tops of its pictures. Shortening those allows for cameras that are not level.
    folded = [(figure_of(perched, "bird"), perched.ups * 0.8), (varied, perched.ups * 0.6)]
    spread = [(figure_of(flying, "bird"), flying.ups), (opened, few.ups * 0.7)]
    for group, posture in ((folded, random_perched), (spread, random_flying)):
        rendered = rendered_birds(posture, rng)
        group[:] = [(to_animal_kingdom(figure, rendered, rng), ups) for figure, ups in group]
    for name, counts in BIRD_POSTURES.items():
        skeleton = load_skeleton(name)
        resting, aloft = (
            (sample_of(first, name, first_ups) + sample_of(second, name, second_ups)).clustered(
                skeleton.flip_order, count, rng
            )
            for ((first, first_ups), (second, second_ups)), count in zip((folded, spread), counts, strict=True)
        )
        sample = resting + replace(aloft, postures=aloft.postures + counts[0])
        save(name, (sample + with_legs_swapped(resting, skeleton, rng)).prior(skeleton))


def build_people(data: Path, rng: np.random.Generator) -> None:
    keypoints = load_labels(data / "people/lspet/train.json", LSP).keypoints
    points = normalise(keypoints[has_points(keypoints, 12)])[0]
    jointed = sample_of(figures.person(8000, rng), "lsp", [0, 0.1, 0.9])
    sample = jointed = jointed.clustered(LSP.flip_order, 12, rng)
    for _ in range(8):
        sample = draw_shapes(sample.prior(LSP), rng.permutation(points)[:2000], rng) + pick(
            jointed, rng.choice(8000, 2000)
        )
    sample = draw_shapes(sample.prior(LSP), points, rng) + jointed
    body = figures.add_face(figures.relabel_person(figure_of(sample, "lsp"), rng), rng)
    body |= {
        "head": body["head_top"],
        "upper_neck": figures.slide(body, "neck", "head_top", 0.1),
        "thorax": figures.slide(body, "left_shoulder", "right_shoulder", 0.5),
        "pelvis": figures.slide(body, "left_hip", "right_hip", 0.5),
    }
    for name in ("lsp", "coco", "crowdpose", "mpii"):
        save(name, replace(sample_of(body, name, sample.ups), postures=sample.postures).prior(load_skeleton(name)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", choices=["birds", "people"])
    arguments = parser.parse_args()
    for group, build in (("birds", build_birds), ("people", build_people)):
        if arguments.only in (None, group):
            build(arguments.data, np.random.default_rng(0))
