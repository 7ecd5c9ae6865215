def command() -> None:
    """List the bundled models, with their sizes, scores and terms."""
    from alula.runtime.card import WEIGHTS, read_card
    from alula.runtime.folder import bundled_models, find_model

    for name in bundled_models():
        folder = find_model(name)
        card, megabytes = read_card(folder), (folder / WEIGHTS).stat().st_size / 1e6
        print(f"{name}: {card.description}")
        print(f"  {card.architecture}, {len(card.skeleton)} keypoints, {megabytes:.1f} MB")
        for labels, scores in card.scores.items():
            print(f"  {labels}: PCK@0.05 {scores['pck@0.05']:.3f}, PCK@0.1 {scores['pck@0.1']:.3f}")
        print(f"  {card.licence}\n")
