"""DeepLabCut's projects, labels and predictions. Lightning Pose uses the same tables."""

from alula.formats.dlc.csv_layout import find_separator
from alula.formats.dlc.project import is_project, load_project
from alula.formats.dlc.reading import load_dlc
from alula.formats.dlc.writing import save_dlc, save_dlc_h5

__all__ = ["find_separator", "is_project", "load_dlc", "load_project", "save_dlc", "save_dlc_h5"]
