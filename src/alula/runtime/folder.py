"""Finding a model folder and reading its card. No PyTorch."""

import re
from pathlib import Path

from alula.core.errors import AlulaError
from alula.core.files import cache_dir, write_text
from alula.core.settings import read_settings, validate
from alula.core.skeleton import BUNDLED_MODELS, CARD
from alula.runtime.card import FORMAT_VERSION, Card
from alula.runtime.hub import is_hub_id

WEIGHTS = "model.safetensors"
FINDER = "finder.safetensors"


def bundled_models() -> list[str]:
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
        folder = cache_dir() / "hub" / name
        if not (folder / CARD).is_file():
            from alula.runtime.importing import import_model

            import_model(name, folder)
        return folder
    raise AlulaError(f"{name}: neither a folder with a {CARD} nor a bundled model ({', '.join(bundled_models())})")


def read_card(folder: Path) -> Card:
    data = read_settings(folder / CARD)
    if isinstance(version := data.get("format_version"), int) and version > FORMAT_VERSION:
        raise AlulaError(f"{folder}: written in model format {version} by a newer Alula; upgrade to open it")
    return validate(Card, data, folder / CARD)


def write_card(card: Card, folder: Path) -> None:
    text = re.sub(r"\n *(?=[-\d\[\]])", "", card.model_dump_json(indent=1))  # each array of numbers on one line
    write_text(folder / CARD, text + "\n")


def require_int8(card: Card, model: object) -> None:
    if not card.int8_ranges:
        raise AlulaError(f"{model}: not calibrated for int8; run `alula calibrate` on it first")
