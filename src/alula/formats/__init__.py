"""Label and result files."""

from alula.formats.loading import load_labels, load_predictions
from alula.formats.registry import FORMATS
from alula.formats.saving import save_labels

__all__ = ["FORMATS", "load_labels", "load_predictions", "save_labels"]
