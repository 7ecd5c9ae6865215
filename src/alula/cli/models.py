from typing import Annotated

from typer import Argument


def command(
    models: Annotated[list[str] | None, Argument(help="Model folders. By default, the bundled models.")] = None,
) -> None:
    """List models, with their sizes, scores and terms. A folder from Alula 0.2.0 is given the graphs that it lacks."""
    from alula.runtime.card import WEIGHTS, read_card
    from alula.runtime.folder import bundled_models, find_model
    from alula.runtime.migration import complete_folder

    for name in models or bundled_models():
        folder = find_model(name)
        complete_folder(folder)
        card, megabytes = read_card(folder), (folder / WEIGHTS).stat().st_size / 1e6
        print(f"{name}: {card.description}")
        print(f"  {card.architecture}, {len(card.skeleton)} keypoints, {megabytes:.1f} MB")
        for labels, scores in card.scores.items():
            shown = [f"{key.upper()} {scores[key]:.3f}" for key in ("pck@0.05", "pck@0.1") if key in scores]
            print(f"  {labels}: {', '.join(shown)}")
        print(f"  {card.licence}\n")
