"""What DeepLabCut calls its files, and where it keeps them."""

from pathlib import Path

CONFIG = "config.yaml"
LABELED = "labeled-data"
COLLECTED = "CollectedData"  # starts the name of each table of a person's labels

OWN_SCORER = "alula"
# SimBA finds a video only by cutting the name at one of five networks' names, and takes several animals only from
# files that end in a tracker's mark.
OWN_ENDING = f"DLC_resnet50_{OWN_SCORER}"
TRACKED = "_el"


def project_of(table: Path) -> Path | None:
    """The project in which a label table lies. Its image names start from there."""
    above = table.absolute().parent.parent
    return above.parent if above.name == LABELED else None
