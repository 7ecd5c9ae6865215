"""Copy a trained model into the package, and score it on the runtime and precision that users get."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import alula
from alula.core.skeleton import BUNDLED_MODELS
from alula.runtime.card import WEIGHTS, read_card, write_card
from alula.runtime.estimator import Estimator
from alula.runtime.migration import complete_folder
from alula.training.finish import add_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trained", type=Path)
    parser.add_argument("name")
    parser.add_argument("--val", type=Path, nargs="+", required=True)
    parser.add_argument("--padding", type=float, help="frame animals tighter or looser than in training")
    parser.add_argument("--int8", type=Path, help="training labels to calibrate on")
    arguments = parser.parse_args()
    folder, card = BUNDLED_MODELS / arguments.name, read_card(arguments.trained)
    card.skeleton, card.scores = alula.load_skeleton(card.skeleton.name), {}  # with today's 3D prior
    if arguments.padding:
        card.preprocessing = card.preprocessing.model_copy(update={"padding": arguments.padding})
    write_card(card, folder)
    shutil.copyfile(arguments.trained / WEIGHTS, folder / WEIGHTS)
    complete_folder(folder)
    if arguments.int8:
        with TemporaryDirectory() as aside:  # `calibrate` changes no bundled model
            copy = shutil.copytree(folder, Path(aside) / arguments.name)
            print(alula.calibrate(copy, arguments.int8, arguments.val[0]))
            write_card(read_card(copy).model_copy(update={"scores": {}}), folder)
    estimator = Estimator(folder, "cpu")
    for path in arguments.val:
        add_scores(estimator, f"{path.parent.name}/{path.name}", alula.load_labels(path, card.skeleton))
    write_card(estimator.card, folder)
    print(estimator.description, estimator.card.scores)


if __name__ == "__main__":
    main()
