"""Train on a few frames with no flag but the time, then score on whole frames that training never saw.

python benchmarks/own_animal.py mouse|flies MODEL_DIR [--minutes 5] [--data DIR] [--set NAME=VALUE]
"""

import argparse
from pathlib import Path

import numpy as np

import alula
from alula.core.labels import Labels
from alula.formats.grouping import keep_animals
from alula.training.memory import reusing_memory
from alula.training.recipe import parse_overrides


def mouse(data: Path) -> tuple[Labels, Labels]:
    labels = alula.load_labels(data / "formats/dlc_openfield")
    held = labels.image_index % 5 == 0
    return keep_animals(labels, ~held), keep_animals(labels, held)


def flies(data: Path) -> tuple[Labels, Labels]:
    labels = alula.load_labels(data / "formats/sleap/clip.2node.slp")
    frames = np.array([labels.images[index].frame for index in labels.image_index])
    return keep_animals(labels, (frames < 500) & (frames % 5 == 0)), keep_animals(labels, frames >= 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("animal", choices=["mouse", "flies"])
    parser.add_argument("model", type=Path, help="trained unless it exists")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    training, held_out = {"mouse": mouse, "flies": flies}[arguments.animal](arguments.data)
    if not (arguments.model / "card.json").exists():
        with reusing_memory():  # as the command does
            alula.train(training, arguments.model, minutes=arguments.minutes, overrides=parse_overrides(arguments.set))
    [result] = alula.evaluate(held_out, [arguments.model], detect=True)
    print(f"{len(held_out)} animals on whole frames, {len(result.poses)} found:", result.scores)


if __name__ == "__main__":
    main()
