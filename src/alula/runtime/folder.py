"""Finding a model folder by its name."""

from pathlib import Path
from tempfile import TemporaryDirectory

from alula.core.errors import AlulaError
from alula.core.files import cache_dir, scratch_dir
from alula.core.skeleton import BUNDLED_MODELS, CARD
from alula.runtime.card import DETECTOR_CARD
from alula.runtime.hub import is_hub_id


def bundled_models() -> list[str]:
    """The names of the models that come with Alula, which `load` takes."""
    return sorted(card.parent.name for card in BUNDLED_MODELS.glob(f"*/{CARD}"))


def find_model(name: str | Path) -> Path:
    """The folder of a bundled model, a path, or a Hugging Face ViTPose id, which is imported once."""
    if name in bundled_models():
        if (Path(name) / CARD).is_file():
            raise AlulaError(
                f"{name}: is both a bundled model and a folder here. Write ./{name} for yours, or rename it"
            )
        return BUNDLED_MODELS / name
    if (Path(name) / CARD).is_file():
        return Path(name)
    if is_hub_id(name) and not Path(name).parent.exists():
        try:
            return _imported(name, cache_dir())
        except OSError:
            return _imported(name, scratch_dir())  # the cache is full or read-only
    raise AlulaError(f"{name}: neither a folder with a {CARD} nor a bundled model ({', '.join(bundled_models())})")


def find_detector(name: str | Path) -> Path | None:
    """The folder of a detector that Alula trained, if `name` is one: a path, or a bundled detector's name."""
    return next((each for each in (Path(name), BUNDLED_MODELS / name) if (each / DETECTOR_CARD).is_file()), None)


def _imported(name: str, cache: Path) -> Path:
    folder = cache / "hub" / name
    if not (folder / CARD).is_file():
        from alula.runtime.importing import import_model

        # Made aside and then moved, so that an interrupted import leaves nothing in the way of the next.
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as aside:
            made = import_model(name, Path(aside) / folder.name)
            if not (folder / CARD).is_file():  # another process may have been quicker
                made.replace(folder)
    return folder
